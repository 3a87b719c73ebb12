package amqp10.azure;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.azure.core.amqp.exception.AmqpErrorCondition;
import com.azure.core.amqp.exception.AmqpException;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import com.azure.messaging.servicebus.ServiceBusSessionReceiverClient;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** Sessions with azure-messaging-servicebus. */
class SessionTest extends AzureCheck {
    @Test
    void aNamedSessionHasOneHolderWhoGetsItsMessagesInOrder() {
        send("a1", "b1", "a2");
        ServiceBusReceiverClient session = closeLater(sessions().acceptSession("a"));
        ServiceBusSessionReceiverClient rival = sessionsElsewhere();
        AmqpException refusal = assertThrows(AmqpException.class, () -> rival.acceptSession("a"));
        assertEquals(AmqpErrorCondition.SESSION_CANNOT_BE_LOCKED, refusal.getErrorCondition());
        assertHolds(session, "a1", "a2");
        List<ServiceBusReceivedMessage> messages = receive(session, 2);
        assertBodies(messages, "a1", "a2");
        assertRenews(session.renewSessionLock(), session::renewSessionLock);
        session.complete(messages.get(0));
        session.close();
        assertBodies(receive(closeLater(sessionsElsewhere().acceptSession("a")), 1), "a2");
    }

    @Test
    void theNextAvailableSessionIsOneThatNobodyHoldsAndIsWaitedFor() throws Exception {
        send("a1");
        ServiceBusSessionReceiverClient sessions = sessions();
        assertEquals("a", closeLater(sessions.acceptNextSession()).getSessionId());
        CompletableFuture<ServiceBusReceiverClient> waiting =
                CompletableFuture.supplyAsync(sessions::acceptNextSession);
        send("b1");
        ServiceBusReceiverClient next = closeLater(waiting.get());
        assertEquals("b", next.getSessionId());
        assertBodies(receive(next, 1), "b1");
    }

    @Test
    void aSessionsStateOutlastsItsHolder() {
        byte[] state = "step 2".getBytes(UTF_8);
        try (ServiceBusReceiverClient first = sessions().acceptSession("a")) {
            assertNull(first.getSessionState());
            first.setSessionState(state);
        }
        ServiceBusReceiverClient second = closeLater(sessionsElsewhere().acceptSession("a"));
        assertArrayEquals(state, second.getSessionState());
        second.setSessionState(null);
        assertNull(second.getSessionState());
    }

    /** The SDK names a link after its session id, so these two links have the same name. */
    @Test
    void oneConnectionHoldsSessionsOfTheSameIdInTwoQueues() {
        ServiceBusReceiverClient cart = closeLater(sessions().acceptSession("a"));
        ServiceBusReceiverClient wishes = closeLater(
                closeLater(builder.sessionReceiver().queueName("wishes").buildClient()).acceptSession("a"));
        send("a1");
        sender("wishes").sendMessage(new ServiceBusMessage("wish").setSessionId("a"));
        assertBodies(receive(cart, 1), "a1");
        assertBodies(receive(wishes, 1), "wish");
    }

    private ServiceBusSessionReceiverClient sessions() {
        return closeLater(builder.sessionReceiver().queueName("carts").buildClient());
    }

    /**
     * On the same connection, the SDK would hand out its earlier link to the session. It forgets a closed one
     * only some time after close() has returned.
     */
    private ServiceBusSessionReceiverClient sessionsElsewhere() {
        return closeLater(newConnection().sessionReceiver().queueName("carts").buildClient());
    }

    /** A body's first letter is its session. */
    private void send(String... bodies) {
        ServiceBusSenderClient sender = sender("carts");
        for (String body : bodies) {
            sender.sendMessage(new ServiceBusMessage(body).setSessionId(body.substring(0, 1)));
        }
    }
}
