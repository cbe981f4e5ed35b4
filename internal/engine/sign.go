package engine

import (
	"context"
	"sync"
	"time"
)

const (
	signedFor = time.Hour
	signEvery = signedFor / 6
	signLimit = 5 * time.Second
)

type signer struct {
	mu   sync.Mutex
	next time.Time
}

// sign keeps this process's name where operators can look it up. No work depends
// on that, and an outage is reported by what follows, so a failure only brings
// the next try forward.
func (r *runner) sign(ctx context.Context) {
	s := &r.signer
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.next) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, signLimit)
	defer cancel()
	wait := signEvery
	if r.Store.Sign(ctx, signedFor) != nil {
		wait = 6 * signLimit
	}
	s.next = time.Now().Add(wait)
}
