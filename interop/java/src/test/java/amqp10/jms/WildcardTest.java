package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WildcardTest extends JmsCheck {
    private final String root = unique("w") + ".";

    @ParameterizedTest
    @CsvSource({
        "prices.*, prices.tea prices.cocoa",
        "prices.#, prices prices.tea prices.cocoa prices.tea.green",
        "*.tea, prices.tea stock.tea",
        "#.green, prices.tea.green",
        "prices.*.green, prices.tea.green",
        "prices.tea, prices.tea"
    })
    void patternMatchesTopicsThatAreMadeLater(String pattern, String matches) throws Exception {
        Session session = session();
        MessageConsumer subscriber = session.createConsumer(named(pattern));
        publish(session, "prices", "prices.tea", "prices.cocoa", "prices.tea.green", "pricesless", "stock.tea");
        expectOnly(subscriber, matches.split(" "));
    }

    @Test
    void messageNamesTheTopicThatItWasSentTo() throws Exception {
        Session session = session();
        MessageConsumer subscriber = session.createConsumer(named("prices.*"));
        publish(session, "prices.tea");
        assertEquals(named("prices.tea"), next(subscriber).getJMSDestination());
    }

    @Test
    void durableSubscriptionCombinesAPatternWithASelector() throws Exception {
        String name = unique("sub");
        String selector = "text LIKE '%tea'";
        Session session = session();
        session.createSharedDurableConsumer(named("prices.#"), name, selector).close();
        publish(session, "prices.cocoa", "prices.tea", "stock.tea");
        expectOnly(session.createSharedDurableConsumer(named("prices.#"), name, selector), "prices.tea");
        String deadLetters = root + "prices.#/Subscriptions/" + name + "|global/$DeadLetterQueue";
        expectNothing(session.createConsumer(session.createQueue(deadLetters)));
    }

    private Topic named(String name) {
        return new JmsTopic(root + name);
    }

    /** Sends each topic its own name. */
    private void publish(Session session, String... topics) throws JMSException {
        for (String topic : topics) {
            send(session, named(topic), topic);
        }
    }
}
