package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import amqp10.Node;
import amqp10.SharedNode;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsOperationTimedOutException;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** Gives each check a node, and closes the connections that it opened. Checks run at once, so names are unique. */
@ExtendWith(SharedNode.class)
abstract class JmsCheck {
    /** How long a message that must come may take. */
    static final long WAIT_MS = 10_000;
    /** How long a consumer listens before it concludes that nothing more is coming. */
    static final long QUIET_MS = 300;
    /** No prefetch: the consumer holds only what the application has asked for. */
    static final String PULL = "jms.prefetchPolicy.all=0";
    /** By default the client waits for ever, which would turn a missing frame into a hang. */
    static final String TIME_LIMITS = "jms.requestTimeout=10000&jms.sendTimeout=10000&jms.closeTimeout=10000";

    Node node;
    private final List<Connection> connections = new ArrayList<>();

    boolean needsItsOwnNode() {
        return false;
    }

    @BeforeEach
    void chooseNode(Node shared, @TempDir Path folder) throws Exception {
        node = shared;
        if (needsItsOwnNode()) {
            node = new Node(folder);
            node.start();
        }
    }

    @AfterEach
    void tidyUp() throws Exception {
        for (Connection connection : connections) {
            try {
                connection.close();
            } catch (JMSException lost) {
                // Some checks end a connection by force.
            }
        }
        if (needsItsOwnNode()) {
            node.stop();
        }
    }

    static JmsConnectionFactory factory(String base, String... options) {
        List<String> query = new ArrayList<>(List.of(TIME_LIMITS, "amqp.drainTimeout=10000"));
        query.addAll(List.of(options));
        return new JmsConnectionFactory(base + "?" + String.join("&", query));
    }

    /** Its time limits leave room for a restart or an election. */
    static JmsConnectionFactory failover(Node first, String... options) {
        String limits = TIME_LIMITS.replace("10000", "40000") + "&failover.maxReconnectDelay=200";
        return new JmsConnectionFactory("failover:(" + first.url() + ")?" + limits + "&" + String.join("&", options));
    }

    Connection open(JmsConnectionFactory factory) throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.start();
        return connection;
    }

    Connection connect(String... options) throws JMSException {
        return open(factory(node.url(), options));
    }

    Connection connectAs(String clientId) throws JMSException {
        return connect("jms.clientID=" + clientId);
    }

    /** An auto-acknowledging session on a connection of its own. */
    Session session(String... options) throws JMSException {
        return connect(options).createSession();
    }

    Session transacted(String... options) throws JMSException {
        return connect(options).createSession(Session.SESSION_TRANSACTED);
    }

    static String unique(String prefix) {
        return prefix + "-" + UUID.randomUUID().toString().substring(0, 8);
    }

    static Queue queue() {
        return new JmsQueue(unique("q"));
    }

    static Topic topic() {
        return new JmsTopic(unique("t"));
    }

    static String[] numbered(int count) {
        return IntStream.range(0, count).mapToObj(Integer::toString).toArray(String[]::new);
    }

    /** Sends persistent text messages. Each repeats its text in the property {@code text}, for selectors. */
    static void send(Session session, Destination to, String... texts) throws JMSException {
        try (MessageProducer producer = session.createProducer(to)) {
            for (String text : texts) {
                Message message = session.createTextMessage(text);
                message.setStringProperty("text", text);
                producer.send(message);
            }
        }
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(WAIT_MS);
        assertNotNull(message, "no message came");
        return message;
    }

    static String text(Message message) throws JMSException {
        return message == null ? null : message.getBody(String.class);
    }

    /** These messages come next, in this order. */
    static void expect(MessageConsumer consumer, String... texts) throws JMSException {
        for (String text : texts) {
            assertEquals(text, text(consumer.receive(WAIT_MS)));
        }
    }

    /** These messages come next, in this order, and then nothing. */
    static void expectOnly(MessageConsumer consumer, String... texts) throws JMSException {
        expect(consumer, texts);
        expectNothing(consumer);
    }

    static void expectNothing(MessageConsumer consumer) throws JMSException {
        assertNull(text(consumer.receive(QUIET_MS)), "a message came that should not have");
    }

    /** The next message has this text and JMSXDeliveryCount, which is 1 on a first delivery. */
    static Message expectAttempt(MessageConsumer consumer, String text, int attempt) throws JMSException {
        Message message = next(consumer);
        assertEquals(text, text(message));
        assertEquals(attempt, message.getIntProperty("JMSXDeliveryCount"), "JMSXDeliveryCount of " + text);
        return message;
    }

    /** The node said no; it did not merely fail to answer. */
    static void assertRefused(Executable request) {
        JMSException error = assertThrows(JMSException.class, request);
        assertFalse(error instanceof JmsOperationTimedOutException, "no answer came");
    }

    /** The texts of all that comes before the first quiet spell. */
    static List<String> receiveAll(MessageConsumer consumer) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (Message message; (message = consumer.receive(3 * QUIET_MS)) != null; ) {
            texts.add(text(message));
        }
        return texts;
    }
}
