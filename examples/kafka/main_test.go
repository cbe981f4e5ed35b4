package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyCommittedEventsReachKafkaInOrder(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	assert.Equal(t, `not cancelled: it is already paid
Kafka offset 0, key order-7: {"id":"order-7","status":"placed"}
Kafka offset 1, key order-7: {"id":"order-7","status":"paid"}
Kafka offset 2, key order-7: {"id":"order-7","status":"shipped"}
`, out.String())
}
