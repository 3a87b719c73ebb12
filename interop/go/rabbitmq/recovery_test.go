package rabbitmq

import (
	"testing"

	rmq "github.com/rabbitmq/rabbitmq-amqp-go-client/pkg/rabbitmqamqp"
	"github.com/stretchr/testify/require"
)

func TestClientRecoversAfterACrash(t *testing.T) {
	c := start(t)
	c.exchange(&rmq.TopicExchangeSpecification{Name: "x"})
	c.queues("durable")
	c.declare(&rmq.ClassicQueueSpecification{Name: "private", IsExclusive: true})
	c.declare(&rmq.StreamQueueSpecification{Name: "log"})
	for _, queue := range []string{"durable", "private", "log"} {
		c.bind("x", queue, "eu.*", nil)
	}
	publisher := c.publisher(toExchange("x", "eu.fr"))
	require.IsType(t, &rmq.StateAccepted{}, c.outcome(publisher, text("before")))
	durable := c.consumer("durable", nil)
	c.next(durable, "before")
	log := c.consumer("log", &rmq.StreamConsumerOptions{Offset: &rmq.OffsetFirst{}})
	c.accept(log, "before")

	changes := make(chan *rmq.StateChanged, 16)
	c.NotifyStatusChange(changes)
	c.node.CrashAndRestart()
	for open := false; !open; {
		select {
		case change := <-changes:
			_, open = change.To.(*rmq.StateOpen)
		case <-c.ctx.Done():
			require.Fail(t, "the client did not reconnect")
		}
	}

	// The client declares only the exclusive queue again. The rest is what the node kept.
	require.IsType(t, &rmq.StateAccepted{}, c.outcome(publisher, text("after")))
	c.accept(durable, "before", "after")
	c.accept(log, "after")
	c.requireOnly("private", "after")
}
