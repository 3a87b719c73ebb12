package amqp10.protonj2;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import amqp10.Node;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.qpid.protonj2.client.AdvancedMessage;
import org.apache.qpid.protonj2.client.Client;
import org.apache.qpid.protonj2.client.Connection;
import org.apache.qpid.protonj2.client.Delivery;
import org.apache.qpid.protonj2.client.Message;
import org.apache.qpid.protonj2.client.Receiver;
import org.apache.qpid.protonj2.client.ReceiverOptions;
import org.apache.qpid.protonj2.client.Sender;
import org.apache.qpid.protonj2.client.Tracker;
import org.apache.qpid.protonj2.types.Symbol;
import org.apache.qpid.protonj2.types.UnsignedLong;
import org.apache.qpid.protonj2.types.messaging.AmqpSequence;
import org.apache.qpid.protonj2.types.messaging.AmqpValue;
import org.apache.qpid.protonj2.types.messaging.Data;
import org.apache.qpid.protonj2.types.messaging.Section;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Round trips with the Qpid ProtonJ2 client. */
class RoundTripTest {
    private final Client client = Client.create();
    private Node node;
    private Connection connection;

    @BeforeEach
    void start(@TempDir Path folder) throws Exception {
        node = new Node(folder);
        node.start();
        connection = connect();
    }

    @AfterEach
    void stop() throws Exception {
        client.close();
        node.stop();
    }

    @Test
    void acceptedMessagesSurviveACrashInOrder() throws Exception {
        List<String> bodies = IntStream.range(0, 1000).mapToObj(number -> "order " + number).toList();
        send("orders", bodies.stream().map(Message::create).toArray(Message<?>[]::new));
        node.crashAndRestart();
        connection = connect();
        assertEquals(bodies, takeBodies("orders"));
    }

    @Test
    void propertiesAreIntact() throws Exception {
        UUID id = UUID.randomUUID();
        Map<String, Object> properties =
                Map.of("string", "grüße", "byte", (byte) -8, "ulong", UnsignedLong.MAX_VALUE, "double", 2.5);
        Message<String> sent = Message.create("body")
                .durable(true)
                .priority((byte) 7)
                .annotation("x-origin", "test")
                .messageId(id)
                .to("orders")
                .subject("created")
                .replyTo("replies")
                .correlationId("request-42")
                .contentType("text/plain")
                .creationTime(1_700_000_000_123L)
                .groupId("customer-7")
                .groupSequence(3)
                .footer("x-checksum", 9);
        for (Map.Entry<String, Object> property : properties.entrySet()) {
            sent.property(property.getKey(), property.getValue());
        }
        send("orders", sent);

        Message<?> got = takeAll("orders").get(0);
        assertTrue(got.durable());
        assertEquals(7, got.priority());
        assertEquals("test", got.annotation("x-origin"));
        assertEquals(id, got.messageId());
        assertEquals("orders", got.to());
        assertEquals("created", got.subject());
        assertEquals("replies", got.replyTo());
        assertEquals("request-42", got.correlationId());
        assertEquals("text/plain", got.contentType());
        assertEquals(1_700_000_000_123L, got.creationTime());
        assertEquals("customer-7", got.groupId());
        assertEquals(3, got.groupSequence());
        assertEquals(properties, got.toAdvancedMessage().applicationProperties().getValue());
        assertEquals(9, got.footer("x-checksum"));
    }

    @Test
    void bodiesKeepTheirTypes() throws Exception {
        List<Section<?>> bodies = List.of(
                new Data(new byte[] {0, 1, -1}),
                new AmqpSequence<>(List.of(1, "two")),
                new AmqpValue<>("grüße"),
                new AmqpValue<>(Long.MIN_VALUE),
                new AmqpValue<>('ß'),
                new AmqpValue<>(Symbol.valueOf("symbol")),
                new AmqpValue<>(UUID.randomUUID()),
                new AmqpValue<>(List.of(true, 2.5f)),
                new AmqpValue<>(Map.of("key", (short) 1)));
        for (Section<?> body : bodies) {
            send("orders", AdvancedMessage.create().addBodySection(body));
            assertEquals(List.of(body), List.copyOf(takeAll("orders").get(0).toAdvancedMessage().bodySections()));
        }
    }

    @Test
    void messageOfManyFramesIsIntact() throws Exception {
        byte[] body = new byte[4 << 20];
        new Random(1).nextBytes(body);
        send("orders", Message.create(body));
        assertArrayEquals(body, (byte[]) takeAll("orders").get(0).body());
    }

    @Test
    void eachOutcomeHasItsEffect() throws Exception {
        send("orders", Message.create("retried"));
        try (Receiver receiver = openReceiver("orders", 10)) {
            expect(receiver, "retried", 0).release();
            expect(receiver, "retried", 0).modified(true, false);
            expect(receiver, "retried", 1).accept();
            send("orders", Message.create("refused"));
            expect(receiver, "refused", 0).reject("amqp:decode-error", "no customer id");
        }
        assertEquals("refused", openReceiver("orders/$DeadLetterQueue", 1).receive().message().body());
        assertEquals(List.of(), takeBodies("orders"));
    }

    @Test
    void drainBringsWhatIsWaitingAndUsesUpTheCredit() throws Exception {
        send("orders", Message.create("one"), Message.create("two"));
        Receiver receiver = openReceiver("orders", 10);
        receiver.drain().get();
        assertEquals(2, receiver.queuedDeliveries());
        expect(receiver, "one", 0).accept();
        expect(receiver, "two", 0).accept();

        send("orders", Message.create("for another receiver"));
        assertEquals(List.of("for another receiver"), takeBodies("orders"));
        assertNull(receiver.tryReceive());
    }

    @Test
    void replyReachesADynamicQueueThroughTheAnonymousRelay() throws Exception {
        Receiver replies = connect().openDynamicReceiver();
        send("requests", Message.create("ping").replyTo(replies.address()));

        Message<?> request = takeAll("requests").get(0);
        connection.openAnonymousSender().send(Message.create("pong").to(request.replyTo())).awaitAccepted();

        assertEquals("pong", replies.receive().message().body());
    }

    private Connection connect() throws Exception {
        return client.connect(Node.HOST, node.port).openFuture().get();
    }

    /** Sends messages without waiting in between, and requires each to be accepted. */
    private void send(String address, Message<?>... messages) throws Exception {
        try (Sender sender = connection.openSender(address)) {
            List<Tracker> trackers = new ArrayList<>();
            for (Message<?> message : messages) {
                trackers.add(sender.send(message));
            }
            for (Tracker tracker : trackers) {
                tracker.awaitAccepted();
            }
        }
    }

    /** A receiver that neither renews its credit nor settles by itself. */
    private Receiver openReceiver(String address, int credit) throws Exception {
        ReceiverOptions manual = new ReceiverOptions().creditWindow(0).autoAccept(false);
        return connection.openReceiver(address, manual).openFuture().get().addCredit(credit);
    }

    private static Delivery expect(Receiver receiver, String body, int failures) throws Exception {
        Delivery delivery = receiver.receive();
        assertEquals(body, delivery.message().body());
        assertEquals(failures, delivery.message().deliveryCount());
        return delivery;
    }

    /** Accepts and returns everything in a queue; a drain shows where it ends. */
    private List<Message<?>> takeAll(String address) throws Exception {
        List<Message<?>> messages = new ArrayList<>();
        try (Receiver receiver = openReceiver(address, 100_000)) {
            receiver.drain().get();
            for (Delivery delivery; (delivery = receiver.tryReceive()) != null; delivery.accept()) {
                messages.add(delivery.message());
            }
        }
        return messages;
    }

    private List<Object> takeBodies(String address) throws Exception {
        List<Object> bodies = new ArrayList<>();
        for (Message<?> message : takeAll(address)) {
            bodies.add(message.body());
        }
        return bodies;
    }
}
