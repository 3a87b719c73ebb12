package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import org.apache.qpid.jms.JmsQueue;
import org.junit.jupiter.api.Test;

class StreamTest extends JmsCheck {
    @Test
    void groupIsAQueueThatKeepsItsPlaceAndLeavesMessagesForOtherGroups() throws Exception {
        String stream = unique("s");
        Queue billing = new JmsQueue(stream + "/groups/billing");
        Queue invoices = queue();
        send(session(), new JmsQueue("stream://" + stream), "a", "b");
        send(session(), new JmsQueue(stream), "c");

        Session session = transacted(PULL);
        MessageConsumer member = session.createConsumer(billing);
        expectAttempt(member, "a", 1);
        send(session, invoices, "discarded");
        session.rollback();
        expectAttempt(member, "a", 2);
        send(session, invoices, "invoice");
        session.commit();
        session.close();

        MessageConsumer successor = session(PULL).createConsumer(billing);
        expect(successor, "b", "c");
        assertNull(successor.receiveNoWait());
        expectOnly(session().createConsumer(invoices), "invoice");
        MessageConsumer audit = session().createConsumer(new JmsQueue(stream + "/groups/audit"));
        expectAttempt(audit, "a", 1);
        expectOnly(audit, "b", "c");
    }
}
