package azure

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"

	"amqp10/interop/node"
)

// client is the Azure Service Bus SDK on a node of its own. Any error in its methods fails the test.
type client struct {
	*sb.Client
	t   *testing.T
	ctx context.Context
}

// source is what plain and session receivers have in common.
type source interface {
	ReceiveMessages(context.Context, int, *sb.ReceiveMessagesOptions) ([]*sb.ReceivedMessage, error)
	PeekMessages(context.Context, int, *sb.PeekMessagesOptions) ([]*sb.ReceivedMessage, error)
}

// connect takes the `Queues` or `Topics` member of the emulator's Config.json.
func connect(t *testing.T, entities string) *client {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "Config.json")
	config := `{"UserConfig": {"Namespaces": [{"Name": "test", ` + entities + `}]}}`
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
	endpoint := strings.Replace(node.Start(t, "--azure-config", file).URL, "amqp://", "sb://", 1)

	// A retry would hide a fault.
	options := &sb.ClientOptions{RetryOptions: sb.RetryOptions{MaxRetries: -1}}
	sdk, err := sb.NewClientFromConnectionString(
		"Endpoint="+endpoint+";SharedAccessKeyName=test;SharedAccessKey=test;UseDevelopmentEmulator=true", options)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	t.Cleanup(func() {
		defer cancel()
		require.NoError(t, sdk.Close(ctx))
	})
	return &client{Client: sdk, t: t, ctx: ctx}
}

// withQueue connects to a node whose one queue, "orders", has these properties.
func withQueue(t *testing.T, properties string) *client {
	return connect(t, `"Queues": [{"Name": "orders", "Properties": {`+properties+`}}]`)
}

func (c *client) sender(entity string) *sb.Sender {
	c.t.Helper()
	sender, err := c.NewSender(entity, nil)
	require.NoError(c.t, err)
	return sender
}

func (c *client) send(entity string, messages ...*sb.Message) {
	c.t.Helper()
	sender := c.sender(entity)
	for _, message := range messages {
		require.NoError(c.t, sender.SendMessage(c.ctx, message, nil))
	}
	require.NoError(c.t, sender.Close(c.ctx))
}

func (c *client) receiver(options *sb.ReceiverOptions) *sb.Receiver {
	c.t.Helper()
	receiver, err := c.NewReceiverForQueue("orders", options)
	require.NoError(c.t, err)
	return receiver
}

func (c *client) receive(from source, count int) []*sb.ReceivedMessage {
	c.t.Helper()
	var messages []*sb.ReceivedMessage
	for len(messages) < count {
		more, err := from.ReceiveMessages(c.ctx, count-len(messages), nil)
		require.NoError(c.t, err)
		messages = append(messages, more...)
	}
	return messages
}

func (c *client) peek(from source, count int) []*sb.ReceivedMessage {
	c.t.Helper()
	messages, err := from.PeekMessages(c.ctx, count, nil)
	require.NoError(c.t, err)
	return messages
}

func (c *client) requireCode(code sb.Code, err error) {
	c.t.Helper()
	var failure *sb.Error
	require.ErrorAs(c.t, err, &failure)
	require.Equal(c.t, code, failure.Code)
}

func texts(bodies ...string) []*sb.Message {
	var messages []*sb.Message
	for _, body := range bodies {
		messages = append(messages, &sb.Message{Body: []byte(body)})
	}
	return messages
}

func bodies(messages []*sb.ReceivedMessage) []string {
	var bodies []string
	for _, message := range messages {
		bodies = append(bodies, string(message.Body))
	}
	return bodies
}
