// Package jetoutbox records calls and events in a database transaction and
// carries them out after the commit: at least once, and only if it commits.
//
// # Tasks
//
// [Register] turns an ordinary function into a [Task], whose Schedule has the
// function's own type:
//
//	outbox, err := jetoutbox.New(ctx, txm, jetoutbox.Config{})
//	welcome := jetoutbox.MustRegister(outbox, "welcome", mail.Welcome)
//	group.Go(func() error { return outbox.Run(ctx) }) // without it, calls only wait
//
//	err = txm.Run(ctx, func(ctx context.Context) error {
//		// ... insert the customer through txm.DB(ctx) ...
//		return welcome.Schedule(ctx, customer.ID)
//	})
//
// A handler gets a new transaction, in its context and in place of the one it
// was scheduled with. What it writes there commits together with its completion,
// and so takes effect exactly once. [Task.With] adds an ordering key, a unique
// key or a delay to a call. A returned error is retried; [Permanent],
// [RetryAfter] and [Snooze] steer that. [Periodic] runs a task by the clock.
//
// # Channels
//
// A [Channel] carries events, in batches, to a [Sink] such as Kafka or a webhook.
//
// # Operating
//
// What cannot succeed becomes a dead letter: see [Outbox.List], [Outbox.Retry]
// and [Outbox.Discard]. [Outbox.Stats] and [Outbox.Health] tell how the queues
// are doing. Any number of processes can work one database.
//
// # Subpackages
//
// Whatever needs another library is a subpackage, so that a program links only
// what it uses: sinks, inbox, poller, telemetry, dashboard, configfile and
// rediswakeup. Packages uow and propagate have middleware and propagators, and
// outboxtest is the test kit.
package jetoutbox
