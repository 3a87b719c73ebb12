package azure

import (
	"testing"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sessions = `"RequiresSession": true`

func inSession(id, body string) *sb.Message {
	return &sb.Message{SessionID: &id, Body: []byte(body)}
}

func (c *client) accept(id string) *sb.SessionReceiver {
	c.t.Helper()
	session, err := c.AcceptSessionForQueue(c.ctx, "orders", id, nil)
	require.NoError(c.t, err)
	return session
}

func TestNamedSessionHasOneHolderWhoGetsItsMessagesInOrder(t *testing.T) {
	c := withQueue(t, sessions)
	c.send("orders", inSession("a", "a1"), inSession("b", "b1"), inSession("a", "a2"))
	session := c.accept("a")
	_, err := c.AcceptSessionForQueue(c.ctx, "orders", "a", nil)
	require.ErrorContains(t, err, "com.microsoft:session-cannot-be-locked")
	require.Equal(t, []string{"a1", "a2"}, bodies(c.peek(session, 10)))
	messages := c.receive(session, 2)
	require.Equal(t, []string{"a1", "a2"}, bodies(messages))
	for first := session.LockedUntil(); !session.LockedUntil().After(first); {
		require.NoError(t, session.RenewSessionLock(c.ctx, nil))
	}
	require.NoError(t, session.CompleteMessage(c.ctx, messages[0], nil))
	require.NoError(t, session.Close(c.ctx))
	require.Equal(t, []string{"a2"}, bodies(c.receive(c.accept("a"), 1)))
}

func TestNextAvailableSessionIsOneThatNobodyHoldsAndIsWaitedFor(t *testing.T) {
	c := withQueue(t, sessions)
	c.send("orders", inSession("a", "a1"))
	first, err := c.AcceptNextSessionForQueue(c.ctx, "orders", nil)
	require.NoError(t, err)
	require.Equal(t, "a", first.SessionID())

	sender, sent := c.sender("orders"), make(chan error)
	go func() { sent <- sender.SendMessage(c.ctx, inSession("b", "b1"), nil) }()
	second, err := c.AcceptNextSessionForQueue(c.ctx, "orders", nil)
	assert.NoError(t, <-sent)
	require.NoError(t, err)
	require.Equal(t, "b", second.SessionID())
	require.Equal(t, []string{"b1"}, bodies(c.receive(second, 1)))
}

func TestDeferredMessageIsReachedFromItsOwnSessionAlone(t *testing.T) {
	c := withQueue(t, sessions)
	c.send("orders", inSession("a", "a1"))
	session := c.accept("a")
	message := c.receive(session, 1)[0]
	require.NoError(t, session.DeferMessage(c.ctx, message, nil))
	numbers := []int64{*message.SequenceNumber}
	_, err := c.accept("b").ReceiveDeferredMessages(c.ctx, numbers, nil)
	c.requireCode(sb.CodeNotFound, err)
	deferred, err := session.ReceiveDeferredMessages(c.ctx, numbers, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"a1"}, bodies(deferred))
	require.NoError(t, session.CompleteMessage(c.ctx, deferred[0], nil))
	require.Empty(t, c.peek(session, 1))
}

func TestSessionStateOutlastsItsHolder(t *testing.T) {
	c := withQueue(t, sessions)
	state := func(session *sb.SessionReceiver) []byte {
		state, err := session.GetSessionState(c.ctx, nil)
		require.NoError(t, err)
		return state
	}
	first := c.accept("a")
	require.Nil(t, state(first))
	require.NoError(t, first.SetSessionState(c.ctx, []byte("step 2"), nil))
	require.NoError(t, first.Close(c.ctx))
	second := c.accept("a")
	require.Equal(t, []byte("step 2"), state(second))
	require.NoError(t, second.SetSessionState(c.ctx, nil, nil))
	require.Nil(t, state(second))
}
