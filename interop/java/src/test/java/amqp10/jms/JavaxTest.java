package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import amqp10.Node;
import amqp10.SharedNode;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import javax.jms.ConnectionFactory;
import javax.jms.JMSConsumer;
import javax.jms.JMSContext;
import javax.jms.Message;
import javax.jms.Queue;
import javax.jms.Topic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Qpid JMS 1, which implements {@code javax.jms}. */
@ExtendWith(SharedNode.class)
class JavaxTest {
    private static final String PACKAGE = "org.apache.qpid.jms.";

    @Test
    void subscriptionsSelectorsAndTransactionsWork(Node node) throws Exception {
        Thread thread = Thread.currentThread();
        ClassLoader usual = thread.getContextClassLoader();
        URL[] jar = {Path.of("target/dependency/qpid-jms-1.jar").toUri().toURL()};
        try (URLClassLoader loader = new URLClassLoader(jar, withoutQpidJms(usual))) {
            thread.setContextClassLoader(loader); // The client finds its transports through it.
            moveFromSubscriptionToQueue((ConnectionFactory) loader.loadClass(PACKAGE + "JmsConnectionFactory")
                    .getConstructor(String.class)
                    .newInstance(node.url() + "?" + JmsCheck.TIME_LIMITS));
        } finally {
            thread.setContextClassLoader(usual);
        }
    }

    private static void moveFromSubscriptionToQueue(ConnectionFactory factory) throws Exception {
        try (JMSContext plain = factory.createContext();
                JMSContext transacted = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
            Topic topic = plain.createTopic(JmsCheck.unique("t"));
            Queue out = plain.createTemporaryQueue();
            JMSConsumer subscriber = transacted.createSharedDurableConsumer(topic, JmsCheck.unique("sub"), "size > 1");
            plain.createProducer().setProperty("size", 1).send(topic, "small");
            plain.createProducer().setProperty("size", 2).send(topic, "large");

            assertEquals("large", subscriber.receiveBody(String.class, JmsCheck.WAIT_MS));
            transacted.createProducer().send(out, "discarded");
            transacted.rollback();
            Message again = subscriber.receive(JmsCheck.WAIT_MS);
            assertTrue(again.getJMSRedelivered());
            transacted.createProducer().send(out, again.getBody(String.class));
            transacted.commit();

            JMSConsumer results = plain.createConsumer(out);
            assertEquals("large", results.receiveBody(String.class, JmsCheck.WAIT_MS));
            assertNull(results.receiveNoWait());
            assertNull(subscriber.receiveNoWait());
        }
    }

    private static ClassLoader withoutQpidJms(ClassLoader parent) {
        return new ClassLoader(parent) {
            @Override
            protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                if (name.startsWith(PACKAGE)) {
                    throw new ClassNotFoundException(name);
                }
                return super.loadClass(name, resolve);
            }
        };
    }
}
