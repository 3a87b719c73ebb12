// Package goamqp holds round trips with the go-amqp client.
package goamqp

import (
	"bytes"
	"crypto/rand"
	"math"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"amqp10/interop/node"
)

func pointer[T any](value T) *T { return &value }

func TestAcceptedMessagesSurviveACrashInOrder(t *testing.T) {
	n := node.Start(t)
	sent := make([]*amqp.Message, 3000)
	for number := range sent {
		sent[number] = &amqp.Message{Value: int64(number)}
	}
	connect(t, n).send("orders", sent...)
	n.CrashAndRestart()
	c := connect(t, n)
	for number, message := range c.take("orders", len(sent)) {
		require.Equal(t, int64(number), message.Value)
	}
	c.requireEmpty("orders")
}

func TestPropertiesAreIntact(t *testing.T) {
	c := connect(t, node.Start(t))
	sent := &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: true, Priority: 7},
		Annotations: amqp.Annotations{"x-origin": "test"},
		Properties: &amqp.MessageProperties{
			MessageID:       amqp.UUID{1, 2, 3},
			To:              pointer("orders"),
			Subject:         pointer("created"),
			ReplyTo:         pointer("replies"),
			CorrelationID:   uint64(42),
			ContentType:     pointer("text/plain"),
			ContentEncoding: pointer("identity"),
			CreationTime:    pointer(time.UnixMilli(1_700_000_000_123)),
			GroupID:         pointer("customer-7"),
			GroupSequence:   pointer(uint32(3)),
		},
		ApplicationProperties: map[string]any{
			"string": "grüße", "byte": int8(-8), "ulong": uint64(math.MaxUint64), "double": 2.5, "boolean": true,
		},
		Value:  "body",
		Footer: amqp.Annotations{"x-checksum": uint32(9)},
	}
	c.send("orders", sent)
	got := c.take("orders", 1)[0]
	require.True(t, got.Header.Durable)
	require.Equal(t, uint8(7), got.Header.Priority)
	require.Equal(t, "test", got.Annotations["x-origin"])
	require.Equal(t, sent.Properties, got.Properties)
	require.Equal(t, sent.ApplicationProperties, got.ApplicationProperties)
	require.Equal(t, sent.Footer, got.Footer)
}

func TestBodiesKeepTheirTypes(t *testing.T) {
	c := connect(t, node.Start(t))
	sent := []*amqp.Message{
		{Data: [][]byte{{0, 1, 255}, {2}}},
		{Sequence: [][]any{{int32(1), "two"}, {true}}},
		{Value: "grüße"},
		{Value: int64(math.MinInt64)},
		{Value: uint8(200)},
		{Value: float32(2.5)},
		{Value: amqp.UUID{1, 2, 3}},
		{Value: []byte{0, 1, 255}},
		{Value: []int32{1, 70_000}},
		{Value: []any{true, nil}},
		{Value: map[string]any{"key": uint32(1)}},
	}
	c.send("orders", sent...)
	for index, got := range c.take("orders", len(sent)) {
		require.Equal(t, sent[index].Data, got.Data)
		require.Equal(t, sent[index].Sequence, got.Sequence)
		require.Equal(t, sent[index].Value, got.Value)
	}
}

func TestMessageOfManyFramesIsIntact(t *testing.T) {
	c := connect(t, node.Start(t))
	body := make([]byte, 4<<20)
	rand.Read(body)
	c.send("orders", amqp.NewMessage(body))
	require.True(t, bytes.Equal(body, c.take("orders", 1)[0].GetData()))
}

func TestEachOutcomeHasItsEffect(t *testing.T) {
	c := connect(t, node.Start(t))
	durable := &amqp.MessageHeader{Durable: true, Priority: 4}
	c.send("orders", &amqp.Message{Header: durable, Value: "retried"})
	receiver := c.receiver("orders", 10)
	expect := func(body string, failures uint32) *amqp.Message {
		t.Helper()
		message := c.receive(receiver)
		require.Equal(t, body, message.Value)
		require.Equal(t, failures, message.Header.DeliveryCount)
		return message
	}

	require.NoError(t, receiver.ReleaseMessage(c.ctx, expect("retried", 0)))
	failed := &amqp.ModifyMessageOptions{DeliveryFailed: true}
	require.NoError(t, receiver.ModifyMessage(c.ctx, expect("retried", 0), failed))
	require.NoError(t, receiver.AcceptMessage(c.ctx, expect("retried", 1)))
	c.send("orders", &amqp.Message{Header: durable, Value: "refused"})
	require.NoError(t, receiver.RejectMessage(c.ctx, expect("refused", 0), nil))
	require.NoError(t, receiver.Close(c.ctx))

	require.Equal(t, "refused", c.take("orders/$DeadLetterQueue", 1)[0].Value)
	c.requireEmpty("orders")
}

// go-amqp's drain carries a link-credit of 0, and still waits for a flow with drain set.
func TestDrainIsAnsweredAndEndsTheCredit(t *testing.T) {
	c := connect(t, node.Start(t))
	c.send("orders", &amqp.Message{Value: "before"})
	receiver := c.receiver("orders", 10)
	require.Equal(t, "before", c.receive(receiver).Value)
	require.NoError(t, receiver.DrainCredit(c.ctx, nil))

	c.send("orders", &amqp.Message{Value: "for another receiver"}, &amqp.Message{Value: "after"})
	require.Equal(t, "for another receiver", c.take("orders", 1)[0].Value)
	require.Nil(t, receiver.Prefetched())
	require.NoError(t, receiver.IssueCredit(1))
	require.Equal(t, "after", c.receive(receiver).Value)
}

func TestReplyReachesADynamicQueueThroughTheAnonymousRelay(t *testing.T) {
	n := node.Start(t)
	requester, responder := connect(t, n), connect(t, n)
	replies, err := requester.session.NewReceiver(requester.ctx, "", &amqp.ReceiverOptions{DynamicAddress: true})
	require.NoError(t, err)
	replyTo := &amqp.MessageProperties{ReplyTo: pointer(replies.Address())}
	requester.send("requests", &amqp.Message{Properties: replyTo, Value: "ping"})

	request := responder.take("requests", 1)[0]
	to := &amqp.MessageProperties{To: request.Properties.ReplyTo}
	responder.send("", &amqp.Message{Properties: to, Value: "pong"})

	require.Equal(t, "pong", requester.receive(replies).Value)
}
