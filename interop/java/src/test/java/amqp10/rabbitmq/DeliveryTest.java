package amqp10.rabbitmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.amqp.AmqpException.AmqpEntityDoesNotExistException;
import com.rabbitmq.client.amqp.Consumer;
import com.rabbitmq.client.amqp.Management.ExchangeType;
import com.rabbitmq.client.amqp.Management.QueueType;
import com.rabbitmq.client.amqp.Message;
import com.rabbitmq.client.amqp.Publisher;
import com.rabbitmq.client.amqp.Publisher.Status;
import com.rabbitmq.client.amqp.Requester;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

/** Outcomes for publishers, settlements by consumers, and who gets which message. */
class DeliveryTest extends RabbitCheck {
    @Test
    void publisherLearnsEachOutcome() throws Exception {
        String small = queueOf(QueueType.CLASSIC).maxLength(1).overflowStrategy("reject-publish").declare().name();
        Publisher relay = connection.publisherBuilder().build();
        Supplier<Message.MessageAddressBuilder> to = () -> relay.message(bytes("a")).toAddress();
        assertEquals(Status.ACCEPTED, outcome(relay, to.get().queue(small).message()));
        assertEquals(Status.REJECTED, outcome(relay, to.get().queue(small).message()));
        assertEquals(Status.RELEASED, outcome(relay, to.get().queue(unique()).message()));
        assertEquals(Status.RELEASED, outcome(relay, to.get().exchange("amq.direct").key(unique()).message()));
        assertEquals(Status.REJECTED, outcome(relay, to.get().exchange(unique()).message()));
        assertEquals(1, management.queueInfo(small).messageCount());
        assertThrows(AmqpEntityDoesNotExistException.class, () -> toExchange(unique(), "key"));
    }

    @Test
    void requeuedMessageComesBackUntilAccepted() throws Exception {
        String queue = queue();
        send(toQueue(queue), "a");
        Inbox inbox = new Inbox(from(queue));
        inbox.next("a").context().requeue();
        Inbox.Delivery again = inbox.next("a");
        assertFalse(again.message().firstAcquirer());
        assertEquals(0, again.message().deliveryCount());
        again.context().requeue(Map.of("x-opt-why", "busy"), true);
        Inbox.Delivery failed = inbox.next("a");
        assertEquals("busy", failed.message().annotation("x-opt-why"));
        assertEquals(1, failed.message().deliveryCount());
        failed.context().accept();
        inbox.consumer.close();
        expectOnly(queue);
    }

    @Test
    void batchIsSettledAsOne() throws Exception {
        String queue = queue();
        send(toQueue(queue), "a", "b", "c");
        Inbox inbox = new Inbox(from(queue));
        Consumer.Context first = inbox.next("a").context();
        Consumer.BatchContext batch = first.batch(2);
        batch.add(first);
        batch.add(inbox.next("b").context());
        inbox.next("c");
        batch.accept();
        inbox.consumer.close();
        expectOnly(queue, "c");
    }

    @Test
    void preSettledConsumerRemovesWhatItGets() throws Exception {
        String queue = queue();
        send(toQueue(queue), "a");
        Inbox inbox = new Inbox(from(queue).preSettled());
        inbox.next("a");
        inbox.consumer.close();
        expectOnly(queue);
    }

    @Test
    void deadLettersSayWhy() throws Exception {
        String exchange = exchange(ExchangeType.FANOUT);
        Inbox dead = new Inbox(from(bound(exchange, "")));
        String work = queueOf(QueueType.QUORUM).deadLetterExchange(exchange)
                .quorum().deliveryLimit(1).queue().declare().name();
        send(toQueue(work), "plain", "annotated", "poison");
        Inbox inbox = new Inbox(from(work));
        inbox.next("plain").context().discard();
        expectDeath(dead, "plain", work, "rejected");
        inbox.next("annotated").context().discard(Map.of("x-opt-why", "bad"));
        assertEquals("bad", expectDeath(dead, "annotated", work, "rejected").annotation("x-opt-why"));
        inbox.next("poison").context().requeue(Map.of(), true);
        inbox.next("poison").context().requeue(Map.of(), true);
        expectDeath(dead, "poison", work, "delivery_limit");

        String brief = queueOf(QueueType.QUORUM).deadLetterExchange(exchange)
                .messageTtl(Duration.ofMillis(1)).declare().name();
        send(toQueue(brief), "stale");
        expectDeath(dead, "stale", brief, "expired");

        String small = queueOf(QueueType.CLASSIC).deadLetterExchange(exchange).maxLength(1).declare().name();
        send(toQueue(small), "oldest", "newest");
        expectDeath(dead, "oldest", small, "maxlen");
    }

    @Test
    void pausedConsumerLeavesMessagesQueued() throws Exception {
        String queue = queue();
        Inbox inbox = new Inbox(from(queue));
        send(toQueue(queue), "before");
        inbox.accept("before");
        inbox.consumer.pause();
        send(toQueue(queue), "a", "b");
        assertEquals(2, management.queueInfo(queue).messageCount());
        inbox.consumer.unpause();
        inbox.accept("a", "b");
    }

    @Test
    void consumerOfHigherPriorityIsPreferredWhileItHasCredit() throws Exception {
        String queue = queue();
        Inbox low = new Inbox(from(queue).priority(1));
        Inbox high = new Inbox(from(queue).priority(5));
        // The round trip lets both consumers' credit arrive first.
        assertEquals(2, management.queueInfo(queue).consumerCount());
        send(toQueue(queue), "a", "b", "c");
        high.accept("a", "b", "c");
        high.consumer.pause();
        send(toQueue(queue), "d");
        low.accept("d");
    }

    @Test
    void singleActiveConsumerHandsOverWhenItLeaves() throws Exception {
        String queue = queueOf(QueueType.QUORUM).singleActiveConsumer(true).declare().name();
        Inbox first = new Inbox(from(queue));
        Inbox second = new Inbox(from(queue));
        send(toQueue(queue), "a", "b", "c");
        first.accept("a", "b");
        first.next("c");
        first.consumer.close();
        second.accept("c");
    }

    @Test
    void directReplyToLastsAsLongAsTheRequester() throws Exception {
        String requests = queue();
        CompletableFuture<String> replyTo = new CompletableFuture<>();
        connection.responderBuilder().requestQueue(requests).handler((context, request) -> {
            replyTo.complete(request.replyTo());
            return context.message(bytes(text(request) + " alive=" + context.isRequesterAlive(request)));
        }).build();
        Requester requester = connect().build().requesterBuilder().requestAddress().queue(requests).requester().build();
        for (String body : List.of("a", "b")) {
            Message reply = requester.publish(requester.message(bytes(body))).get(WAIT_S, TimeUnit.SECONDS);
            assertEquals(body + " alive=true", text(reply));
        }
        String queue = URLDecoder.decode(replyTo.get().substring("/queues/".length()), StandardCharsets.UTF_8);
        assertTrue(queue.startsWith("amq.rabbitmq.reply-to."), queue);
        assertEquals(queue, management.queueInfo(queue).name());
        requester.close();
        awaitDeletion(queue);
    }

    private static Message expectDeath(Inbox dead, String body, String queue, String reason) throws Exception {
        Message message = dead.next(body).message();
        assertEquals(queue, message.annotation("x-first-death-queue"));
        assertEquals(reason, message.annotation("x-first-death-reason"));
        assertEquals(1, assertInstanceOf(Object[].class, message.annotation("x-opt-deaths")).length);
        return message;
    }
}
