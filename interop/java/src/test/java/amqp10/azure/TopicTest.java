package amqp10.azure;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusRuleManagerClient;
import com.azure.messaging.servicebus.administration.models.CorrelationRuleFilter;
import com.azure.messaging.servicebus.administration.models.CreateRuleOptions;
import com.azure.messaging.servicebus.administration.models.RuleProperties;
import com.azure.messaging.servicebus.administration.models.SqlRuleAction;
import com.azure.messaging.servicebus.administration.models.SqlRuleFilter;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Subscriptions and their rules with azure-messaging-servicebus. */
class TopicTest extends AzureCheck {
    @Test
    void eachSubscriptionGetsWhatItsRuleMatches() {
        publish();
        take("all", "small", "large", "abroad");
        take("sql", "large");
        take("correlation", "large", "abroad");
    }

    @Test
    void rulesAreAddedListedAndRemovedAtRunTime() {
        ServiceBusRuleManagerClient rules =
                closeLater(builder.ruleManager().topicName("events").subscriptionName("all").buildClient());
        rules.deleteRule("$Default");
        SqlRuleFilter cheap = new SqlRuleFilter("total < 10");
        rules.createRule("cheap", new CreateRuleOptions(cheap).setAction(new SqlRuleAction("SET tier = 'low'")));
        CorrelationRuleFilter us = new CorrelationRuleFilter().setLabel("paid");
        us.getProperties().put("region", "us");
        rules.createRule("us", new CreateRuleOptions(us));
        List<RuleProperties> listed = rules.listRules().stream().toList();
        assertEquals(List.of("cheap", "us"), listed.stream().map(RuleProperties::getName).toList());
        assertEquals("total < 10", ((SqlRuleFilter) listed.get(0).getFilter()).getSqlExpression());
        assertEquals("SET tier = 'low'", ((SqlRuleAction) listed.get(0).getAction()).getSqlExpression());
        assertEquals("paid", ((CorrelationRuleFilter) listed.get(1).getFilter()).getLabel());

        publish();
        assertEquals(
                Map.of("region", "eu", "total", 5, "tier", "low", "RuleName", "cheap"),
                take("all", "small", "abroad").get(0).getApplicationProperties());
        rules.deleteRule("cheap");
        publish();
        take("all", "abroad");
    }

    private void publish() {
        closeLater(builder.sender().topicName("events").buildClient())
                .sendMessages(List.of(
                        event("small", "created", "eu", 5),
                        event("large", "paid", "eu", 500),
                        event("abroad", "paid", "us", 500)));
    }

    private static ServiceBusMessage event(String body, String subject, String region, int total) {
        ServiceBusMessage message = new ServiceBusMessage(body).setSubject(subject);
        message.getApplicationProperties().putAll(Map.of("region", region, "total", total));
        return message;
    }

    /** Completes all that a subscription holds, which must be these messages. */
    private List<ServiceBusReceivedMessage> take(String subscription, String... bodies) {
        try (ServiceBusReceiverClient receiver =
                receiving().topicName("events").subscriptionName(subscription).buildClient()) {
            assertHolds(receiver, bodies);
            List<ServiceBusReceivedMessage> messages = receive(receiver, bodies.length);
            assertBodies(messages, bodies);
            messages.forEach(receiver::complete);
            return messages;
        }
    }
}
