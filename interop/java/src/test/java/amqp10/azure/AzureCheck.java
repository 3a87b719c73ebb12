package amqp10.azure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import amqp10.Node;
import com.azure.core.amqp.AmqpRetryOptions;
import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.ServiceBusClientBuilder.ServiceBusReceiverClientBuilder;
import com.azure.messaging.servicebus.ServiceBusException;
import com.azure.messaging.servicebus.ServiceBusFailureReason;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import java.nio.file.Path;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** Gives each check a node with the entities of azure-config.json, and closes the clients that it opened. */
abstract class AzureCheck {
    static final Duration WAIT = Duration.ofSeconds(20);

    Node node;
    /** Its clients share one connection. */
    ServiceBusClientBuilder builder;

    private final Deque<AutoCloseable> clients = new ArrayDeque<>();

    @BeforeEach
    void start(@TempDir Path folder) throws Exception {
        node = new Node(folder, "--azure-config", resource("azure-config.json"));
        node.start();
        builder = newConnection();
    }

    ServiceBusClientBuilder newConnection() {
        return new ServiceBusClientBuilder()
                .connectionString("Endpoint=sb://" + Node.HOST + ":" + node.port
                        + ";SharedAccessKeyName=test;SharedAccessKey=test;UseDevelopmentEmulator=true")
                // A retry would hide a fault.
                .retryOptions(new AmqpRetryOptions().setMaxRetries(0).setTryTimeout(WAIT));
    }

    @AfterEach
    void stop() throws Exception {
        try {
            while (!clients.isEmpty()) {
                clients.pop().close();
            }
        } finally {
            node.stop();
        }
    }

    static String resource(String name) throws Exception {
        return Path.of(AzureCheck.class.getResource("/" + name).toURI()).toString();
    }

    <T extends AutoCloseable> T closeLater(T client) {
        clients.push(client);
        return client;
    }

    ServiceBusSenderClient sender(String queue) {
        return closeLater(builder.sender().queueName(queue).buildClient());
    }

    /** A peek-lock receiver that renews no lock by itself. */
    ServiceBusReceiverClientBuilder receiving() {
        return builder.receiver().maxAutoLockRenewDuration(Duration.ZERO);
    }

    ServiceBusReceiverClient receiver(String queue) {
        return closeLater(receiving().queueName(queue).buildClient());
    }

    static List<ServiceBusMessage> texts(String... bodies) {
        return Stream.of(bodies).map(ServiceBusMessage::new).toList();
    }

    static List<ServiceBusReceivedMessage> receive(ServiceBusReceiverClient receiver, int count) {
        List<ServiceBusReceivedMessage> messages = new ArrayList<>();
        while (messages.size() < count) {
            List<ServiceBusReceivedMessage> more =
                    receiver.receiveMessages(count - messages.size(), WAIT).stream().toList();
            assertFalse(more.isEmpty(), "only " + messages.size() + " of " + count + " messages came");
            messages.addAll(more);
        }
        return messages;
    }

    static ServiceBusReceivedMessage next(ServiceBusReceiverClient receiver) {
        return receive(receiver, 1).get(0);
    }

    static void assertBodies(Iterable<ServiceBusReceivedMessage> messages, String... expected) {
        List<String> bodies = new ArrayList<>();
        messages.forEach(message -> bodies.add(message.getBody().toString()));
        assertEquals(List.of(expected), bodies);
    }

    /** A peek from the start shows these messages and no others. */
    static void assertHolds(ServiceBusReceiverClient receiver, String... expected) {
        assertBodies(receiver.peekMessages(100, 0), expected);
    }

    /** A renewal may fall in the same millisecond as the last, so it has several tries. */
    static void assertRenews(OffsetDateTime until, Supplier<OffsetDateTime> renew) {
        assertTrue(Stream.generate(renew).limit(100).anyMatch(until::isBefore), "the lock was not extended");
    }

    static void assertFails(ServiceBusFailureReason reason, Executable call) {
        assertEquals(reason, assertThrows(ServiceBusException.class, call).getReason());
    }
}
