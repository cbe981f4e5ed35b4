package envelope_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/envelope"
	"github.com/jetoutbox/outbox/jetoutbox/sinks/internal/sinktest"
)

func cloudEvents() envelope.Format {
	return envelope.Format{
		WithPartitionKey: true, ContentType: "application/json", Source: "/shop", Check: envelope.CheckLine,
		Attribute: func(name, value string) envelope.Header { return envelope.Header{Name: "ce_" + name, Value: value} },
	}
}

func TestHeadersHoldMetadataThenTheRecordsOwn(t *testing.T) {
	t.Parallel()
	headers, err := cloudEvents().Headers(jetoutbox.Record{
		ID: "1", Type: "paid", PartitionKey: "k", CreatedAt: time.Unix(60, 0).In(time.FixedZone("", 3600)),
		Headers: map[string]string{"ce_tenant": "t", "Content-Type": "text/csv"},
	})
	require.NoError(t, err)
	assert.Equal(t, []envelope.Header{
		{"outbox-id", "1"}, {"outbox-type", "paid"}, {"outbox-partition-key", "k"},
		{"ce_specversion", "1.0"}, {"ce_id", "1"}, {"ce_source", "/shop"}, {"ce_type", "paid"},
		{"ce_time", "1970-01-01T00:01:00Z"}, {"content-type", "text/csv"}, {"ce_tenant", "t"},
	}, headers)
}

func TestBadHeadersArePermanentAndNotQuoted(t *testing.T) {
	t.Parallel()
	for want, r := range map[string]jetoutbox.Record{
		"needs a Type":                {},
		"empty or not UTF-8":          {Type: "t", Headers: map[string]string{"\xff": "hunter2"}},
		`"CE_id" is set by the sink`:  {ID: "1", Type: "t", Headers: map[string]string{"CE_id": "hunter2"}},
		`"outbox-aggregate-id" is se`: {Type: "t", Headers: map[string]string{"outbox-aggregate-id": "hunter2"}},
		"in its name":                 {Type: "t", Headers: map[string]string{"a: b": "hunter2"}},
		"in its value":                {Type: "t", PartitionKey: "hunter2\r\nb: c"},
	} {
		_, err := cloudEvents().Headers(r)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Equal(t, "dead", sinktest.Verdict(err))
	}
}

func TestValidateNamesTheSetting(t *testing.T) {
	t.Parallel()
	assert.NoError(t, cloudEvents().Validate())
	assert.ErrorContains(t, envelope.Format{Source: "a\nb"}.Validate(), "CloudEventsSource")
	assert.ErrorContains(t, envelope.Format{ContentType: "a\nb", Check: envelope.CheckLine}.Validate(), "ContentType")
}
