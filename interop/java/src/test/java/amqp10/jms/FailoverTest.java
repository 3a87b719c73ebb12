package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import amqp10.Cluster;
import amqp10.Node;
import jakarta.jms.Connection;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.qpid.jms.JmsConnection;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A {@code failover:} client that is given one member carries on through kill -9 of the leader. */
class FailoverTest extends JmsCheck {
    private static final int BEFORE_THE_KILL = 50;
    private static final int AFTER_THE_KILL = 50;
    private static final String END = "end";

    private Cluster cluster;

    @BeforeEach
    void startCluster(@TempDir Path folder) throws Exception {
        cluster = new Cluster(folder);
        cluster.start();
    }

    /** The connections close first, or each would wait for a member to come back. */
    @AfterEach
    @Override
    void tidyUp() throws Exception {
        try {
            super.tidyUp();
        } finally {
            cluster.kill();
        }
    }

    /** The one member that it was given stays dead, so only {@code failover-server-list} can save it. */
    @Test
    void clientOfTheLeaderFindsAnotherMember() throws Exception {
        Node leader = cluster.leader();
        JmsConnection connection = (JmsConnection) open(failover(leader));
        assertEquals(leader.port, connection.getConnectedURI().getPort());
        everyMessageArrivesThroughTheKill(connection);
        assertNotEquals(leader.port, connection.getConnectedURI().getPort());
    }

    @Test
    void clientOfAFollowerCarriesOn() throws Exception {
        everyMessageArrivesThroughTheKill(open(failover(cluster.follower())));
    }

    @Test
    void committedTransactionStaysAndOpenOneRollsBack() throws Exception {
        Queue queue = queue();
        Connection connection = open(failover(cluster.leader()));
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        send(session, queue, "committed");
        session.commit();
        send(session, queue, "interrupted");

        cluster.leader().kill();
        MessageConsumer consumer = connection.createSession().createConsumer(queue);
        expect(consumer, "committed");
        assertThrows(TransactionRolledBackException.class, session::commit);
        send(session, queue, "retried");
        session.commit();
        expectOnly(consumer, "retried");
    }

    /** The leader dies with a backlog, while a producer sends. A message may come twice, but none out of turn. */
    private void everyMessageArrivesThroughTheKill(Connection connection) throws Exception {
        Queue queue = queue();
        Session sending = connection.createSession();
        MessageConsumer consumer = connection.createSession().createConsumer(queue);
        send(sending, queue, numbered(2 * BEFORE_THE_KILL));
        AtomicBoolean isKilled = new AtomicBoolean();
        FutureTask<Integer> producer = new FutureTask<>(() -> {
            int sent = 2 * BEFORE_THE_KILL;
            try (MessageProducer out = sending.createProducer(queue)) {
                for (int left = AFTER_THE_KILL; left > 0; left -= isKilled.get() ? 1 : 0) {
                    out.send(sending.createTextMessage(Integer.toString(sent++)));
                }
                out.send(sending.createTextMessage(END));
            }
            return sent;
        });
        Node leader = cluster.leader();
        new Thread(producer).start();

        Set<String> received = new LinkedHashSet<>();
        while (received.size() < BEFORE_THE_KILL) {
            received.add(text(next(consumer)));
        }
        leader.kill();
        isKilled.set(true);
        int accepted = producer.get();
        for (String text; !(text = text(next(consumer))).equals(END); ) {
            received.add(text);
        }
        assertEquals(List.of(numbered(accepted)), List.copyOf(received));
    }
}
