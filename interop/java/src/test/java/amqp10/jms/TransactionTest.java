package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;

class TransactionTest extends JmsCheck {
    @Test
    void sendsAppearAtCommitAndNeverAfterRollback() throws Exception {
        for (Destination destination : List.of(queue(), topic())) {
            MessageConsumer consumer = session().createConsumer(destination);
            Session session = transacted();
            send(session, destination, "discarded");
            session.rollback();
            session.commit();
            send(session, destination, "a", "b");
            expectNothing(consumer);
            session.commit();
            expectOnly(consumer, "a", "b");
        }
    }

    @Test
    void rollbackRedeliversInOrderAndCountsOnlyWhatWasReceived() throws Exception {
        Queue queue = queue();
        send(session(), queue, "a", "b", "prefetched");
        Session session = transacted();
        MessageConsumer consumer = session.createConsumer(queue);
        for (int attempt = 1; attempt <= 3; attempt++) {
            expectAttempt(consumer, "a", attempt);
            expectAttempt(consumer, "b", attempt);
            session.rollback();
        }
        expect(consumer, "a", "b");
        expectAttempt(consumer, "prefetched", 1);
        session.commit();
        session.close();
        expectNothing(session().createConsumer(queue));
    }

    @Test
    void receiveAndSendCommitTogetherEvenAfterTheirLinksClosed() throws Exception {
        Queue in = queue();
        Queue out = queue();
        send(session(), in, "work", "more");
        Session session = transacted();
        MessageConsumer consumer = session.createConsumer(in);
        expect(consumer, "work");
        consumer.close();
        send(session, out, "result");
        session.commit();
        session.close();

        expectOnly(session().createConsumer(in), "more");
        expectOnly(session().createConsumer(out), "result");
    }

    @Test
    void closingASessionRollsBackOnlyItsOwnTransaction() throws Exception {
        Queue in = queue();
        Queue out = queue();
        send(session(), in, "work");
        Connection connection = connect();
        Session closed = connection.createSession(Session.SESSION_TRANSACTED);
        Session committed = connection.createSession(Session.SESSION_TRANSACTED);
        expect(closed.createConsumer(in), "work");
        send(closed, out, "discarded");
        send(committed, out, "kept");
        closed.close();
        committed.commit();

        expectAttempt(session().createConsumer(in), "work", 2);
        expectOnly(session().createConsumer(out), "kept");
    }

    @Test
    void lostConnectionRollsBack() throws Exception {
        Queue in = queue();
        Queue out = queue();
        send(session(), in, "work");
        Relay relay = new Relay(node);
        Session session = open(factory(relay.url())).createSession(Session.SESSION_TRANSACTED);
        expect(session.createConsumer(in), "work");
        send(session, out, "discarded");
        relay.cut();

        assertTrue(next(session().createConsumer(in)).getJMSRedelivered());
        expectNothing(session().createConsumer(out));
    }

    @Test
    void transactionMayBeLargerThanAnyCreditWindow() throws Exception {
        Queue queue = queue();
        String[] texts = numbered(5000);
        Session session = transacted();
        send(session, queue, texts);
        session.commit();
        expectOnly(session.createConsumer(queue), texts);
        session.commit();
        session.close();
        expectNothing(session().createConsumer(queue));
    }
}
