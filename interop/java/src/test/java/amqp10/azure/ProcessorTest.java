package amqp10.azure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/** The SDK's processors, which receive, renew and settle by themselves. */
class ProcessorTest extends AzureCheck {
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();

    @Test
    void aMessageWhoseHandlerFailsIsHandledAgain() throws Exception {
        sender("orders").sendMessages(texts("a", "b"));
        closeLater(builder.processor()
                        .queueName("orders")
                        .processMessage(context -> {
                            if (context.getMessage().getDeliveryCount() == 0) {
                                throw new IllegalStateException("first attempt");
                            }
                            heard.add(context.getMessage().getBody().toString());
                        })
                        .processError(context -> {})
                        .buildProcessorClient())
                .start();
        assertEquals(List.of("a", "b"), hear(2).stream().sorted().toList());
    }

    @Test
    void aSessionProcessorMovesOnWhenASessionFallsIdle() throws Exception {
        ServiceBusSenderClient sender = sender("carts");
        for (String body : List.of("a1", "b1", "a2", "b2")) {
            sender.sendMessage(new ServiceBusMessage(body).setSessionId(body.substring(0, 1)));
        }
        closeLater(builder.sessionProcessor()
                        .queueName("carts")
                        .sessionIdleTimeout(Duration.ofSeconds(2))
                        .processMessage(context -> heard.add(context.getMessage().getBody().toString()))
                        .processError(context -> heard.add(context.getException().toString()))
                        .buildProcessorClient())
                .start();
        List<String> bodies = hear(4);
        assertEquals(List.of("a1", "a2"), bodies.stream().filter(body -> body.startsWith("a")).toList());
        assertEquals(List.of("b1", "b2"), bodies.stream().filter(body -> body.startsWith("b")).toList());
    }

    private List<String> hear(int count) throws InterruptedException {
        List<String> bodies = new ArrayList<>();
        while (bodies.size() < count) {
            String body = heard.poll(WAIT.toSeconds(), TimeUnit.SECONDS);
            assertNotNull(body, "only these came: " + bodies);
            bodies.add(body);
        }
        return bodies;
    }
}
