package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import amqp10.Node;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.qpid.jms.JmsTemporaryQueue;
import org.junit.jupiter.api.Test;

class ConnectionTest extends JmsCheck {
    @Test
    void plainAnonymousAndNoSaslAllGetIn() throws Exception {
        Queue queue = queue();
        send(session("amqp.saslMechanisms=PLAIN", "jms.username=any", "jms.password=thing"), queue, "plain");
        send(session("amqp.saslMechanisms=ANONYMOUS"), queue, "anonymous");
        send(session("amqp.saslLayer=false"), queue, "bare");
        expectOnly(session().createConsumer(queue), "plain", "anonymous", "bare");
    }

    @Test
    void clientIdBelongsToOneConnectionAtATime() throws Exception {
        String clientId = unique("client");
        Connection first = connectAs(clientId);
        try (Connection second = factory(node.url()).createConnection()) {
            assertThrows(InvalidClientIDException.class, () -> second.setClientID(clientId));
        }
        send(first.createSession(), queue(), "the first connection is unharmed");
        first.close();
        send(connectAs(clientId).createSession(), queue(), "the id is free again");
    }

    @Test
    void heartbeatsKeepAnIdleConnectionOpen() throws Exception {
        Queue queue = queue();
        Session session = session("amqp.idleTimeout=2000");
        MessageConsumer consumer = session.createConsumer(queue);
        Thread.sleep(5000); // The silence is what is under test.
        send(session, queue, "still here");
        expect(consumer, "still here");
    }

    /** A JMSContext sends everything over one link with no address, so no attach names these destinations. */
    @Test
    void anonymousProducerCreatesTheQueueOrTopicThatItSendsTo() throws Exception {
        Queue queue = queue();
        Topic topic = topic();
        try (JMSContext context = factory(node.url()).createContext()) {
            context.createProducer().send(queue, "kept").send(topic, "unheard");
            MessageConsumer subscriber = session().createConsumer(topic);
            context.createProducer().send(topic, "heard");
            expectOnly(subscriber, "heard");
        }
        expectOnly(session().createConsumer(queue), "kept");
    }

    @Test
    void temporaryQueueAndTopicCarryRepliesFromAnotherConnection() throws Exception {
        Queue requests = queue();
        Session client = session();
        Session server = session();
        MessageConsumer inbox = server.createConsumer(requests);
        for (Destination replyTo : List.of(client.createTemporaryQueue(), client.createTemporaryTopic())) {
            MessageConsumer replies = client.createConsumer(replyTo);
            Message request = client.createTextMessage("ping");
            request.setJMSReplyTo(replyTo);
            client.createProducer(requests).send(request);

            Destination seen = next(inbox).getJMSReplyTo();
            assertEquals(replyTo, seen);
            send(server, seen, "by link");
            server.createProducer(null).send(seen, server.createTextMessage("by relay"));
            expectOnly(replies, "by link", "by relay");
        }
    }

    @Test
    void temporaryQueueOutlivesItsSessionAndConsumers() throws Exception {
        Connection connection = connect();
        Session creator = connection.createSession();
        TemporaryQueue queue = creator.createTemporaryQueue();
        creator.createConsumer(queue).close();
        creator.close();
        send(session(), queue, "kept");
        expectOnly(connection.createSession().createConsumer(queue), "kept");
    }

    @Test
    void temporaryQueueEndsWithDeleteOrItsConnectionAndIsNotCreatedAgain() throws Exception {
        Connection owner = connect();
        TemporaryQueue deleted = owner.createSession().createTemporaryQueue();
        TemporaryQueue orphaned = owner.createSession().createTemporaryQueue();
        Session other = session();

        deleted.delete();
        Queue deletedByName = new JmsTemporaryQueue(deleted.getQueueName());
        assertThrows(InvalidDestinationException.class, () -> other.createProducer(deletedByName));
        owner.close();
        Queue orphanedByName = new JmsTemporaryQueue(orphaned.getQueueName());
        assertThrows(InvalidDestinationException.class, () -> other.createProducer(orphanedByName));

        MessageProducer anonymous = other.createProducer(null);
        assertThrows(InvalidDestinationException.class, () -> anonymous.send(orphanedByName, other.createMessage()));
        anonymous.send(queue(), other.createTextMessage("the refusals harmed neither the link nor the session"));
    }

    @Test
    void webSocketCarriesAMessageOfManyFrames() throws Exception {
        Queue queue = queue();
        String large = "x".repeat(300_000);
        String address = "amqpws://" + Node.HOST + ":" + node.port;
        Session session = open(factory(address, "amqp.maxFrameSize=65536")).createSession();
        session.createProducer(queue).send(session.createTextMessage(large));
        assertTrue(large.equals(text(next(session.createConsumer(queue)))), "the body changed");
    }
}
