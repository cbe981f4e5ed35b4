package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"github.com/montanaflynn/stats"
	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
)

// results are the latest figures of one machine.
type results struct {
	Machine string
	// Rows is keyed by rowKey.
	Rows map[string]*row
}

// row holds the runs of one system in one case on one database.
type row struct {
	Server  string
	Entries int
	Figures map[metric][]float64
}

func rowKey(db, benchCase, system string) string { return db + " " + benchCase + " " + system }

func (r *row) median(m metric) float64 {
	median, _ := stats.Median(r.Figures[m]) // NaN without figures, which meets no target
	return median
}

// spread is half the range of the runs, as a share of their median.
func (r *row) spread(m metric) float64 {
	return (slices.Max(r.Figures[m]) - slices.Min(r.Figures[m])) / 2 / r.median(m)
}

func loadResults(file string) (*results, error) {
	r := &results{Rows: map[string]*row{}}
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	return r, nil
}

func (r *results) write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "\t")
	return encoder.Encode(r)
}

// servers lists the versions that the figures come from.
func (r *results) servers() (list []string) {
	for _, row := range r.Rows {
		list = append(list, row.Server)
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func describeMachine(ctx context.Context) (string, error) {
	cpus, err := cpu.InfoWithContext(ctx)
	if err != nil || len(cpus) == 0 {
		return "", errors.Join(errors.New("cannot tell the processor"), err)
	}
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores of %s, %.0f GiB, %s/%s, %s", runtime.NumCPU(), cpus[0].ModelName,
		float64(memory.Total)/(1<<30), runtime.GOOS, runtime.GOARCH, runtime.Version()), nil
}
