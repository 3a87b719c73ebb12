package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import org.junit.jupiter.api.Test;

class AcknowledgeTest extends JmsCheck {
    /** Values of the property JMS_AMQP_ACK_TYPE, which picks the outcome that acknowledge() sends. */
    static final int ACCEPTED = 1;
    static final int REJECTED = 2;
    static final int RELEASED = 3;
    static final int FAILED = 4;
    static final int FAILED_AND_UNDELIVERABLE_HERE = 5;

    @Test
    void closingASessionReturnsWhatItDidNotAcknowledge() throws Exception {
        Queue queue = queue();
        Session session = connect(PULL).createSession(Session.CLIENT_ACKNOWLEDGE);
        send(session, queue, "a", "b", "c", "d");
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, "a");
        next(consumer).acknowledge();
        expect(consumer, "c");
        session.recover();
        expectAttempt(consumer, "c", 2);
        session.close();

        MessageConsumer successor = session().createConsumer(queue);
        assertTrue(expectAttempt(successor, "c", 2).getJMSRedelivered());
        assertFalse(expectAttempt(successor, "d", 1).getJMSRedelivered());
        expectNothing(successor);
    }

    /** A framework that opens a consumer for each receive does this to a queue's backlog on every call. */
    @Test
    void prefetchAloneDoesNotCountAsAnAttempt() throws Exception {
        Queue queue = queue();
        String[] texts = numbered(15);
        send(session(), queue, texts);
        for (int i = 0; i < texts.length; i++) {
            Connection connection = connect();
            Session session = connection.createSession();
            MessageConsumer consumer = session.createConsumer(queue);
            expectAttempt(consumer, texts[i], 1);
            List.<AutoCloseable>of(consumer, session, connection).get(i % 3).close();
        }
    }

    @Test
    void lostConnectionMarksItsMessagesRedelivered() throws Exception {
        Queue queue = queue();
        send(session(), queue, "a", "b");
        Relay relay = new Relay(node);
        expect(open(factory(relay.url())).createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue), "a", "b");
        relay.cut();

        MessageConsumer successor = session().createConsumer(queue);
        expectAttempt(successor, "a", 2);
        expectAttempt(successor, "b", 2);
    }

    @Test
    void eachOutcomeHasItsEffect() throws Exception {
        Queue queue = queue();
        Session session = connect(PULL).createSession(Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        send(session, queue, "retried", "rejected");
        settle(expectAttempt(consumer, "retried", 1), RELEASED);
        settle(expectAttempt(consumer, "retried", 1), FAILED);
        settle(expectAttempt(consumer, "retried", 2), ACCEPTED);
        settle(expectAttempt(consumer, "rejected", 1), REJECTED);
        expectNothing(consumer);
        session.close();
        expectNothing(session().createConsumer(queue));
    }

    @Test
    void undeliverableHereGoesToAnotherConsumer() throws Exception {
        Queue queue = queue();
        Session session = connect(PULL).createSession(Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue);
        send(session, queue, "unwanted", "wanted");
        settle(expectAttempt(consumer, "unwanted", 1), FAILED_AND_UNDELIVERABLE_HERE);
        expectOnly(consumer, "wanted");
        expectAttempt(session().createConsumer(queue), "unwanted", 2);
    }

    @Test
    void presettledTransfersWorkBothWays() throws Exception {
        Queue queue = queue();
        Connection connection = connect("jms.presettlePolicy.presettleAll=true");
        Session session = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
        send(session, queue, numbered(1500));
        expectOnly(session.createConsumer(queue), numbered(1500));
        connection.close();
        expectNothing(session().createConsumer(queue));
    }

    static void settle(Message message, int outcome) throws Exception {
        message.setIntProperty("JMS_AMQP_ACK_TYPE", outcome);
        message.acknowledge();
    }
}
