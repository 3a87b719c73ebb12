package amqp10.rabbitmq;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import com.rabbitmq.client.amqp.Consumer;
import com.rabbitmq.client.amqp.ConsumerBuilder;
import com.rabbitmq.client.amqp.Message;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** A consumer whose deliveries wait, unsettled, for the check to take them. */
final class Inbox {
    record Delivery(Consumer.Context context, Message message) {}

    final Consumer consumer;
    private final BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();

    Inbox(ConsumerBuilder builder) {
        consumer = builder.messageHandler((context, message) -> deliveries.add(new Delivery(context, message))).build();
    }

    Delivery next(String body) throws InterruptedException {
        Delivery delivery = deliveries.poll(RabbitCheck.WAIT_S, TimeUnit.SECONDS);
        assertNotNull(delivery, body + " did not come");
        assertEquals(body, RabbitCheck.text(delivery.message()));
        return delivery;
    }

    void accept(String... bodies) throws InterruptedException {
        for (String body : bodies) {
            next(body).context().accept();
        }
    }
}
