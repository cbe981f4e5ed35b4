package outboxtest_test

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/outboxtest"
)

// exampleT stands in for the *testing.T that an example does not get.
type exampleT struct{ cleanups }

func (*exampleT) Helper()                           {}
func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Output() io.Writer                 { return io.Discard }
func (*exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func Example() {
	t := &exampleT{}
	defer t.end()

	kit := outboxtest.New(t)
	remind := jetoutbox.MustRegister(kit.Outbox, "remind", func(_ context.Context, order int64) error {
		fmt.Println("reminder for order", order)
		return nil
	})
	kit.Commit(func(ctx context.Context) error { return remind.With(jetoutbox.Delay(72*time.Hour)).Schedule(ctx, 7) })

	fmt.Println(kit.AssertScheduled(remind, 7).State)
	fmt.Println(kit.RunFor(48*time.Hour).Succeeded, "after two days")
	fmt.Println(kit.RunFor(48*time.Hour).Succeeded, "after four")
	// Output:
	// delayed
	// 0 after two days
	// reminder for order 7
	// 1 after four
}
