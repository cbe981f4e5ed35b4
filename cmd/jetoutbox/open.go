package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jetoutbox/outbox/internal/store"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/configfile"
	"github.com/jetoutbox/outbox/txctx"
)

const (
	connectTimeout = 15 * time.Second
	defaultTable   = "jetoutbox"
)

func (a *app) configPath() string { return cmp.Or(a.config, os.Getenv(configEnv)) }

// settings returns the configuration file, or the defaults, with the flags applied.
func (a *app) settings() (*configfile.File, error) {
	f := &configfile.File{}
	if path := a.configPath(); path != "" {
		var err error
		if f, err = configfile.Load(path); err != nil {
			return nil, exitError{err, exitUsage}
		}
	}
	f.Database = strings.TrimSpace(cmp.Or(a.database, f.Database, os.Getenv(databaseEnv)))
	f.Config.Schema = cmp.Or(a.schema, f.Config.Schema)
	f.Config.Logger = a.logger(slog.LevelWarn)
	for _, table := range a.tables {
		if err := (jetoutbox.Config{Table: table}).Check(); err != nil {
			return nil, usagef("--table: %w", err)
		}
	}
	if len(a.tables) > 0 {
		f.Config.Table = a.tables[0]
	}
	return f, nil
}

// tablesOf returns those of --table, or else the file's main table and its channels'.
func (a *app) tablesOf(f *configfile.File) []string {
	tables := slices.Clone(a.tables)
	if len(tables) == 0 {
		main := cmp.Or(f.Config.Table, defaultTable)
		tables = append(tables, main)
		for _, channel := range f.Channels {
			tables = append(tables, cmp.Or(channel.Config.Table, main))
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

// manager does not connect yet. It makes a SQLite file only if create is set.
func (a *app) manager(dsn string, create bool) (*txctx.Manager, error) {
	if dsn == "" {
		return nil, usagef("no database: set %s, or pass --database or --config", databaseEnv)
	}
	d, err := driverOf(dsn)
	if err != nil {
		return nil, err
	}
	if d.dialect.Name() == "sqlite" && !create {
		dsn = existingOnly(dsn)
	}
	db, err := d.open(dsn)
	if err != nil {
		return nil, exitError{err, exitUsage}
	}
	a.closers = append(a.closers, db)
	return txctx.NewManager(db, d.dialect), nil
}

func connect(ctx context.Context, txm *txctx.Manager) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := txm.Pool().PingContext(ctx); err != nil {
		return fmt.Errorf("cannot reach the database: %w", err)
	}
	return nil
}

// open returns the outbox for an operator, who needs current tables and no sinks.
func (a *app) open(ctx context.Context) (*jetoutbox.Outbox, error) {
	f, err := a.settings()
	if err != nil {
		return nil, err
	}
	return a.openAs(ctx, f, jetoutbox.SchemaValidate)
}

func (a *app) openAs(ctx context.Context, f *configfile.File, mode jetoutbox.SchemaMode) (*jetoutbox.Outbox, error) {
	txm, err := a.manager(f.Database, mode == jetoutbox.SchemaCreate)
	if err != nil {
		return nil, err
	}
	if err := connect(ctx, txm); err != nil {
		return nil, err
	}
	f.Config.SchemaMode = mode
	outbox, err := jetoutbox.New(ctx, txm, f.Config)
	for _, table := range a.tablesOf(f) {
		if err == nil {
			err = outbox.AttachTable(ctx, table)
		}
	}
	if err == nil && len(a.tables) == 0 {
		err = outbox.AttachChannelTables(ctx)
	}
	return outbox, withSchemaHint(err)
}

// withSchemaHint puts the outbox's advice in the command's terms.
func withSchemaHint(err error) error {
	var outdated *store.OutdatedError
	if !errors.As(err, &outdated) {
		return err
	}
	if outdated.Version == 0 {
		err = errors.New(outdated.Problems[0]) // the rest follow from it
	}
	return fmt.Errorf("%w\nCheck the database and --table, or run 'jetoutbox migrate'", err)
}
