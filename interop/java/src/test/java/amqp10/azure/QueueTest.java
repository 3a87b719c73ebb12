package amqp10.azure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.azure.messaging.servicebus.ServiceBusFailureReason;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusMessageBatch;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import com.azure.messaging.servicebus.models.AbandonOptions;
import com.azure.messaging.servicebus.models.DeadLetterOptions;
import com.azure.messaging.servicebus.models.ServiceBusMessageState;
import com.azure.messaging.servicebus.models.ServiceBusReceiveMode;
import com.azure.messaging.servicebus.models.SubQueue;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Queues with azure-messaging-servicebus. */
class QueueTest extends AzureCheck {
    @Test
    void aMessageArrivesIntactWithWhatTheBrokerAdds() {
        Map<String, Object> properties = Map.of("region", "eu", "count", 3, "price", 2.5, "urgent", true);
        ServiceBusMessage sent = new ServiceBusMessage("grüße")
                .setMessageId("order-1")
                .setContentType("text/plain")
                .setTo("billing")
                .setReplyTo("replies")
                .setTimeToLive(Duration.ofMinutes(10));
        sent.getApplicationProperties().putAll(properties);
        sender("orders").sendMessage(sent);
        ServiceBusReceivedMessage message = next(receiver("orders"));
        assertBodies(List.of(message), "grüße");
        assertEquals(
                List.of("order-1", "text/plain", "billing", "replies"),
                List.of(message.getMessageId(), message.getContentType(), message.getTo(), message.getReplyTo()));
        assertEquals(properties, message.getApplicationProperties());
        assertEquals(1, message.getSequenceNumber());
        assertEquals(0, message.getDeliveryCount());
        assertEquals(message.getEnqueuedTime().plusMinutes(10), message.getExpiresAt());
        assertTrue(message.getLockedUntil().isAfter(message.getEnqueuedTime()));
    }

    @Test
    void aBatchFilledToTheLimitArrivesWholeAndInOrder() {
        ServiceBusSenderClient sender = sender("orders");
        ServiceBusMessageBatch batch = sender.createMessageBatch();
        List<String> sent = new ArrayList<>();
        for (String body; batch.tryAddMessage(new ServiceBusMessage(body = "%50000d".formatted(sent.size()))); ) {
            sent.add(body);
            assertTrue(sent.size() < 200, "the SDK fills a batch to " + batch.getMaxSizeInBytes());
        }
        sender.sendMessages(batch);
        ServiceBusReceiverClient receiver = closeLater(
                receiving().queueName("orders").receiveMode(ServiceBusReceiveMode.RECEIVE_AND_DELETE).buildClient());
        assertBodies(receive(receiver, sent.size()), sent.toArray(String[]::new));
        assertHolds(receiver);
    }

    @Test
    void completeRemovesAndAbandonBringsBackUntilTheLimit() {
        sender("orders").sendMessages(texts("good", "bad"));
        ServiceBusReceiverClient receiver = receiver("orders");
        List<ServiceBusReceivedMessage> messages = receive(receiver, 2);
        receiver.complete(messages.get(0));
        receiver.abandon(messages.get(1), new AbandonOptions().setPropertiesToModify(Map.of("attempt", "first")));
        ServiceBusReceivedMessage again = next(receiver);
        assertEquals(1, again.getDeliveryCount());
        assertEquals(Map.of("attempt", "first"), again.getApplicationProperties());
        receiver.abandon(again);
        assertEquals("MaxDeliveryCountExceeded", nextDeadLetter("bad").getDeadLetterReason());
        assertHolds(receiver);
    }

    @Test
    void aDeadLetterKeepsItsReason() {
        sender("orders").sendMessages(texts("bad"));
        ServiceBusReceiverClient receiver = receiver("orders");
        receiver.deadLetter(
                next(receiver),
                new DeadLetterOptions().setDeadLetterReason("invalid").setDeadLetterErrorDescription("no such item"));
        ServiceBusReceivedMessage dead = nextDeadLetter("bad");
        assertEquals("invalid", dead.getDeadLetterReason());
        assertEquals("no such item", dead.getDeadLetterErrorDescription());
        assertHolds(receiver);
    }

    @Test
    void aDeferredMessageIsReachedByItsNumberAlone() {
        sender("orders").sendMessages(texts("later", "now"));
        ServiceBusReceiverClient receiver = receiver("orders");
        ServiceBusReceivedMessage later = next(receiver);
        receiver.defer(later);
        assertBodies(receive(receiver, 1), "now");
        ServiceBusReceivedMessage deferred = receiver.receiveDeferredMessage(later.getSequenceNumber());
        assertBodies(List.of(deferred), "later");
        assertEquals(ServiceBusMessageState.DEFERRED, deferred.getState());
        receiver.complete(deferred);
        assertHolds(receiver, "now");
    }

    @Test
    void aLockIsRenewedWhileItIsHeldAndNotOnceItHasRunOut() {
        sender("brief-locks").sendMessages(texts("slow"));
        ServiceBusReceiverClient receiver = receiver("brief-locks");
        ServiceBusReceivedMessage message = next(receiver);
        assertRenews(message.getLockedUntil(), () -> receiver.renewMessageLock(message));
        assertEquals(1, next(receiver("brief-locks")).getDeliveryCount());
        assertFails(ServiceBusFailureReason.MESSAGE_LOCK_LOST, () -> receiver.renewMessageLock(message));
        assertFails(ServiceBusFailureReason.MESSAGE_LOCK_LOST, () -> receiver.complete(message));
    }

    @Test
    void peekPagesThroughAQueueAndTakesNothing() {
        sender("orders").sendMessages(texts("a", "b", "c"));
        ServiceBusReceiverClient receiver = receiver("orders");
        assertBodies(receiver.peekMessages(2), "a", "b");
        assertBodies(receiver.peekMessages(2), "c");
        assertNull(receiver.peekMessage());
        assertBodies(receive(receiver, 3), "a", "b", "c");
    }

    @Test
    void aScheduledMessageComesWhenItIsDueUnlessItIsCancelled() {
        ServiceBusSenderClient sender = sender("orders");
        List<Long> numbers = new ArrayList<>();
        sender.scheduleMessages(texts("kept", "cancelled"), OffsetDateTime.now().plusHours(1)).forEach(numbers::add);
        sender.cancelScheduledMessage(numbers.get(1));
        OffsetDateTime due = OffsetDateTime.now().plus(Duration.ofMillis(300)).truncatedTo(ChronoUnit.MILLIS);
        sender.scheduleMessage(new ServiceBusMessage("soon"), due);
        ServiceBusReceiverClient receiver = receiver("orders");
        ServiceBusReceivedMessage soon = next(receiver);
        assertBodies(List.of(soon), "soon");
        assertFalse(soon.getEnqueuedTime().isBefore(due));
        receiver.complete(soon);
        assertHolds(receiver, "kept");
        assertEquals(ServiceBusMessageState.SCHEDULED, receiver.peekMessage(0).getState());
    }

    @Test
    void aMissingQueueIsNamedAsSuch() {
        assertFails(
                ServiceBusFailureReason.MESSAGING_ENTITY_NOT_FOUND,
                () -> sender("absent").sendMessage(new ServiceBusMessage("lost")));
    }

    private ServiceBusReceivedMessage nextDeadLetter(String body) {
        ServiceBusReceivedMessage dead =
                next(closeLater(receiving().queueName("orders").subQueue(SubQueue.DEAD_LETTER_QUEUE).buildClient()));
        assertBodies(List.of(dead), body);
        return dead;
    }
}
