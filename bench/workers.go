package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"
)

// workerEnv makes the benchmark a worker process. It holds a workerOrder.
const workerEnv = "JETOUTBOX_BENCH_WORKER"

// A worker prints a line when it is ready, begins at a line of its input,
// prints the number and time of each arrival, and stops at the end of its input.
type workerOrder struct {
	Case, DB, System, DSN string
	River                 riverSetting
}

// prepareWorkers does all but start the workers, which begin does.
func (t *trial) prepareWorkers(ctx context.Context) (begin func(), err error) {
	if t.processes == 0 {
		return func() { t.background(ctx, t.sys.work) }, nil
	}
	inputs := make([]io.Writer, t.processes)
	for i := range inputs {
		if inputs[i], err = t.spawn(ctx); err != nil {
			return nil, err
		}
	}
	return func() { fmt.Fprintln(io.MultiWriter(inputs...), "begin") }, nil
}

func (t *trial) spawn(ctx context.Context) (io.Writer, error) {
	self, err1 := os.Executable()
	order, err2 := json.Marshal(workerOrder{t.name, t.db.name, t.contender.name, t.dsn, t.options.River})
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), workerEnv+"="+string(order)), os.Stderr
	input, err3 := cmd.StdinPipe()
	output, err4 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(output)
	if !lines.Scan() {
		return nil, fmt.Errorf("a worker process did not start: %w", cmd.Wait())
	}
	t.background(ctx, func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { _ = input.Close() })
		for lines.Scan() {
			var seq, at int64
			if _, err := fmt.Sscan(lines.Text(), &seq, &at); err != nil {
				t.fail(err)
				continue
			}
			t.tally.add(int(seq), time.Unix(0, at))
		}
		return cmp.Or(cmd.Wait(), lines.Err())
	})
	return input, nil
}

// runWorker is the body of a worker process.
func runWorker(ctx context.Context, encoded string) error {
	var order workerOrder
	if err := json.Unmarshal([]byte(encoded), &order); err != nil {
		return err
	}
	t := &trial{
		benchCase: find(cases(), func(c benchCase) bool { return c.name == order.Case }),
		db:        find(databases(), func(d database) bool { return d.name == order.DB }),
		contender: contenderNamed(order.System),
		options:   &options{River: order.River}, dsn: order.DSN,
	}
	return t.within(ctx, func(ctx context.Context) error {
		t.arrive = func(seq int) { fmt.Println(seq, time.Now().UnixNano()) }
		if err := t.open(ctx); err != nil {
			return err
		}
		fmt.Println("ready")
		input := bufio.NewScanner(os.Stdin)
		if !input.Scan() {
			return input.Err()
		}
		working, stop := context.WithCancel(ctx)
		go func() {
			input.Scan()
			stop()
		}()
		return cmp.Or(t.sys.work(working), context.Cause(ctx))
	})
}

// find returns the element that the program's own tables are known to have.
func find[T any](list []T, match func(T) bool) T { return list[slices.IndexFunc(list, match)] }

func contenderNamed(name string) contender {
	return find(contenders(), func(c contender) bool { return c.name == name })
}
