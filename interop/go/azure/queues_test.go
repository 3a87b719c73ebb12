package azure

import (
	"fmt"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"
)

var deadLetters = &sb.ReceiverOptions{SubQueue: sb.SubQueueDeadLetter}

func TestMessageArrivesIntactWithWhatTheBrokerAdds(t *testing.T) {
	c := withQueue(t, "")
	sent := &sb.Message{
		Body:                  []byte("grüße"),
		MessageID:             to.Ptr("order-1"),
		CorrelationID:         to.Ptr("cart-7"),
		Subject:               to.Ptr("created"),
		ContentType:           to.Ptr("text/plain"),
		To:                    to.Ptr("billing"),
		ReplyTo:               to.Ptr("replies"),
		TimeToLive:            to.Ptr(10 * time.Minute),
		ApplicationProperties: map[string]any{"region": "eu", "count": int64(3), "price": 2.5, "urgent": true},
	}
	c.send("orders", sent)
	message := c.receive(c.receiver(nil), 1)[0]
	require.Equal(t, sent, message.Message())
	require.EqualValues(t, 1, *message.SequenceNumber)
	require.EqualValues(t, 1, message.DeliveryCount)
	require.Equal(t, *sent.TimeToLive, message.ExpiresAt.Sub(*message.EnqueuedTime))
	require.True(t, message.LockedUntil.After(*message.EnqueuedTime))
}

func TestBatchFilledToTheLimitArrivesWholeAndInOrder(t *testing.T) {
	c := withQueue(t, "")
	sender := c.sender("orders")
	batch, err := sender.NewMessageBatch(c.ctx, nil)
	require.NoError(t, err)
	var sent []string
	for err == nil && len(sent) < 1000 {
		body := fmt.Sprintf("%10000d", len(sent))
		if err = batch.AddMessage(&sb.Message{Body: []byte(body)}, nil); err == nil {
			sent = append(sent, body)
		}
	}
	require.ErrorIs(t, err, sb.ErrMessageTooLarge)
	require.NoError(t, sender.SendMessageBatch(c.ctx, batch, nil))
	receiver := c.receiver(&sb.ReceiverOptions{ReceiveMode: sb.ReceiveModeReceiveAndDelete})
	require.Equal(t, sent, bodies(c.receive(receiver, len(sent))))
	require.Empty(t, c.peek(receiver, 1))
}

func TestCompleteRemovesAndAbandonBringsBackUntilTheLimit(t *testing.T) {
	c := withQueue(t, `"MaxDeliveryCount": 2`)
	c.send("orders", texts("good", "bad")...)
	receiver := c.receiver(nil)
	messages := c.receive(receiver, 2)
	require.NoError(t, receiver.CompleteMessage(c.ctx, messages[0], nil))
	note := map[string]any{"attempt": "first"}
	require.NoError(t, receiver.AbandonMessage(c.ctx, messages[1], &sb.AbandonMessageOptions{PropertiesToModify: note}))
	again := c.receive(receiver, 1)[0]
	require.EqualValues(t, 2, again.DeliveryCount)
	require.Equal(t, note, again.ApplicationProperties)
	require.NoError(t, receiver.AbandonMessage(c.ctx, again, nil))
	dead := c.receive(c.receiver(deadLetters), 1)[0]
	require.Equal(t, "bad", string(dead.Body))
	require.Equal(t, "MaxDeliveryCountExceeded", *dead.DeadLetterReason)
	require.Empty(t, c.peek(receiver, 1))
}

func TestDeadLetterKeepsItsReason(t *testing.T) {
	c := withQueue(t, "")
	c.send("orders", texts("bad")...)
	receiver := c.receiver(nil)
	why := &sb.DeadLetterOptions{Reason: to.Ptr("invalid"), ErrorDescription: to.Ptr("no such item")}
	require.NoError(t, receiver.DeadLetterMessage(c.ctx, c.receive(receiver, 1)[0], why))
	dead := c.receive(c.receiver(deadLetters), 1)[0]
	require.Equal(t, why.Reason, dead.DeadLetterReason)
	require.Equal(t, why.ErrorDescription, dead.DeadLetterErrorDescription)
	require.Empty(t, c.peek(receiver, 1))
}

func TestDeferredMessageIsReachedByItsNumberAlone(t *testing.T) {
	c := withQueue(t, "")
	c.send("orders", texts("later", "now")...)
	receiver := c.receiver(nil)
	later := c.receive(receiver, 1)[0]
	require.NoError(t, receiver.DeferMessage(c.ctx, later, nil))
	require.Equal(t, []string{"now"}, bodies(c.receive(receiver, 1)))
	deferred, err := receiver.ReceiveDeferredMessages(c.ctx, []int64{*later.SequenceNumber}, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"later"}, bodies(deferred))
	require.Equal(t, sb.MessageStateDeferred, deferred[0].State)
	require.NoError(t, receiver.CompleteMessage(c.ctx, deferred[0], nil))
	require.Equal(t, []string{"now"}, bodies(c.peek(receiver, 10)))
}

func TestLockIsRenewedWhileHeldAndNotOnceItHasRunOut(t *testing.T) {
	c := withQueue(t, `"LockDuration": "PT2S"`)
	c.send("orders", texts("slow")...)
	receiver := c.receiver(nil)
	message := c.receive(receiver, 1)[0]
	first := *message.LockedUntil
	for !message.LockedUntil.After(first) { // Two times may fall in one millisecond.
		require.NoError(t, receiver.RenewMessageLock(c.ctx, message, nil))
	}
	require.EqualValues(t, 2, c.receive(c.receiver(nil), 1)[0].DeliveryCount)
	c.requireCode(sb.CodeLockLost, receiver.RenewMessageLock(c.ctx, message, nil))
	c.requireCode(sb.CodeLockLost, receiver.CompleteMessage(c.ctx, message, nil))
}

func TestPeekPagesThroughAQueueAndTakesNothing(t *testing.T) {
	c := withQueue(t, "")
	c.send("orders", texts("a", "b", "c")...)
	receiver := c.receiver(nil)
	require.Equal(t, []string{"a", "b"}, bodies(c.peek(receiver, 2)))
	require.Equal(t, []string{"c"}, bodies(c.peek(receiver, 2)))
	require.Empty(t, c.peek(receiver, 2))
	require.Equal(t, []string{"a", "b", "c"}, bodies(c.receive(receiver, 3)))
}

func TestScheduledMessageComesWhenDueUnlessCancelled(t *testing.T) {
	c := withQueue(t, "")
	sender, receiver := c.sender("orders"), c.receiver(nil)
	numbers, err := sender.ScheduleMessages(c.ctx, texts("kept", "cancelled"), time.Now().Add(time.Hour), nil)
	require.NoError(t, err)
	require.NoError(t, sender.CancelScheduledMessages(c.ctx, numbers[1:], nil))
	due := time.Now().Add(300 * time.Millisecond).Truncate(time.Millisecond)
	_, err = sender.ScheduleMessages(c.ctx, texts("soon"), due, nil)
	require.NoError(t, err)
	soon := c.receive(receiver, 1)[0]
	require.Equal(t, "soon", string(soon.Body))
	require.False(t, soon.EnqueuedTime.Before(due))
	require.NoError(t, receiver.CompleteMessage(c.ctx, soon, nil))
	left := c.peek(receiver, 10)
	require.Equal(t, []string{"kept"}, bodies(left))
	require.Equal(t, sb.MessageStateScheduled, left[0].State)
}

func TestMissingQueueIsNamedAsSuch(t *testing.T) {
	c := withQueue(t, "")
	// The SDK has no code of its own for a refused link.
	require.ErrorContains(t, c.sender("absent").SendMessage(c.ctx, &sb.Message{}, nil), "amqp:not-found")
}
