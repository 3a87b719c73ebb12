package amqp10.jms;

import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import org.junit.jupiter.api.Test;

class SubscriptionTest extends JmsCheck {
    private final Topic topic = topic();
    private final String name = unique("sub");
    private final String clientId = unique("client");

    @Test
    void everyPresentSubscriberGetsItsOwnCopy() throws Exception {
        Session publisher = session();
        send(publisher, topic, "before");
        MessageConsumer all = session().createConsumer(topic);
        MessageConsumer some = session().createConsumer(topic, "text = 'b'");
        send(publisher, topic, "a", "b");
        expectOnly(all, "a", "b");
        expectOnly(some, "b");
    }

    @Test
    void noLocalSkipsTheWholeConnectionAndCombinesWithASelector() throws Exception {
        Connection connection = connect();
        MessageConsumer subscriber =
                connection.createSession().createConsumer(topic, "text = 'own' OR text = 'foreign'", true);
        send(connection.createSession(), topic, "own");
        send(session(), topic, "unselected", "foreign");
        expectOnly(subscriber, "foreign");
    }

    @Test
    void durableSubscriptionCollectsWhileAwayAndBelongsToItsClientId() throws Exception {
        Session publisher = session();
        Connection connection = connectAs(clientId);
        connection.createSession().createDurableConsumer(topic, name).close();
        send(publisher, topic, "consumer closed");
        expectOnly(connection.createSession().createDurableConsumer(topic, name), "consumer closed");
        connection.close();
        send(publisher, topic, "connection closed");

        expectNothing(connectAs(unique("stranger")).createSession().createDurableConsumer(topic, name));
        expectOnly(connectAs(clientId).createSession().createDurableConsumer(topic, name), "connection closed");
    }

    @Test
    void unsubscribeDiscardsTheBacklogAndRefusesAnUnknownName() throws Exception {
        Session session = connectAs(clientId).createSession();
        session.createDurableConsumer(topic, name).close();
        send(session, topic, "discarded");
        session.unsubscribe(name);
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe(name));
        expectNothing(session.createDurableConsumer(topic, name));
    }

    @Test
    void changedSelectorOrTopicStartsADurableSubscriptionAfresh() throws Exception {
        Session session = connectAs(clientId).createSession();
        session.createDurableConsumer(topic, name, "text = 'a'", false).close();
        send(session, topic, "a");
        try (MessageConsumer changed = session.createDurableConsumer(topic, name, "text <> 'c'", false)) {
            send(session, topic, "c", "b");
            expectOnly(changed, "b");
        }
        send(session, topic, "old topic");
        Topic other = topic();
        MessageConsumer moved = session.createDurableConsumer(other, name, "text <> 'c'", false);
        send(session, topic, "old topic");
        send(session, other, "new topic");
        expectOnly(moved, "new topic");
    }

    @Test
    void sharedDurableSubscriptionSpansConnectionsThatHaveNoClientId() throws Exception {
        MessageConsumer first = session(PULL).createSharedDurableConsumer(topic, name);
        MessageConsumer second = session(PULL).createSharedDurableConsumer(topic, name);
        MessageConsumer separate = connectAs(clientId).createSession().createSharedDurableConsumer(topic, name);
        send(session(), topic, "a", "b", "c");
        expect(first, "a");
        expect(second, "b");
        first.close();
        second.close();
        expectOnly(separate, "a", "b", "c");

        try (MessageConsumer third = session().createSharedDurableConsumer(topic, name)) {
            expectOnly(third, "c");
        }
        Session administrator = session();
        administrator.unsubscribe(name);
        assertThrows(InvalidDestinationException.class, () -> administrator.unsubscribe(name));
    }

    @Test
    void durableSubscriptionAndItsDeadLettersHaveAddresses() throws Exception {
        String path = topic.getTopicName() + "/Subscriptions/" + name;
        connectAs(clientId).createSession().createDurableConsumer(topic, name).close();
        Session session = connect().createSession(Session.CLIENT_ACKNOWLEDGE);
        MessageConsumer global = session.createSharedDurableConsumer(topic, name);
        send(session, topic, "a");
        AcknowledgeTest.settle(next(global), AcknowledgeTest.REJECTED);

        expectOnly(session.createConsumer(session.createQueue(path + "|client|" + clientId)), "a");
        expectOnly(session.createConsumer(session.createQueue(path + "|global/$DeadLetterQueue")), "a");
    }

    @Test
    void sharedSubscriptionInUseCannotBeChanged() throws Exception {
        MessageConsumer active = session().createSharedDurableConsumer(topic, name);
        Session other = session();
        assertRefused(() -> other.createSharedDurableConsumer(topic, name, "text = 'x'"));
        send(other, topic, "undisturbed");
        expectOnly(active, "undisturbed");
    }

    @Test
    void sharedSubscriptionInUseCannotBeUnsubscribed() throws Exception {
        MessageConsumer active = session().createSharedDurableConsumer(topic, name);
        Session other = session();
        assertRefused(() -> other.unsubscribe(name));
        send(other, topic, "undisturbed");
        expectOnly(active, "undisturbed");
    }

    @Test
    void sharedVolatileSubscriptionEndsWithItsLastConsumer() throws Exception {
        Session session = session(PULL);
        MessageConsumer first = session.createSharedConsumer(topic, name);
        MessageConsumer second = session.createSharedConsumer(topic, name);
        MessageConsumer durableNamesake = session().createSharedDurableConsumer(topic, name);
        send(session, topic, "a", "b", "c");
        expect(first, "a");
        first.close();
        expect(second, "b");
        second.close();

        expectNothing(session.createSharedConsumer(topic, name));
        expectOnly(durableNamesake, "a", "b", "c");
    }
}
