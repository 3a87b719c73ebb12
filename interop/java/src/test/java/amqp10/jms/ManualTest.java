package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import amqp10.jms.example.Shop;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/** Runs the Spring example of docs/jms.md. */
class ManualTest extends JmsCheck {
    private static final Path SOURCES = Path.of("src/test/java/amqp10/jms");

    /** The example's names are fixed. */
    @Override
    boolean needsItsOwnNode() {
        return true;
    }

    @Test
    void manualShowsTheCodeThatRunsHere() throws Exception {
        String[] blocks = Files.readString(Path.of("../../docs/jms.md")).split("```(java)?\n");
        String shop = Files.readString(SOURCES.resolve("example/Shop.java"));
        assertTrue(blocks[1].equals(shop.substring(shop.indexOf("@Configuration"))), "Shop.java differs");
        String self = Files.readString(SOURCES.resolve("ManualTest.java"));
        assertTrue(self.contains(blocks[3].indent(12)), "the calls differ");
    }

    @Test
    void ordersAreBilledAndQuotesAnswered() throws Exception {
        try (AnnotationConfigApplicationContext context = startShop()) {
            JmsTemplate jms = context.getBean(JmsTemplate.class);
            jms.convertAndSend("orders", "2 teapots");
            Object invoice = jms.receiveAndConvert("invoices");
            Message quote = jms.sendAndReceive("quotes", session -> session.createTextMessage("tea"));

            assertEquals("invoice for 2 teapots", invoice);
            assertEquals("tea costs 12", text(quote));
        }
    }

    @Test
    void orderThatKeepsFailingIsDeadLettered() throws Exception {
        try (AnnotationConfigApplicationContext context = startShop()) {
            JmsTemplate jms = context.getBean(JmsTemplate.class);
            jms.convertAndSend("orders", " ");
            jms.convertAndSend("orders", "1 cup");
            assertEquals(" ", jms.receiveAndConvert("orders/$DeadLetterQueue"));
            expectOnly(session().createConsumer(new JmsQueue("invoices")), "invoice for 1 cup");
        }
    }

    @Test
    void copiesOfTheProgramShareOneSubscriptionThatOutlivesThem() throws Exception {
        MessageConsumer alerts = session().createConsumer(new JmsQueue("alerts"));
        try (AnnotationConfigApplicationContext first = startShop();
                AnnotationConfigApplicationContext second = startShop()) {
            awaitListeners(first);
            awaitListeners(second);
            publishPrice("coffee", 5);
            publishPrice("tea", 6);
            expectOnly(alerts, "tea went up");
        }
        publishPrice("cocoa", 9);
        node.crashAndRestart();
        try (AnnotationConfigApplicationContext context = startShop()) {
            assertEquals("cocoa went up", context.getBean(JmsTemplate.class).receiveAndConvert("alerts"));
        }
    }

    private AnnotationConfigApplicationContext startShop() {
        AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
        Map<String, Object> settings = Map.of("amqp.url", node.url() + "?" + TIME_LIMITS);
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("test", settings));
        context.register(Shop.class);
        context.refresh();
        return context;
    }

    private static void awaitListeners(AnnotationConfigApplicationContext context) throws InterruptedException {
        for (Object container : context.getBean(JmsListenerEndpointRegistry.class).getListenerContainers()) {
            while (!((DefaultMessageListenerContainer) container).isRegisteredWithDestination()) {
                Thread.sleep(10);
            }
        }
    }

    private void publishPrice(String item, int change) throws Exception {
        Session session = session();
        Message message = session.createTextMessage(item);
        message.setIntProperty("change", change);
        session.createProducer(new JmsTopic("prices.drinks." + item)).send(message);
    }
}
