package amqp10.rabbitmq;

import static org.junit.jupiter.api.Assertions.assertTrue;

import amqp10.Node;
import com.rabbitmq.client.amqp.Management.ExchangeType;
import com.rabbitmq.client.amqp.Publisher;
import com.rabbitmq.client.amqp.Resource;
import java.nio.file.Path;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The client's own recovery, after kill -9. */
class RecoveryTest extends RabbitCheck {
    @Override
    Node chooseNode(Node shared, Path folder) throws Exception {
        Node own = new Node(folder);
        own.start();
        return own;
    }

    @AfterEach
    @Override
    void close() throws Exception {
        try {
            super.close();
        } finally {
            node.stop();
        }
    }

    @Test
    void clientRecoversAfterACrash() throws Exception {
        String exchange = exchange(ExchangeType.TOPIC);
        String durable = bound(exchange, "eu.*");
        // A client declares again what it declared before, so this one leaves: the node must keep these.
        connection.close();

        Semaphore opened = new Semaphore(0);
        connection = connect().listeners(change -> {
            if (change.currentState() == Resource.State.OPEN) {
                opened.release();
            }
        }).build();
        management = connection.management();
        String exclusive = management.queue().exclusive(true).declare().name();
        bind(exchange, exclusive, "#");
        Publisher publisher = toExchange(exchange, "eu.fr");
        Inbox kept = new Inbox(from(durable));
        Inbox remade = new Inbox(from(exclusive));
        send(publisher, "before");
        kept.next("before");
        remade.next("before");

        node.crashAndRestart();
        assertTrue(opened.tryAcquire(2, 3 * WAIT_S, TimeUnit.SECONDS), "the client did not reconnect");
        send(publisher, "after");
        kept.accept("before", "after");
        remade.accept("after");
    }
}
