package amqp10.rabbitmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.amqp.AmqpException;
import com.rabbitmq.client.amqp.AmqpException.AmqpEntityDoesNotExistException;
import com.rabbitmq.client.amqp.ByteCapacity;
import com.rabbitmq.client.amqp.Connection;
import com.rabbitmq.client.amqp.Management.ExchangeType;
import com.rabbitmq.client.amqp.Management.QueueInfo;
import com.rabbitmq.client.amqp.Management.QueueSpecification;
import com.rabbitmq.client.amqp.Management.QueueType;
import com.rabbitmq.client.amqp.Message;
import com.rabbitmq.client.amqp.Publisher;
import com.rabbitmq.client.amqp.Publisher.Status;
import com.rabbitmq.client.amqp.Resource;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Queues, exchanges and bindings, and where they take a message. */
class TopologyTest extends RabbitCheck {
    @ParameterizedTest
    @EnumSource(names = {"CLASSIC", "QUORUM", "STREAM"})
    void queueInfoDescribesEachType(QueueType type) throws Exception {
        String name = unique() + " a/b+é";
        QueueSpecification queue = management.queue(name).type(type).maxLengthBytes(ByteCapacity.B(5000));
        assertEquals(name, queue.declare().name());
        send(toQueue(name), "a", "b");
        QueueInfo info = queue.declare();
        assertEquals(type, info.type());
        assertTrue(info.durable());
        assertEquals(5000L, info.arguments().get("x-max-length-bytes"));
        assertEquals(List.of(info.leader()), info.members());
        assertEquals(2, info.messageCount());
        new Inbox(from(name));
        assertEquals(1, management.queueInfo(name).consumerCount());
    }

    @Test
    void queueIsComparedPurgedAndDeleted() throws Exception {
        String queue = queue();
        QueueSpecification other = management.queue(queue).type(QueueType.QUORUM).maxLength(1);
        assertTrue(assertThrows(AmqpException.class, other::declare).getMessage().contains("409"));
        send(toQueue(queue), "a", "b");
        assertEquals(2, management.queuePurge(queue).messageCount());
        expectOnly(queue);

        CompletableFuture<Throwable> closed = new CompletableFuture<>();
        new Inbox(from(queue).listeners(change -> {
            if (change.currentState() == Resource.State.CLOSED) {
                closed.complete(change.failureCause());
            }
        }));
        management.queueDelete(queue);
        assertInstanceOf(AmqpEntityDoesNotExistException.class, closed.get(WAIT_S, TimeUnit.SECONDS));
        assertThrows(AmqpEntityDoesNotExistException.class, () -> management.queueInfo(queue));
        assertThrows(AmqpEntityDoesNotExistException.class, () -> new Inbox(from(queue)));
        assertThrows(AmqpException.class, () -> bind("amq.direct", queue, "key"));
    }

    @Test
    void transientQueuesGoWithTheirOwners() throws Exception {
        Connection owner = connect().build();
        String exclusive = owner.management().queue().exclusive(true).declare().name();
        assertThrows(AmqpException.class, () -> new Inbox(from(exclusive)));
        owner.close();
        awaitDeletion(exclusive);

        String brief = queueOf(QueueType.CLASSIC).autoDelete(true).declare().name();
        new Inbox(from(brief)).consumer.close();
        awaitDeletion(brief);
    }

    @Test
    void directExchangeRoutesByKeyUntilUnbound() throws Exception {
        String exchange = exchange(ExchangeType.DIRECT);
        String key = "a key/+;=";
        String red = bound(exchange, key);
        String blue = bound(exchange, "blue");
        Publisher publisher = toExchange(exchange, key);
        send(publisher, "r");
        send(toExchange(exchange, "blue"), "b");
        management.unbind().sourceExchange(exchange).destinationQueue(red).key(key).unbind();
        assertEquals(Status.RELEASED, outcome(publisher, publisher.message(bytes("late"))));
        expectOnly(red, "r");

        Message message = new Inbox(from(blue)).next("b").message();
        assertEquals(exchange, message.annotation("x-exchange"));
        assertEquals("blue", message.annotation("x-routing-key"));
    }

    @Test
    void topicExchangeMatchesWords() throws Exception {
        String exchange = exchange(ExchangeType.TOPIC);
        String one = bound(exchange, "eu.*");
        String any = bound(exchange, "eu.#");
        for (String key : List.of("eu", "eu.fr", "eu.fr.paris")) {
            send(toExchange(exchange, key), key);
        }
        expectOnly(one, "eu.fr");
        expectOnly(any, "eu", "eu.fr", "eu.fr.paris");
    }

    @Test
    void headersExchangeMatchesAllOrAnyUntilUnbound() throws Exception {
        String exchange = exchange(ExchangeType.HEADERS);
        String all = queue();
        String any = queue();
        management.binding().sourceExchange(exchange).destinationQueue(all).arguments(headers("all")).bind();
        management.binding().sourceExchange(exchange).destinationQueue(any).arguments(headers("any")).bind();
        Publisher publisher = connection.publisherBuilder().exchange(exchange).build();
        publish(publisher, publisher.message(bytes("one")).property("region", "us").property("size", 2L));
        publish(publisher, publisher.message(bytes("both")).property("region", "eu").property("size", 2L));
        // With arguments, the client lists the bindings to find the one to delete.
        management.unbind().sourceExchange(exchange).destinationQueue(any).key("").arguments(headers("any")).unbind();
        publish(publisher, publisher.message(bytes("late")).property("region", "eu").property("size", 2L));
        expectOnly(all, "both", "late");
        expectOnly(any, "one", "both");
    }

    @Test
    void fanoutGivesOneCopyThroughAChain() throws Exception {
        String outer = exchange(ExchangeType.FANOUT);
        String inner = exchange(ExchangeType.FANOUT);
        management.binding().sourceExchange(outer).destinationExchange(inner).bind();
        String twice = bound(outer, "");
        bind(inner, twice, "");
        String far = bound(inner, "ignored");
        send(toExchange(outer, "key"), "chained");
        management.exchangeDelete(inner);
        send(toExchange(outer, "key"), "near");
        expectOnly(twice, "chained", "near");
        expectOnly(far, "chained");
    }

    @Test
    void alternateExchangeTakesWhatNothingMatches() throws Exception {
        String alternate = exchange(ExchangeType.FANOUT);
        String rest = bound(alternate, "");
        String exchange = unique();
        management.exchange(exchange).argument("alternate-exchange", alternate).declare();
        bound(exchange, "known");
        send(toExchange(exchange, "known"), "matched");
        send(toExchange(exchange, "other"), "unmatched");
        expectOnly(rest, "unmatched");
    }

    private static Map<String, Object> headers(String match) {
        return Map.of("x-match", match, "region", "eu", "size", 2);
    }
}
