package amqp10.azure;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import jakarta.jms.BytesMessage;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What one of the Azure SDK, Qpid JMS and Qpid Proton sends, the other two receive intact. */
class CrossClientTest extends AzureCheck {
    private static final String QUEUE = "orders";
    /** ASCII alone is safe in a process's arguments, whatever the locale. */
    private static final ObjectMapper JSON = JsonMapper.builder()
            .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
            .enable(DeserializationFeature.USE_LONG_FOR_INTS)
            .build();
    /** JMS shows an id without the prefix {@code ID:} in an escaped form, so these have it. */
    private static final Letter LETTER = new Letter(
            "grüße", "ID:order-1", "ID:cart-7", "created",
            Map.of("city", "Köln", "count", 3L, "price", 2.5, "urgent", true));

    enum Client { AZURE, JMS, PROTON }

    record Letter(String body, String id, String correlationId, String subject, Map<String, Object> properties) {
        Letter withId(String other) {
            return new Letter(body, other, correlationId, subject, properties);
        }
    }

    @ParameterizedTest
    @CsvSource({"AZURE, JMS", "AZURE, PROTON", "JMS, AZURE", "JMS, PROTON", "PROTON, AZURE", "PROTON, JMS"})
    void bodyIdsAndPropertiesAreIntact(Client from, Client to) throws Exception {
        Letter sent = switch (from) {
            case AZURE -> sendWithAzure();
            case JMS -> sendWithJms();
            case PROTON -> sendWithProton();
        };
        Letter received = switch (to) {
            case AZURE -> receiveWithAzure();
            case JMS -> receiveWithJms();
            case PROTON -> JSON.readValue(proton("receive"), Letter.class);
        };
        assertEquals(sent, received);
    }

    private Letter sendWithAzure() {
        ServiceBusMessage message = new ServiceBusMessage(LETTER.body)
                .setMessageId(LETTER.id)
                .setCorrelationId(LETTER.correlationId)
                .setSubject(LETTER.subject);
        message.getApplicationProperties().putAll(LETTER.properties);
        sender(QUEUE).sendMessage(message);
        return LETTER;
    }

    private Letter receiveWithAzure() {
        ServiceBusReceivedMessage message = next(receiver(QUEUE));
        return new Letter(
                message.getBody().toString(),
                message.getMessageId(),
                message.getCorrelationId(),
                message.getSubject(),
                message.getApplicationProperties());
    }

    /** JMS chooses the id itself. */
    private Letter sendWithJms() throws JMSException {
        JMSContext context = jms();
        BytesMessage message = context.createBytesMessage();
        message.writeBytes(LETTER.body.getBytes(UTF_8));
        message.setJMSCorrelationID(LETTER.correlationId);
        message.setJMSType(LETTER.subject);
        for (Map.Entry<String, Object> property : LETTER.properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        context.createProducer().send(new JmsQueue(QUEUE), message);
        return LETTER.withId(message.getJMSMessageID());
    }

    private Letter receiveWithJms() throws JMSException {
        BytesMessage message = (BytesMessage) jms().createConsumer(new JmsQueue(QUEUE)).receive(WAIT.toMillis());
        assertNotNull(message, "no message came");
        Map<String, Object> properties = new HashMap<>();
        for (var names = message.getPropertyNames(); names.hasMoreElements(); ) {
            String name = (String) names.nextElement();
            properties.put(name, message.getObjectProperty(name));
        }
        properties.remove("JMSXDeliveryCount");
        return new Letter(
                new String(message.getBody(byte[].class), UTF_8),
                message.getJMSMessageID(),
                message.getJMSCorrelationID(),
                message.getJMSType(),
                properties);
    }

    private JMSContext jms() {
        return closeLater(new JmsConnectionFactory(node.url()).createContext());
    }

    private Letter sendWithProton() throws Exception {
        proton("send", JSON.writeValueAsString(LETTER));
        return LETTER;
    }

    /** Runs proton_peer.py, and returns what it prints. */
    private byte[] proton(String... arguments) throws Exception {
        String python = System.getenv("PROTON_PYTHON");
        assertNotNull(python, "set PROTON_PYTHON to a Python that has python-qpid-proton");
        List<String> command = new ArrayList<>(List.of(python, resource("proton_peer.py"), node.url(), QUEUE));
        command.addAll(List.of(arguments));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        byte[] output = process.getInputStream().readAllBytes();
        assertEquals(0, process.waitFor(), new String(output, UTF_8));
        return output;
    }
}
