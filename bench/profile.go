package main

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/google/pprof/profile"
)

const memProfileRate = 64 << 10

// profiler profiles the timed parts of trials, and none of their set-up.
type profiler struct {
	cpuFile, memFile string
	parts            []*profile.Profile
}

func (p *profiler) during(part func() error) error {
	if p.memFile != "" {
		runtime.MemProfileRate = memProfileRate
		defer func() { runtime.MemProfileRate = 0 }()
	}
	if p.cpuFile == "" {
		return part()
	}
	var data bytes.Buffer
	if err := pprof.StartCPUProfile(&data); err != nil {
		return err
	}
	err := part()
	pprof.StopCPUProfile()
	parsed, parseErr := profile.Parse(&data)
	if parseErr == nil {
		p.parts = append(p.parts, parsed)
	}
	return cmp.Or(err, parseErr)
}

func (p *profiler) write() error {
	if len(p.parts) > 0 {
		merged, err := profile.Merge(p.parts)
		if err != nil {
			return err
		}
		if err := writeFile(p.cpuFile, merged.Write); err != nil {
			return err
		}
	}
	if p.memFile == "" {
		return nil
	}
	runtime.GC()
	runtime.MemProfileRate = memProfileRate // samples are scaled by it
	return writeFile(p.memFile, func(w io.Writer) error { return pprof.Lookup("allocs").WriteTo(w, 0) })
}

// writeFile leaves the file as it was if write fails.
func writeFile(name string, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	return os.WriteFile(name, data.Bytes(), 0o644)
}
