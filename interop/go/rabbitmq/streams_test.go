package rabbitmq

import (
	"testing"

	"github.com/Azure/go-amqp"
	rmq "github.com/rabbitmq/rabbitmq-amqp-go-client/pkg/rabbitmqamqp"
	"github.com/stretchr/testify/require"
)

func TestStreamIsReadFromEachOffset(t *testing.T) {
	c := start(t)
	c.declare(&rmq.StreamQueueSpecification{Name: "log"})
	c.send(toQueue("log"), "a", "b", "c")
	from := func(offset rmq.IOffsetSpecification) *rmq.Consumer {
		return c.consumer("log", &rmq.StreamConsumerOptions{Offset: offset})
	}
	c.accept(from(&rmq.OffsetFirst{}), "a", "b", "c")
	c.accept(from(&rmq.OffsetLast{}), "c")
	second := c.next(from(&rmq.OffsetValue{Offset: 1}), "b")
	require.Equal(t, int64(1), second.Message().Annotations["x-stream-offset"])
	next := from(&rmq.OffsetNext{})
	c.send(toQueue("log"), "d")
	c.accept(next, "d")
}

func TestStreamFiltersPassOnlyTheirMatches(t *testing.T) {
	c := start(t)
	c.declare(&rmq.StreamQueueSpecification{Name: "log"})
	event := func(body, colour, subject string, size int) *amqp.Message {
		message := text(body)
		if colour != "" {
			message = rmq.NewMessageWithFilter([]byte(body), colour)
		}
		message.Properties = &amqp.MessageProperties{Subject: &subject}
		message.ApplicationProperties = map[string]any{"size": size}
		return message
	}
	// Every filter passes the last event, so one that passes too much is seen to.
	c.publish(toQueue("log"),
		event("a", "red", "order.new", 1), event("b", "blue", "refund", 9),
		event("c", "", "order.paid", 5), event("end", "red", "order.end", 9))

	orders := "&p:order."
	for _, step := range []struct {
		filter rmq.StreamFilterOptions
		want   []string
	}{
		{rmq.StreamFilterOptions{Values: []string{"red", "green"}}, []string{"a", "end"}},
		{rmq.StreamFilterOptions{Values: []string{"red"}, MatchUnfiltered: true}, []string{"a", "c", "end"}},
		{rmq.StreamFilterOptions{Properties: &amqp.MessageProperties{Subject: &orders}}, []string{"a", "c", "end"}},
		{rmq.StreamFilterOptions{ApplicationProperties: map[string]any{"size": 9}}, []string{"b", "end"}},
		{rmq.StreamFilterOptions{SQL: "p.subject LIKE 'order.%' AND size > 1"}, []string{"c", "end"}},
	} {
		options := &rmq.StreamConsumerOptions{Offset: &rmq.OffsetFirst{}, StreamFilterOptions: &step.filter}
		c.accept(c.consumer("log", options), step.want...)
	}

	_, err := c.NewConsumer(c.ctx, "log", &rmq.StreamConsumerOptions{
		Offset: &rmq.OffsetFirst{}, StreamFilterOptions: &rmq.StreamFilterOptions{SQL: "size >"},
	})
	require.ErrorContains(t, err, "amqp:invalid-field")
}
