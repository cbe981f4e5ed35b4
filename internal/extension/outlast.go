package extension

import (
	"context"
	"time"
)

// Outlast returns a context that ends grace after ctx does, so that a stop does
// not leave a commit's outcome unknown.
func Outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-lasting.Done():
		case <-time.After(grace):
			cancel()
		}
	})
	return lasting, func() {
		stop()
		cancel()
	}
}
