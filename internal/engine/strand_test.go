package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFreshLeaseDoesNotStartBehindAnExpiredOne(t *testing.T) {
	now, s := time.Now(), &strand{}
	l := &lane{queue: &queue{Queue: &Queue{Lease: time.Minute}}}
	leased := func(left time.Duration) *item { return &item{lane: l, strand: s, deadline: now.Add(left)} }
	first, second, next := leased(time.Minute), leased(time.Second), leased(time.Minute)

	s.succeeded(first)
	assert.True(t, next.mayStart(now))
	s.succeeded(second)
	assert.False(t, next.mayStart(now), "another process may be about to replay the key")
	second.deadline = now.Add(time.Minute)
	assert.True(t, next.mayStart(now), "renewed")
	s.broken = true
	assert.False(t, next.mayStart(now))
}
