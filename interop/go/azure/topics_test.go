package azure

import (
	"testing"

	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"
)

// This SDK changes rules through the admin API alone, so they come from the file.
func TestEachSubscriptionGetsWhatItsRuleMatches(t *testing.T) {
	c := connect(t, `"Topics": [{"Name": "events", "Subscriptions": [
		{"Name": "all"},
		{"Name": "sql", "Rules": [{"Name": "large", "Properties":
			{"FilterType": "Sql", "SqlFilter": {"SqlExpression": "region = 'eu' AND total > 100"}}}]},
		{"Name": "correlation", "Rules": [{"Name": "paid", "Properties":
			{"FilterType": "Correlation", "CorrelationFilter": {"Label": "paid"}}}]}]}]`)
	event := func(body, subject, region string, total int) *sb.Message {
		properties := map[string]any{"region": region, "total": total}
		return &sb.Message{Body: []byte(body), Subject: &subject, ApplicationProperties: properties}
	}
	c.send("events", event("small", "created", "eu", 5), event("large", "paid", "eu", 500), event("abroad", "paid", "us", 500))
	for subscription, expected := range map[string][]string{
		"all":         {"small", "large", "abroad"},
		"sql":         {"large"},
		"correlation": {"large", "abroad"},
	} {
		receiver, err := c.NewReceiverForSubscription("events", subscription, nil)
		require.NoError(t, err)
		require.Equal(t, expected, bodies(c.peek(receiver, 10)), subscription)
		require.Equal(t, expected, bodies(c.receive(receiver, len(expected))), subscription)
	}
}
