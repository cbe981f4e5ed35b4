package configfile

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// Parts are what a program brings to a file.
type Parts struct {
	// Sinks are the types of sink that the file may name.
	Sinks map[string]SinkMaker
	// AppendOnly makes no sinks, for a program that shares its file with a relay.
	AppendOnly bool
	// Redis is used when wakeup is redis, which fails without it, or auto. Make it
	// with package rediswakeup, from [File.Redis] or from a client of your own.
	Redis jetoutbox.WakeUp
}

// Setup is a file with its sinks made, ready for [jetoutbox.New] and
// [jetoutbox.NewChannel], which [Setup.Open] calls.
type Setup struct {
	Config   jetoutbox.Config
	Channels map[string]jetoutbox.ChannelConfig

	closers []io.Closer
	// notPostgres is the error on any other database, if the file needs PostgreSQL.
	notPostgres error
}

// Build makes the sinks of the channels that are enabled, and chooses the
// wake-up. It does not touch the database. Close the result when Run has returned.
func (f *File) Build(parts Parts) (*Setup, error) {
	s := &Setup{Config: f.Config, Channels: map[string]jetoutbox.ChannelConfig{}}
	if !f.Enabled {
		s.Config.Work = []string{}
	}
	errs := []error{f.chooseWakeUp(s, parts.Redis)}
	for _, name := range slices.Sorted(maps.Keys(f.Channels)) {
		cfg := f.Channels[name].Config
		cfg.AppendOnly = cfg.AppendOnly || parts.AppendOnly || !f.Enabled
		if !cfg.AppendOnly && cfg.Sink == nil {
			sink, err := f.makeSink(name, f.Channels[name], parts.Sinks)
			if closer, ok := sink.(io.Closer); ok && err == nil {
				s.closers = append(s.closers, closer)
			}
			cfg.Sink, errs = sink, append(errs, err)
		}
		s.Channels[name] = cfg
	}
	if err := errors.Join(errs...); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (f *File) chooseWakeUp(s *Setup, redis jetoutbox.WakeUp) error {
	switch {
	case s.Config.WakeUp != nil: // the program's own
	case f.WakeUp == wakeMemory:
		s.Config.WakeUp = jetoutbox.MemoryWakeUp()
	case f.WakeUp == wakePostgres:
		s.notPostgres = f.fault(f.wakeUpAt, errors.New("the database is not PostgreSQL: choose auto, memory or redis"))
	case f.WakeUp == wakeRedis && redis == nil:
		return f.fault(f.wakeUpAt, errors.New("there is no Redis client: set redis.url and, in a Go program, Parts.Redis"))
	default:
		s.Config.WakeUp = redis
	}
	return nil
}

func (f *File) fault(at place, err error) error {
	fault := &Error{File: "configuration", Line: at.line, Key: at.path, Err: err}
	if f.source != nil {
		fault.File = f.source.name
	}
	return fault
}

// Check reports the settings that do not suit a kind of database. [Setup.Open] calls it.
func (s *Setup) Check(d dialects.Dialect) error {
	if s.notPostgres != nil && d.Name() != "postgres" {
		return s.notPostgres
	}
	_, err := jetoutbox.Migrations(d, s.Config) // which judges the schema's name
	return err
}

// Open makes the outbox and its channels, which [jetoutbox.Outbox.Channel] finds by name.
func (s *Setup) Open(ctx context.Context, txm *txctx.Manager) (*jetoutbox.Outbox, error) {
	if err := s.Check(txm.Dialect()); err != nil {
		return nil, err
	}
	outbox, err := jetoutbox.New(ctx, txm, s.Config)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Channels)) {
		if _, err := jetoutbox.NewChannel(ctx, outbox, name, s.Channels[name]); err != nil {
			return nil, err
		}
	}
	return outbox, nil
}

// Close closes the sinks that [File.Build] made.
func (s *Setup) Close() error {
	var errs []error
	for _, closer := range s.closers {
		errs = append(errs, closer.Close())
	}
	s.closers = nil
	return errors.Join(errs...)
}
