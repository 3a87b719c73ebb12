package rabbitmq

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	rmq "github.com/rabbitmq/rabbitmq-amqp-go-client/pkg/rabbitmqamqp"
	"github.com/stretchr/testify/require"
)

func TestPublisherLearnsEachOutcome(t *testing.T) {
	c := start(t)
	c.declare(&rmq.ClassicQueueSpecification{
		Name: "small", MaxLength: 1, OverflowStrategy: &rmq.RejectPublishOverflowStrategy{},
	})
	relay := c.publisher(nil)
	for _, step := range []struct {
		target rmq.ITargetAddress
		want   rmq.DeliveryState
	}{
		{toQueue("small"), &rmq.StateAccepted{}},
		{toQueue("small"), &rmq.StateRejected{}},
		{toQueue("absent"), &rmq.StateReleased{}},
		{toExchange("amq.direct", "unbound"), &rmq.StateReleased{}},
		{toExchange("absent", "key"), &rmq.StateRejected{}},
	} {
		message, err := rmq.NewMessageWithAddress([]byte("a"), step.target)
		require.NoError(t, err)
		require.IsType(t, step.want, c.outcome(relay, message), *message.Properties.To)
	}
	require.EqualValues(t, 1, c.info("small").MessageCount())
	_, err := c.NewPublisher(c.ctx, toExchange("absent", ""), nil)
	require.ErrorContains(t, err, "amqp:not-found")
}

func TestRequeuedMessageComesBackUntilAccepted(t *testing.T) {
	c := start(t)
	c.queues("work")
	c.send(toQueue("work"), "a")
	consumer := c.consumer("work", nil)
	require.NoError(t, c.next(consumer, "a").Requeue(c.ctx))
	again := c.next(consumer, "a")
	require.False(t, again.Message().Header.FirstAcquirer)
	require.Zero(t, again.Message().Header.DeliveryCount)
	require.NoError(t, again.RequeueWithAnnotations(c.ctx, amqp.Annotations{"x-opt-why": "busy"}))
	annotated := c.next(consumer, "a")
	require.Equal(t, "busy", annotated.Message().Annotations["x-opt-why"])
	require.NoError(t, annotated.Accept(c.ctx))
	require.NoError(t, consumer.Close(c.ctx))
	c.requireOnly("work")
}

func TestPreSettledConsumerRemovesWhatItGets(t *testing.T) {
	c := start(t)
	c.queues("work")
	c.send(toQueue("work"), "a")
	consumer := c.consumer("work", &rmq.ConsumerOptions{SettleStrategy: rmq.PreSettled})
	c.next(consumer, "a")
	require.NoError(t, consumer.Close(c.ctx))
	c.requireOnly("work")
}

func TestDeadLettersSayWhy(t *testing.T) {
	c := start(t)
	c.queues("dead")
	c.bind("amq.fanout", "dead", "", nil)
	dead := c.consumer("dead", nil)
	requireDeath := func(body, queue, reason string) amqp.Annotations {
		t.Helper()
		annotations := c.next(dead, body).Message().Annotations
		require.Equal(t, queue, annotations["x-first-death-queue"])
		require.Equal(t, reason, annotations["x-first-death-reason"])
		require.Len(t, annotations["x-opt-deaths"], 1)
		return annotations
	}

	c.declare(&rmq.QuorumQueueSpecification{Name: "work", DeadLetterExchange: "amq.fanout"})
	c.send(toQueue("work"), "plain", "annotated")
	work := c.consumer("work", nil)
	require.NoError(t, c.next(work, "plain").Discard(c.ctx, nil))
	requireDeath("plain", "work", "rejected")
	require.NoError(t, c.next(work, "annotated").DiscardWithAnnotations(c.ctx, amqp.Annotations{"x-opt-why": "bad"}))
	require.Equal(t, "bad", requireDeath("annotated", "work", "rejected")["x-opt-why"])

	c.declare(&rmq.QuorumQueueSpecification{Name: "brief", DeadLetterExchange: "amq.fanout", MessageTTL: 1})
	c.send(toQueue("brief"), "stale")
	requireDeath("stale", "brief", "expired")

	c.declare(&rmq.ClassicQueueSpecification{Name: "short", DeadLetterExchange: "amq.fanout", MaxLength: 1})
	c.send(toQueue("short"), "oldest", "newest")
	requireDeath("oldest", "short", "maxlen")
}

// echo starts a responder on the queue "requests". It calls received before each reply.
func (c *client) echo(received func()) rmq.Responder {
	c.queues("requests")
	responder, err := c.NewResponder(c.ctx, rmq.ResponderOptions{
		RequestQueue: "requests",
		Handler: func(_ context.Context, request *amqp.Message) (*amqp.Message, error) {
			received()
			return text("re: " + string(request.GetData())), nil
		},
	})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = responder.Close(c.ctx) })
	return responder
}

func (c *client) requester(strategy rmq.ConsumerSettleStrategy) rmq.Requester {
	requester, err := c.NewRequester(c.ctx, &rmq.RequesterOptions{RequestQueueName: "requests", SettleStrategy: strategy})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = requester.Close(c.ctx) })
	return requester
}

// ask sends a request, and returns a function that waits for its echo.
func (c *client) ask(requester rmq.Requester, body string) func() {
	replies, err := requester.Publish(c.ctx, text(body))
	require.NoError(c.t, err)
	return func() {
		c.t.Helper()
		select {
		case reply := <-replies:
			require.NotNil(c.t, reply)
			require.Equal(c.t, "re: "+body, string(reply.GetData()))
		case <-time.After(patience):
			require.Fail(c.t, "no reply to "+body)
		}
	}
}

func TestDirectReplyToLastsAsLongAsTheRequester(t *testing.T) {
	c := start(t)
	c.echo(func() {})
	caller := connect(t, c.node)
	requester := caller.requester(rmq.DirectReplyTo)
	caller.ask(requester, "a")()
	caller.ask(requester, "b")()

	queue, err := requester.GetReplyQueue()
	require.NoError(t, err)
	require.Contains(t, queue, "amq.rabbitmq.reply-to.")
	require.Equal(t, queue, c.info(queue).Name())
	require.NoError(t, requester.Close(c.ctx))
	c.awaitDeletion(queue)
}

// A responder is the only consumer that this client lets an application pause. It grants credit after
// each reply even when paused, so its handler is held meanwhile.
func TestPausedResponderLeavesRequestsQueued(t *testing.T) {
	c := start(t)
	held, release := context.WithCancel(c.ctx)
	defer release()
	var busy atomic.Bool
	responder := c.echo(func() {
		busy.Store(true)
		<-held.Done()
	})
	requester := c.requester(rmq.ExplicitSettle)
	awaitFirst := c.ask(requester, "before")
	require.Eventually(t, busy.Load, patience, time.Millisecond)

	responder.Pause()
	awaitSecond := c.ask(requester, "during")
	require.EqualValues(t, 1, c.info("requests").MessageCount())
	require.NoError(t, responder.Unpause())
	require.Eventually(t, func() bool { return c.info("requests").MessageCount() == 0 }, patience, 10*time.Millisecond)
	release()
	awaitFirst()
	awaitSecond()
}
