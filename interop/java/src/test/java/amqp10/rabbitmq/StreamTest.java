package amqp10.rabbitmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.rabbitmq.client.amqp.AmqpException;
import com.rabbitmq.client.amqp.ConsumerBuilder.StreamOffsetSpecification;
import com.rabbitmq.client.amqp.ConsumerBuilder.StreamOptions;
import com.rabbitmq.client.amqp.Management.QueueType;
import com.rabbitmq.client.amqp.Message;
import com.rabbitmq.client.amqp.Publisher;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Where a stream's reader starts, and what its filters pass. */
class StreamTest extends RabbitCheck {
    private String stream;
    private Publisher publisher;

    @BeforeEach
    void declareStream() {
        stream = queueOf(QueueType.STREAM).stream().maxAge(Duration.ofDays(7)).queue().declare().name();
        publisher = toQueue(stream);
    }

    @Test
    void streamIsReadFromEachOffset() throws Exception {
        send(publisher, "a", "b", "c");
        read(options().offset(StreamOffsetSpecification.FIRST)).accept("a", "b", "c");
        read(options().offset(StreamOffsetSpecification.LAST)).accept("c");
        read(options().offset("1h")).accept("a");
        read(options().offset(Instant.now().minusSeconds(3600))).accept("a");
        assertEquals(1L, read(options().offset(1)).next("b").message().annotation("x-stream-offset"));
        Inbox next = read(options().offset(StreamOffsetSpecification.NEXT));
        Inbox unspecified = new Inbox(from(stream));
        send(publisher, "d");
        next.accept("d");
        unspecified.accept("d");
    }

    @Test
    void filtersPassOnlyTheirMatches() throws Exception {
        publish(publisher, event("a", "order.new", 1).annotation("x-stream-filter-value", "red"));
        publish(publisher, event("b", "refund", 9).annotation("x-stream-filter-value", "blue"));
        publish(publisher, event("c", "order.paid", 5));
        // Every filter passes the last event, so one that passes too much is seen to.
        publish(publisher, event("end", "order.end", 9).annotation("x-stream-filter-value", "red"));

        read(first().filterValues("red", "green")).accept("a", "end");
        read(first().filterValues("red").filterMatchUnfiltered(true)).accept("a", "c", "end");
        read(first().filter().subject("&p:order.").stream()).accept("a", "c", "end");
        read(first().filter().property("size", 9).stream()).accept("b", "end");
        read(first().filter().subject("&p:order.").property("size", 9).stream()).accept("end");
        read(first().filter().sql("p.subject LIKE 'order.%' AND size > 1").stream()).accept("c", "end");
        assertThrows(AmqpException.class, () -> read(first().filter().sql("size >").stream()));
    }

    private Message event(String body, String subject, int size) {
        return publisher.message(bytes(body)).subject(subject).property("size", size);
    }

    private StreamOptions options() {
        return from(stream).stream();
    }

    private StreamOptions first() {
        return options().offset(StreamOffsetSpecification.FIRST);
    }

    private static Inbox read(StreamOptions options) {
        return new Inbox(options.builder());
    }
}
