package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TransactionRolledBackException;
import org.apache.qpid.jms.JmsTemporaryQueue;
import org.junit.jupiter.api.Test;

/** A transacted send does not wait for its outcome, so only the commit can report a refusal. */
class LimitTest extends JmsCheck {
    /** Open transactions share one budget. */
    @Override
    boolean needsItsOwnNode() {
        return true;
    }

    @Test
    void oversizedTransactionFailsAtCommitAndTheSessionGoesOn() throws Exception {
        Queue in = queue();
        Queue out = queue();
        send(session(), in, "work");
        Session session = transacted();
        MessageConsumer consumer = session.createConsumer(in);
        expect(consumer, "work");
        MessageProducer producer = session.createProducer(out);
        BytesMessage part = session.createBytesMessage();
        part.writeBytes(new byte[128 << 10]);
        for (int i = 0; i < 257; i++) {
            producer.send(part);
        }
        String why = assertThrows(TransactionRolledBackException.class, session::commit).getMessage();
        assertTrue(why.contains("memory_limit"), why);

        expectAttempt(consumer, "work", 2);
        producer.send(session.createTextMessage("small"));
        session.commit();
        expectOnly(session().createConsumer(out), "small");
    }

    @Test
    void oneRefusedSendFailsTheCommit() throws Exception {
        TemporaryQueue deleted = session().createTemporaryQueue();
        deleted.delete();
        Queue out = queue();
        Session session = transacted();
        MessageProducer anonymous = session.createProducer(null);
        Message message = session.createTextMessage("discarded");
        anonymous.send(out, message);
        anonymous.send(new JmsTemporaryQueue(deleted.getQueueName()), message);
        assertThrows(TransactionRolledBackException.class, session::commit);
        expectNothing(session().createConsumer(out));
    }
}
