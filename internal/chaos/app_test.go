package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/rediswakeup"
	"github.com/jetoutbox/outbox/txctx"
)

const (
	lease           = time.Second
	uniqueRetention = 10 * time.Second
	sampleEvery     = 250 * time.Millisecond
	// marker is in every task's payload and nowhere else, so a proxy can spot an outbox INSERT.
	marker = "with-the-commit"
)

// The harness steers its processes by making files of these names.
const (
	switchHold     = "hold"      // producers wait
	switchDone     = "done"      // producers end
	switchSinkDown = "sink-down" // sinks fail half way through each batch
)

// role is what one process of the application is told.
type role struct {
	Process                int64
	Seed                   uint64
	Dir, Target, DSN       string
	RedisURL, RedisPrefix  string
	Produce, Work, Sampled bool
	// Pace is the least time between one writer's transactions.
	Pace time.Duration
}

type handler = func(ctx context.Context, id int64, marker string) error

// app is one process of the application under test.
type app struct {
	role
	journal  journal
	txm      *txctx.Manager
	outbox   *jetoutbox.Outbox
	tasks    map[kind]*jetoutbox.Task[handler]
	followUp *jetoutbox.Task[handler]
	channels map[kind]*jetoutbox.Channel
	// These are set while a call of that sort is being slow.
	slowPlain, slowWrite, slowSink atomic.Bool
}

func runApp(ctx context.Context, args []string) (err error) {
	a := &app{tasks: map[kind]*jetoutbox.Task[handler]{}, channels: map[kind]*jetoutbox.Channel{}}
	if err := json.Unmarshal([]byte(args[0]), &a.role); err != nil {
		return err
	}
	if a.journal, err = openJournal(a.Dir); err != nil {
		return err
	}
	if err := a.open(ctx); err != nil {
		return err
	}
	var group sync.WaitGroup
	if a.Work {
		group.Go(func() { err = a.outbox.Run(ctx) })
	}
	if a.Sampled {
		group.Go(func() { a.reportUsage(ctx) })
	}
	if a.Produce {
		a.produce(ctx)
	}
	testproc.Signal("produced")
	<-ctx.Done()
	group.Wait()
	return err
}

func (a *app) open(ctx context.Context) error {
	db, dialect, err := testdb.Open(a.Target, a.DSN)
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(a.Dir, fmt.Sprintf("process-%d.log", a.Process)))
	if err != nil {
		return err
	}
	cfg := jetoutbox.Config{
		Instance: fmt.Sprint("process-", a.Process), Logger: slog.New(slog.NewTextHandler(log, nil)),
		Lease: lease, PollInterval: lease / 4, Workers: 16, UniqueRetention: uniqueRetention,
		// Retries are quick and never run out, so only kills can make a dead letter.
		MaxAttempts: 10_000, Backoff: jetoutbox.ExponentialBackoff(10*time.Millisecond, lease/4),
	}
	if a.RedisURL != "" {
		options, err := redis.ParseURL(a.RedisURL)
		if err != nil {
			return err
		}
		if cfg.WakeUp, err = rediswakeup.New(rediswakeup.Config{Client: redis.NewClient(options), KeyPrefix: a.RedisPrefix}); err != nil {
			return err
		}
	}
	a.txm = txctx.NewManager(db, dialect)
	for { // a process may start in the middle of a fault
		if a.outbox, err = jetoutbox.New(ctx, a.txm, cfg); err == nil {
			return a.register(ctx)
		}
		cfg.Logger.Warn("starting", "error", err)
		if !pause(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

func (a *app) register(ctx context.Context) (err error) {
	a.tasks[kindPlain] = jetoutbox.MustRegister(a.outbox, "plain", a.plain)
	a.tasks[kindAside] = jetoutbox.MustRegister(a.outbox, "aside", a.plain, jetoutbox.InQueue("aside"), jetoutbox.NoTransaction())
	a.tasks[kindStep] = jetoutbox.MustRegister(a.outbox, "step", a.write)
	writes := jetoutbox.InQueue("writes")
	a.tasks[kindWrite] = jetoutbox.MustRegister(a.outbox, "write", a.write, writes)
	a.tasks[kindUnique] = jetoutbox.MustRegister(a.outbox, "unique", a.write, writes)
	a.tasks[kindChain] = jetoutbox.MustRegister(a.outbox, "chain", func(ctx context.Context, id int64, _ string) error {
		// Scheduling begins the transaction, so it must follow the write's dawdling.
		return errors.Join(a.write(ctx, id, marker), a.followUp.Schedule(ctx, -id, marker))
	}, writes)
	a.followUp = jetoutbox.MustRegister(a.outbox, "follow-up", func(ctx context.Context, id int64, _ string) error {
		return a.insertEffects(ctx, id)
	}, writes)
	for k, sink := range map[kind]jetoutbox.SinkFunc{kindEvent: a.publish, kindAudit: a.audit} {
		if a.channels[k], err = jetoutbox.NewChannel(ctx, a.outbox, string(k), jetoutbox.ChannelConfig{Sink: sink}); err != nil {
			return err
		}
	}
	return nil
}

var errPlanned = errors.New("a planned failure")

// planned fails the first attempt of about one call in 200.
func planned(id int64, attempt int) error {
	if id%199 == 0 && attempt == 1 {
		return errPlanned
	}
	return nil
}

// dawdle slows one call at a time, so that faults find work under way at little cost in speed.
func dawdle(slow *atomic.Bool, d time.Duration) {
	if slow.CompareAndSwap(false, true) {
		time.Sleep(d)
		slow.Store(false)
	}
}

func (a *app) ran(ids ...int64) { a.journal.add(recordRun, append([]int64{a.Process}, ids...)...) }

func (a *app) plain(ctx context.Context, id int64, _ string) error {
	entry, _ := jetoutbox.EntryFrom(ctx)
	if err := planned(id, entry.Attempt); err != nil {
		return err
	}
	dawdle(&a.slowPlain, 10*time.Millisecond)
	a.ran(id)
	return nil
}

func (a *app) write(ctx context.Context, id int64, _ string) error {
	a.ran(id)
	entry, _ := jetoutbox.EntryFrom(ctx)
	slowly := func(now bool) {
		if now && entry.OrderKey == "" {
			dawdle(&a.slowWrite, lease/2)
		}
	}
	slowly(a.Target == testdb.SQLite) // there, an open transaction would stop all others
	err := a.insertEffects(ctx, id)
	slowly(a.Target != testdb.SQLite)
	return errors.Join(err, planned(id, entry.Attempt))
}

// insertEffects has no unique index behind it, so a repeat shows.
func (a *app) insertEffects(ctx context.Context, ids ...int64) error {
	rows := strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", "),(")
	_, err := a.txm.DB(ctx).ExecContext(ctx, "INSERT INTO effects (id) VALUES ("+rows+")")
	return err
}

// accept returns the records that a sink takes, and its answer.
func (a *app) accept(batch []jetoutbox.Record) (ids []int64, err error) {
	failed, stopped := jetoutbox.BatchError{}, map[string]bool{}
	for i, record := range batch {
		var id int64
		if err := json.Unmarshal(record.Payload, &id); err != nil {
			return nil, jetoutbox.Permanent(err)
		}
		if stopped[record.PartitionKey] {
			continue
		}
		if err := planned(id, record.Attempt); err != nil {
			failed[i], stopped[record.PartitionKey] = err, record.PartitionKey != ""
			continue
		}
		ids = append(ids, id)
	}
	if a.switched(switchSinkDown) {
		return ids[:len(ids)/2], errors.New("the sink is down")
	}
	return ids, failed
}

func (a *app) publish(_ context.Context, batch []jetoutbox.Record) error {
	ids, err := a.accept(batch)
	dawdle(&a.slowSink, 10*time.Millisecond)
	a.ran(ids...)
	return err
}

func (a *app) audit(ctx context.Context, batch []jetoutbox.Record) error {
	ids, answer := a.accept(batch)
	a.ran(ids...)
	if len(ids) > 0 {
		if err := a.insertEffects(ctx, ids...); err != nil {
			return err
		}
	}
	return answer
}

func (a *app) reportUsage(ctx context.Context) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for pause(ctx, sampleEvery) && !a.switched(switchDone) {
		metrics.Read(heap)
		a.journal.add(recordUsage, int64(heap[0].Value.Uint64()), int64(runtime.NumGoroutine()))
	}
}

func (a *app) switched(name string) bool {
	_, err := os.Stat(filepath.Join(a.Dir, name))
	return err == nil
}

// pause reports whether ctx outlasted d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
