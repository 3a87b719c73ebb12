package amqp10.rabbitmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import amqp10.Node;
import amqp10.SharedNode;
import com.rabbitmq.client.amqp.AmqpException.AmqpEntityDoesNotExistException;
import com.rabbitmq.client.amqp.BackOffDelayPolicy;
import com.rabbitmq.client.amqp.Connection;
import com.rabbitmq.client.amqp.ConnectionBuilder;
import com.rabbitmq.client.amqp.ConsumerBuilder;
import com.rabbitmq.client.amqp.Environment;
import com.rabbitmq.client.amqp.Management;
import com.rabbitmq.client.amqp.Management.ExchangeType;
import com.rabbitmq.client.amqp.Management.QueueSpecification;
import com.rabbitmq.client.amqp.Management.QueueType;
import com.rabbitmq.client.amqp.Message;
import com.rabbitmq.client.amqp.Publisher;
import com.rabbitmq.client.amqp.Publisher.Status;
import com.rabbitmq.client.amqp.impl.AmqpEnvironmentBuilder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** Gives each check a connection to a node. Checks run at once, so names are unique. */
@ExtendWith(SharedNode.class)
abstract class RabbitCheck {
    /** How long something that must happen may take. */
    static final long WAIT_S = 10;

    Node node;
    Connection connection;
    Management management;
    private Environment environment;

    @BeforeEach
    void open(Node shared, @TempDir Path folder) throws Exception {
        node = chooseNode(shared, folder);
        environment = new AmqpEnvironmentBuilder().build();
        connection = connect().build();
        management = connection.management();
    }

    @AfterEach
    void close() throws Exception {
        environment.close();
    }

    Node chooseNode(Node shared, Path folder) throws Exception {
        return shared;
    }

    ConnectionBuilder connect() {
        return environment.connectionBuilder().host(Node.HOST).port(node.port)
                .recovery().backOffDelayPolicy(BackOffDelayPolicy.fixed(Duration.ofMillis(100))).connectionBuilder();
    }

    static String unique() {
        return "rabbit-" + UUID.randomUUID();
    }

    QueueSpecification queueOf(QueueType type) {
        return management.queue(unique()).type(type);
    }

    String queue() {
        return queueOf(QueueType.QUORUM).declare().name();
    }

    String exchange(ExchangeType type) {
        String name = unique();
        management.exchange(name).type(type).declare();
        return name;
    }

    /** A new queue, bound to the exchange. */
    String bound(String exchange, String key) {
        String queue = queue();
        bind(exchange, queue, key);
        return queue;
    }

    void bind(String exchange, String queue, String key) {
        management.binding().sourceExchange(exchange).destinationQueue(queue).key(key).bind();
    }

    Publisher toQueue(String queue) {
        return connection.publisherBuilder().queue(queue).build();
    }

    Publisher toExchange(String exchange, String key) {
        return connection.publisherBuilder().exchange(exchange).key(key).build();
    }

    static Status outcome(Publisher publisher, Message message) throws Exception {
        CompletableFuture<Status> status = new CompletableFuture<>();
        publisher.publish(message, context -> status.complete(context.status()));
        return status.get(WAIT_S, TimeUnit.SECONDS);
    }

    static void publish(Publisher publisher, Message message) throws Exception {
        assertEquals(Status.ACCEPTED, outcome(publisher, message));
    }

    static void send(Publisher publisher, String... bodies) throws Exception {
        for (String body : bodies) {
            publish(publisher, publisher.message(bytes(body)));
        }
    }

    ConsumerBuilder from(String queue) {
        return connection.consumerBuilder().queue(queue);
    }

    /** Takes these bodies from a queue, and shows with a marker that nothing follows them. */
    void expectOnly(String queue, String... bodies) throws Exception {
        send(toQueue(queue), "marker");
        Inbox inbox = new Inbox(from(queue));
        inbox.accept(bodies);
        inbox.accept("marker");
        inbox.consumer.close();
    }

    void awaitDeletion(String queue) throws InterruptedException {
        await("deletion of " + queue, () -> {
            try {
                management.queueInfo(queue);
                return false;
            } catch (AmqpEntityDoesNotExistException gone) {
                return true;
            }
        });
    }

    static void await(String what, BooleanSupplier condition) throws InterruptedException {
        Instant deadline = Instant.now().plusSeconds(WAIT_S);
        while (!condition.getAsBoolean()) {
            assertTrue(Instant.now().isBefore(deadline), "no " + what);
            Thread.sleep(10);
        }
    }

    static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    static String text(Message message) {
        return new String(message.body(), StandardCharsets.UTF_8);
    }
}
