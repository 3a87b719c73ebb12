package goamqp

import (
	"context"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"amqp10/interop/node"
)

// client is one connection and session, on which any error fails the test.
type client struct {
	t       *testing.T
	ctx     context.Context
	session *amqp.Session
}

func connect(t *testing.T, n *node.Node) *client {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	connection, err := amqp.Dial(ctx, n.URL, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	session, err := connection.NewSession(ctx, nil)
	require.NoError(t, err)
	return &client{t: t, ctx: ctx, session: session}
}

// send sends messages without waiting in between, and requires each to be accepted.
func (c *client) send(address string, messages ...*amqp.Message) {
	c.t.Helper()
	sender, err := c.session.NewSender(c.ctx, address, nil)
	require.NoError(c.t, err)
	receipts := make([]amqp.SendReceipt, len(messages))
	for index, message := range messages {
		receipts[index], err = sender.SendWithReceipt(c.ctx, message, nil)
		require.NoError(c.t, err)
	}
	for _, receipt := range receipts {
		outcome, err := receipt.Wait(c.ctx)
		require.NoError(c.t, err)
		require.IsType(c.t, &amqp.StateAccepted{}, outcome)
	}
	require.NoError(c.t, sender.Close(c.ctx))
}

// receiver attaches a receiver that does not renew its credit.
func (c *client) receiver(address string, credit uint32) *amqp.Receiver {
	c.t.Helper()
	receiver, err := c.session.NewReceiver(c.ctx, address, &amqp.ReceiverOptions{Credit: -1})
	require.NoError(c.t, err)
	require.NoError(c.t, receiver.IssueCredit(credit))
	return receiver
}

func (c *client) receive(receiver *amqp.Receiver) *amqp.Message {
	c.t.Helper()
	message, err := receiver.Receive(c.ctx, nil)
	require.NoError(c.t, err)
	return message
}

// take accepts the next messages of an address.
func (c *client) take(address string, count int) []*amqp.Message {
	c.t.Helper()
	receiver := c.receiver(address, uint32(count))
	messages := make([]*amqp.Message, count)
	for index := range messages {
		messages[index] = c.receive(receiver)
		require.NoError(c.t, receiver.AcceptMessage(c.ctx, messages[index]))
	}
	require.NoError(c.t, receiver.Close(c.ctx))
	return messages
}

// requireEmpty shows that a new message is the first to come out of a queue.
func (c *client) requireEmpty(address string) {
	c.t.Helper()
	c.send(address, &amqp.Message{Value: "marker"})
	require.Equal(c.t, "marker", c.take(address, 1)[0].Value)
}
