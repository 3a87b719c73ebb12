package amqp10.jms.example;

import jakarta.jms.ConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.SendTo;

@Configuration
@EnableJms
public class Shop {
    @Value("${amqp.url:amqp://127.0.0.1:5672}")
    private String url;

    @Bean
    ConnectionFactory cachedConnections() {
        return new CachingConnectionFactory(new JmsConnectionFactory(url));
    }

    @Bean
    JmsTemplate jms(ConnectionFactory cachedConnections) {
        var template = new JmsTemplate(cachedConnections);
        template.setReceiveTimeout(10_000);
        return template;
    }

    @Bean
    DefaultJmsListenerContainerFactory queues() {
        var factory = new DefaultJmsListenerContainerFactory();
        factory.setConnectionFactory(new JmsConnectionFactory(url)); // A container does its own caching.
        factory.setSessionTransacted(true);
        factory.setConcurrency("2");
        return factory;
    }

    @Bean
    DefaultJmsListenerContainerFactory subscriptions() {
        var factory = new DefaultJmsListenerContainerFactory();
        factory.setConnectionFactory(new JmsConnectionFactory(url));
        factory.setSessionTransacted(true);
        factory.setSubscriptionDurable(true);
        factory.setSubscriptionShared(true);
        factory.setReplyPubSubDomain(false); // @SendTo names a queue.
        return factory;
    }

    // Taking the order and sending its invoice are one transaction. An exception rolls it back.
    @JmsListener(destination = "orders", containerFactory = "queues")
    @SendTo("invoices")
    String bill(String order) {
        if (order.isBlank()) {
            throw new IllegalArgumentException("the order is empty");
        }
        return "invoice for " + order;
    }

    // The result goes to the request's JMSReplyTo.
    @JmsListener(destination = "quotes", containerFactory = "queues")
    String quote(String item) {
        return item + " costs 12";
    }

    // All running copies of the program share this subscription. It collects while none runs.
    @JmsListener(destination = "prices.#", subscription = "repricing", selector = "change > 5",
            containerFactory = "subscriptions")
    @SendTo("alerts")
    String alert(String item) {
        return item + " went up";
    }
}
