package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Message;
import jakarta.jms.Queue;
import org.junit.jupiter.api.Test;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;

class SpringTest extends JmsCheck {
    @Test
    void templateGetsRepliesFromAListenerContainer() throws Exception {
        Queue requests = queue();
        DefaultMessageListenerContainer container = container(requests, (request, session) ->
                send(session, request.getJMSReplyTo(), text(request) + "!"));
        CachingConnectionFactory cached = new CachingConnectionFactory(factory(node.url()));
        try {
            JmsTemplate template = new JmsTemplate(cached);
            template.setReceiveTimeout(WAIT_MS);
            for (String text : numbered(20)) {
                Message reply = template.sendAndReceive(requests, session -> session.createTextMessage(text));
                assertEquals(text + "!", text(reply));
            }
        } finally {
            container.shutdown();
            cached.destroy();
        }
    }

    @Test
    void transactedContainerRetriesAFailureWithoutRepeatingItsOutput() throws Exception {
        Queue in = queue();
        Queue out = queue();
        DefaultMessageListenerContainer container = container(in, (message, session) -> {
            int attempt = message.getIntProperty("JMSXDeliveryCount");
            send(session, out, text(message) + " on attempt " + attempt);
            if (attempt < 3) {
                throw new IllegalArgumentException("not yet");
            }
        });
        try {
            send(session(), in, "job");
            expectOnly(session().createConsumer(out), "job on attempt 3");
        } finally {
            container.shutdown();
        }
    }

    private DefaultMessageListenerContainer container(Queue from, SessionAwareMessageListener<Message> listener) {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(factory(node.url()));
        container.setDestination(from);
        container.setSessionTransacted(true);
        container.setConcurrentConsumers(3);
        container.setErrorHandler(expected -> {});
        container.setMessageListener(listener);
        container.afterPropertiesSet();
        container.start();
        return container;
    }
}
