package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	databaseEnv = "JETOUTBOX_DATABASE_URL"
	configEnv   = "JETOUTBOX_CONFIG"
)

// app is one run of the command.
type app struct {
	// Results go to out. Hints, questions, progress and errors go to log.
	in, out, log *os.File

	database, config, schema string
	tables                   []string
	json                     bool

	// started is set once the command line has been accepted.
	started bool
	closers []io.Closer
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "jetoutbox",
		Short: "See what is stuck in an outbox, and put it right",
		Long: `See what is stuck in an outbox, and put it right.

The database is a URL: postgres://user@host/db, mysql://user@host/db or
sqlite://path. Put it in ` + databaseEnv + `, where other users
cannot see its password. Only migrate creates or changes tables.

Exit codes: 0 done, 1 failed, 2 bad arguments or configuration,
3 no such entry or queue, 130 interrupted.`,
		Example: `  jetoutbox stats                   # what is stuck, and why
  jetoutbox list --state dead       # which entries
  jetoutbox show ID                 # one of them, with its errors
  jetoutbox retry --name welcome    # run a task's dead letters again`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			// An unset shell variable must not widen a filter, or choose another database.
			cmd.Flags().Visit(func(f *pflag.Flag) {
				if text := f.Value.String(); text == "" || text == "[]" {
					err = fmt.Errorf("--%s is empty", f.Name)
				}
			})
			a.started = err == nil
			return err
		},
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.database, "database", "d", "", "database `URL` (default: the file's, or $"+databaseEnv+")")
	flags.StringVarP(&a.config, "config", "c", "", "configuration `file` (default: $"+configEnv+")")
	flags.StringSliceVarP(&a.tables, "table", "t", nil, "outbox table `name`; repeat it for several (default: the file's, or jetoutbox)")
	flags.StringVar(&a.schema, "schema", "", "PostgreSQL schema `name` of the tables")
	flags.BoolVar(&a.json, "json", false, "print JSON, for scripts")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Look:", []*cobra.Command{a.statsCommand(), a.listCommand(), a.showCommand()}},
		{"Repair:", []*cobra.Command{a.retryCommand(), a.discardCommand(), a.pauseCommand(), a.resumeCommand()}},
		{"Set up:", []*cobra.Command{a.migrateCommand(), a.schemaCommand()}},
		{"Serve:", []*cobra.Command{a.relayCommand(), a.dashboardCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand())
	for _, cmd := range root.Commands() {
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
	return root
}

// close releases what the command opened, newest first. Its work is done by then.
func (a *app) close() {
	for _, closer := range slices.Backward(a.closers) {
		closer.Close()
	}
}

func (a *app) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if a.json {
		return slog.New(slog.NewJSONHandler(printableJSON{a.log}, options))
	}
	return slog.New(slog.NewTextHandler(a.log, options))
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes flags, not the argument %q", cmd.Name(), args[0])
	}
	return nil
}

// needs words a fault in the number of arguments as what is wanted.
func needs(what string, check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return fmt.Errorf("%s needs %s", cmd.Name(), what)
		}
		return nil
	}
}

// completeWith offers fixed values for a flag.
func completeWith(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  noArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.report(map[string]string{"version": version(), "go": runtime.Version()}, "jetoutbox %s, built with %s", version(), runtime.Version())
		},
	}
}
