package amqp10.azure;


import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import com.azure.messaging.servicebus.ServiceBusTransactionContext;
import com.azure.messaging.servicebus.models.CompleteOptions;
import java.time.OffsetDateTime;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Transactions with azure-messaging-servicebus. */
class TransactionTest extends AzureCheck {
    @Test
    void aCommitAppliesSendsSchedulesAndSettlementsAtOnce() {
        ServiceBusSenderClient sender = sender("orders");
        ServiceBusReceiverClient receiver = receiver("orders");
        sender.sendMessages(texts("old"));
        ServiceBusReceivedMessage old = next(receiver);
        ServiceBusTransactionContext transaction = sender.createTransaction();
        receiver.complete(old, within(transaction));
        sender.sendMessages(texts("a", "b"), transaction);
        sender.scheduleMessage(new ServiceBusMessage("later"), OffsetDateTime.now().plusHours(1), transaction);
        assertHolds(receiver, "old");
        sender.commitTransaction(transaction);
        assertHolds(receiver, "a", "b", "later");
    }

    @Test
    void aRollbackChangesNothingAndKeepsTheLock() {
        ServiceBusSenderClient sender = sender("orders");
        ServiceBusReceiverClient receiver = receiver("orders");
        sender.sendMessages(texts("old"));
        ServiceBusReceivedMessage old = next(receiver);
        ServiceBusTransactionContext transaction = receiver.createTransaction();
        receiver.complete(old, within(transaction));
        sender.sendMessage(new ServiceBusMessage("new"), transaction);
        sender.scheduleMessage(new ServiceBusMessage("later"), OffsetDateTime.now().plusHours(1), transaction);
        receiver.rollbackTransaction(transaction);
        assertHolds(receiver, "old");
        assertRenews(old.getLockedUntil(), () -> receiver.renewMessageLock(old));
    }

    @Test
    void aDeferredMessageIsCompletedAtTheCommit() {
        sender("orders").sendMessages(texts("later"));
        ServiceBusReceiverClient receiver = receiver("orders");
        ServiceBusReceivedMessage later = next(receiver);
        receiver.defer(later);
        ServiceBusTransactionContext transaction = receiver.createTransaction();
        receiver.complete(receiver.receiveDeferredMessage(later.getSequenceNumber()), within(transaction));
        assertHolds(receiver, "later");
        receiver.commitTransaction(transaction);
        assertHolds(receiver);
    }

    @ParameterizedTest
    @CsvSource({"true", "false"})
    void aTransactionSpansEntities(boolean commits) {
        builder.enableCrossEntityTransactions();
        ServiceBusSenderClient orders = sender("orders");
        orders.sendMessages(texts("order"));
        ServiceBusReceiverClient receiver = receiver("orders");
        ServiceBusReceivedMessage order = next(receiver);
        ServiceBusTransactionContext transaction = orders.createTransaction();
        receiver.complete(order, within(transaction));
        sender("invoices").sendMessage(new ServiceBusMessage("invoice"), transaction);
        ServiceBusReceiverClient invoices = receiver("invoices");
        assertHolds(invoices);
        if (commits) {
            orders.commitTransaction(transaction);
            assertHolds(receiver);
            assertHolds(invoices, "invoice");
        } else {
            orders.rollbackTransaction(transaction);
            assertHolds(receiver, "order");
            assertHolds(invoices);
        }
    }

    private static CompleteOptions within(ServiceBusTransactionContext transaction) {
        return new CompleteOptions().setTransactionContext(transaction);
    }
}
