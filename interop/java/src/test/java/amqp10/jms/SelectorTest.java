package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.qpid.jms.JmsOperationTimedOutException;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SelectorTest extends JmsCheck {
    /** One member of a flat JSON object whose strings hold no escapes but \n and \\. */
    private static final Pattern MEMBER = Pattern.compile("\"([^\"]+)\":\\s*(\"[^\"]*\"|[^,}\\s]+)");

    @Test
    void selectorReachesPastABacklogAndLeavesItInOrder() throws Exception {
        Queue queue = queue();
        Session sender = session("jms.forceAsyncSend=true");
        send(sender, queue, numbered(3000));
        send(sender, queue, "needle");
        MessageConsumer selective = session().createConsumer(queue, "text = 'needle'");
        expectOnly(selective, "needle");
        send(sender, queue, "needle");
        expectOnly(selective, "needle");
        expectOnly(session().createConsumer(queue), numbered(3000));
    }

    @ParameterizedTest
    @CsvSource({"JMSCorrelationID, DEFAULT", "JMSCorrelationID, UUID",
            "JMSMessageID, DEFAULT", "JMSMessageID, UUID", "JMSMessageID, UUID_STRING"})
    void idIsSelectedByItsJmsSpelling(String header, String idType) throws Exception {
        Queue queue = queue();
        Session session = session("jms.messageIDPolicy.messageIDType=" + idType);
        MessageProducer producer = session.createProducer(queue);
        send(session, queue, "decoy");
        Message request = session.createTextMessage("JMSMessageID");
        producer.send(request);
        Message reply = session.createTextMessage("JMSCorrelationID");
        reply.setJMSCorrelationID(request.getJMSMessageID());
        producer.send(reply);

        expectOnly(session.createConsumer(queue, header + " = '" + request.getJMSMessageID() + "'"), header);
    }

    /** The client's own parser is switched off, so the node alone judges each selector. */
    @TestFactory
    Stream<DynamicTest> table() throws Exception {
        Connection connection = connect("jms.validateSelector=false");
        return Files.readAllLines(Path.of("../selectors.tsv")).stream()
                .filter(line -> !line.isBlank() && !line.startsWith("#"))
                .map(line -> line.split("\t"))
                .map(row -> DynamicTest.dynamicTest(row[0] + "  " + row[1], () -> {
                    try (Session session = connection.createSession()) {
                        assertEquals(row[2], verdict(session, row[0], row[1]), row[0] + " on " + row[1]);
                    }
                }));
    }

    private static String verdict(Session session, String selector, String properties) throws JMSException {
        Queue queue = queue();
        MessageProducer producer = session.createProducer(queue);
        Message message = session.createMessage();
        for (Matcher member = MEMBER.matcher(properties); member.find(); ) {
            Object value = parse(member.group(2));
            switch (member.group(1)) {
                case "JMSType" -> message.setJMSType((String) value);
                case "JMSCorrelationID" -> message.setJMSCorrelationID((String) value);
                case "JMSPriority" -> producer.setPriority((Integer) value);
                case "JMSDeliveryMode" -> producer.setDeliveryMode(
                        value.equals("PERSISTENT") ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
                default -> message.setObjectProperty(member.group(1), value);
            }
        }
        producer.send(message);
        producer.close(); // Waits for the outcome, which a non-persistent send does not.

        MessageConsumer consumer;
        try {
            consumer = session.createConsumer(queue, selector);
        } catch (JmsOperationTimedOutException unanswered) {
            throw unanswered;
        } catch (JMSException refused) {
            session.createConsumer(queue); // Throws if the refusal ended more than its link.
            return "invalid";
        }
        return consumer.receiveNoWait() == null ? "no-match" : "match";
    }

    private static Object parse(String json) {
        if (json.startsWith("\"")) {
            return json.substring(1, json.length() - 1).translateEscapes();
        }
        if (json.equals("null")) {
            return null;
        }
        if (json.equals("true") || json.equals("false")) {
            return Boolean.valueOf(json);
        }
        if (!json.matches("-?\\d+")) {
            return Double.valueOf(json);
        }
        long whole = Long.parseLong(json);
        if (whole == (int) whole) {
            return (int) whole;
        }
        return whole;
    }
}
