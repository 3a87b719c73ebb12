package rabbitmq

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	rmq "github.com/rabbitmq/rabbitmq-amqp-go-client/pkg/rabbitmqamqp"
	"github.com/stretchr/testify/require"

	"amqp10/interop/node"
)

const patience = 20 * time.Second

// client is a node of its own and one connection to it, on which any error fails the test.
type client struct {
	*rmq.AmqpConnection
	t    *testing.T
	ctx  context.Context
	node *node.Node
}

func init() {
	rmq.SetSlogHandler(slog.DiscardHandler)
}

func start(t *testing.T) *client {
	t.Parallel()
	return connect(t, node.Start(t))
}

func connect(t *testing.T, n *node.Node) *client {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	// The client refuses an interval of a second or less.
	recovery := &rmq.RecoveryConfiguration{
		ActiveRecovery: true, BackOffReconnectInterval: 1001 * time.Millisecond, MaxReconnectAttempts: 4,
	}
	connection, err := rmq.Dial(ctx, n.URL, &rmq.AmqpConnOptions{RecoveryConfiguration: recovery})
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close(ctx) })
	return &client{AmqpConnection: connection, t: t, ctx: ctx, node: n}
}

func (c *client) declare(queue rmq.IQueueSpecification) *rmq.AmqpQueueInfo {
	c.t.Helper()
	info, err := c.Management().DeclareQueue(c.ctx, queue)
	require.NoError(c.t, err)
	return info
}

func (c *client) queues(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.declare(&rmq.QuorumQueueSpecification{Name: name})
	}
}

func (c *client) exchange(exchange rmq.IExchangeSpecification) {
	c.t.Helper()
	_, err := c.Management().DeclareExchange(c.ctx, exchange)
	require.NoError(c.t, err)
}

// bind returns the path that Unbind takes.
func (c *client) bind(exchange, queue, key string, arguments map[string]any) string {
	c.t.Helper()
	path, err := c.Management().Bind(c.ctx, &rmq.ExchangeToQueueBindingSpecification{
		SourceExchange: exchange, DestinationQueue: queue, BindingKey: key, Arguments: arguments,
	})
	require.NoError(c.t, err)
	return path
}

func (c *client) info(queue string) *rmq.AmqpQueueInfo {
	c.t.Helper()
	info, err := c.Management().QueueInfo(c.ctx, queue)
	require.NoError(c.t, err)
	return info
}

func (c *client) publisher(target rmq.ITargetAddress) *rmq.Publisher {
	c.t.Helper()
	publisher, err := c.NewPublisher(c.ctx, target, nil)
	require.NoError(c.t, err)
	return publisher
}

func (c *client) outcome(publisher *rmq.Publisher, message *amqp.Message) rmq.DeliveryState {
	c.t.Helper()
	result, err := publisher.Publish(c.ctx, message)
	require.NoError(c.t, err)
	return result.Outcome
}

// publish requires each message to be accepted.
func (c *client) publish(target rmq.ITargetAddress, messages ...*amqp.Message) {
	c.t.Helper()
	publisher := c.publisher(target)
	for _, message := range messages {
		require.IsType(c.t, &rmq.StateAccepted{}, c.outcome(publisher, message))
	}
	require.NoError(c.t, publisher.Close(c.ctx))
}

func (c *client) send(target rmq.ITargetAddress, bodies ...string) {
	c.t.Helper()
	var messages []*amqp.Message
	for _, body := range bodies {
		messages = append(messages, text(body))
	}
	c.publish(target, messages...)
}

func (c *client) consumer(queue string, options rmq.IConsumerOptions) *rmq.Consumer {
	c.t.Helper()
	consumer, err := c.NewConsumer(c.ctx, queue, options)
	require.NoError(c.t, err)
	return consumer
}

// next requires the consumer's next delivery to have this body, and leaves it unsettled.
func (c *client) next(consumer *rmq.Consumer, body string) rmq.IDeliveryContext {
	c.t.Helper()
	delivery, err := consumer.Receive(c.ctx)
	require.NoError(c.t, err)
	require.Equal(c.t, body, string(delivery.Message().GetData()))
	return delivery
}

func (c *client) accept(consumer *rmq.Consumer, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		require.NoError(c.t, c.next(consumer, body).Accept(c.ctx))
	}
}

// requireOnly takes these bodies from a queue, and shows with a marker that nothing follows them.
func (c *client) requireOnly(queue string, bodies ...string) {
	c.t.Helper()
	c.send(toQueue(queue), "marker")
	consumer := c.consumer(queue, nil)
	c.accept(consumer, append(bodies, "marker")...)
	require.NoError(c.t, consumer.Close(c.ctx))
}

func (c *client) awaitDeletion(queue string) {
	c.t.Helper()
	require.Eventually(c.t, func() bool {
		_, err := c.Management().QueueInfo(c.ctx, queue)
		return err == rmq.ErrDoesNotExist
	}, patience, 10*time.Millisecond)
}

func text(body string) *amqp.Message {
	return rmq.NewMessage([]byte(body))
}

func withProperties(body string, properties map[string]any) *amqp.Message {
	message := text(body)
	message.ApplicationProperties = properties
	return message
}

func toQueue(queue string) rmq.ITargetAddress {
	return &rmq.QueueAddress{Queue: queue}
}

func toExchange(exchange, key string) rmq.ITargetAddress {
	return &rmq.ExchangeAddress{Exchange: exchange, Key: key}
}
