package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TransactionRolledBackException;
import org.junit.jupiter.api.Test;

/** What kill -9 must and must not take away. */
class CrashTest extends JmsCheck {
    @Override
    boolean needsItsOwnNode() {
        return true;
    }

    @Test
    void durableSubscriptionsKeepTheirBacklogAndSelector() throws Exception {
        Topic topic = topic();
        String clientId = unique("client");
        String shared = unique("shared");
        Session before = connectAs(clientId).createSession();
        before.createDurableConsumer(topic, "kept", "text <> 'skip'", false).close();
        before.createDurableConsumer(topic, "removed").close();
        before.unsubscribe("removed");
        session(PULL).createSharedDurableConsumer(topic, shared);
        send(before, topic, "a", "skip");

        node.crashAndRestart();
        send(session(), topic, "skip", "b");
        Session after = connectAs(clientId).createSession();
        expectOnly(after.createDurableConsumer(topic, "kept", "text <> 'skip'", false), "a", "b");
        expectOnly(session().createSharedDurableConsumer(topic, shared), "a", "skip", "skip", "b");
        assertThrows(InvalidDestinationException.class, () -> after.unsubscribe("removed"));
    }

    @Test
    void committedTransactionSurvivesWhole() throws Exception {
        Queue in = queue();
        Queue out = queue();
        send(session(), in, "done", "waiting");
        Session session = transacted();
        expect(session.createConsumer(in), "done");
        send(session, out, numbered(100));
        session.commit();

        node.crashAndRestart();
        expectOnly(session().createConsumer(in), "waiting");
        expectOnly(session().createConsumer(out), numbered(100));
    }

    @Test
    void uncommittedTransactionLeavesNoTrace() throws Exception {
        Queue in = queue();
        Queue out = queue();
        send(session(), in, "work");
        Session session = transacted();
        expect(session.createConsumer(in), "work");
        send(session, out, numbered(100));
        send(session(), out, "synced after them");

        node.crashAndRestart();
        expectOnly(session().createConsumer(in), "work");
        expectOnly(session().createConsumer(out), "synced after them");
    }

    @Test
    void delayedMessageStillWaitsForItsTime() throws Exception {
        Queue queue = queue();
        Session session = session();
        MessageProducer producer = session.createProducer(queue);
        producer.setDeliveryDelay(600_000);
        producer.send(session.createTextMessage("much later"));
        producer.setDeliveryDelay(2000);
        producer.send(session.createTextMessage("soon"));

        node.crashAndRestart();
        expectOnly(session().createConsumer(queue), "soon");
    }

    @Test
    void failoverClientRollsBackAndCarriesOn() throws Exception {
        Queue queue = queue();
        Connection connection = open(failover(node));
        MessageConsumer consumer = connection.createSession().createConsumer(queue);
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        send(session, queue, "interrupted");

        node.crashAndRestart();
        send(session(), queue, "reconnected");
        expect(consumer, "reconnected");
        assertThrows(TransactionRolledBackException.class, session::commit);
        send(session, queue, "retried");
        session.commit();
        expectOnly(consumer, "retried");
    }

    @Test
    void failoverClientResumesItsSubscriptions() throws Exception {
        Topic topic = topic();
        Connection connection = open(failover(node, "jms.clientID=shop"));
        Session session = connection.createSession();
        MessageConsumer plain = session.createConsumer(topic);
        MessageConsumer durable = session.createDurableConsumer(topic, "own", "text <> 'skip'", false);
        MessageConsumer shared = session.createSharedDurableConsumer(topic, "shared");
        MessageProducer producer = session.createProducer(topic);
        send(session(), topic, "before");

        node.crashAndRestart();
        producer.send(session.createTextMessage("no property"));
        send(session, topic, "skip", "after");
        expectOnly(durable, "before", "after");
        expectOnly(shared, "before", "no property", "skip", "after");
        expectOnly(plain, "no property", "skip", "after");
    }
}
