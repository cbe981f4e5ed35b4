package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetoutbox/outbox/internal/peek"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Create the tables, or bring them up to date",
		Long: `Create the outbox's tables, or bring them up to date. It changes nothing when they
are current, and is safe while other processes run or migrate.`,
		Example: "  jetoutbox migrate --database sqlite://shop.db\n  jetoutbox migrate --config outbox.yaml",
		Args:    noArgs,
		RunE:    a.prepare(jetoutbox.SchemaCreate),
	}
}

// prepare sees to the tables as mode says, and reports their version.
func (a *app) prepare(mode jetoutbox.SchemaMode) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		f, err := a.settings()
		if err != nil {
			return err
		}
		outbox, err := a.openAs(cmd.Context(), f, mode)
		if err != nil {
			return err
		}
		scripts, err := jetoutbox.Migrations(outbox.Manager().Dialect(), f.Config)
		if err != nil {
			return err
		}
		result := struct {
			Tables  []string `json:"tables"`
			Version int      `json:"version"`
		}{peek.Into(outbox).Tables(), len(scripts)}
		return a.report(result, "The schema of %s is current, at version %d.", strings.Join(result.Tables, ", "), result.Version)
	}
}

func (a *app) schemaCommand() *cobra.Command {
	var dialect string
	var from int
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print the DDL, or validate the tables",
		Long:  "Print the DDL of the outbox's tables, for your own migration tool. It does not connect.",
		Example: `  jetoutbox schema --dialect postgres > 0042_outbox.sql
  jetoutbox schema validate`,
		Args: noArgs,
		RunE: func(*cobra.Command, []string) error { return a.printDDL(dialect, from) },
	}
	cmd.Flags().StringVar(&dialect, "dialect", "", "`name`: postgres, mysql, mariadb or sqlite (default: the database's)")
	cmd.Flags().IntVar(&from, "from", 0, "print only what comes after this schema `version`")
	completeWith(cmd, "dialect", "postgres", "mysql", "mariadb", "sqlite")
	cmd.AddCommand(&cobra.Command{
		Use:   "validate",
		Short: "Fail unless the tables' version and columns are right",
		Args:  noArgs,
		RunE:  a.prepare(jetoutbox.SchemaValidate),
	})
	return cmd
}

type migration struct {
	Table   string `json:"table"`
	Version int    `json:"version"`
	SQL     string `json:"sql"`
}

func (a *app) printDDL(dialect string, from int) error {
	f, err := a.settings()
	var d driver
	switch {
	case err != nil:
	case dialect != "":
		d, err = driverNamed(dialect)
	case f.Database != "":
		d, err = driverOf(f.Database)
	default:
		err = usagef("say for which database: pass --dialect postgres, mysql or sqlite")
	}
	if err != nil {
		return err
	}
	migrations := []migration{}
	for _, table := range a.tablesOf(f) {
		scripts, err := jetoutbox.Migrations(d.dialect, jetoutbox.Config{Table: table, Schema: f.Config.Schema})
		if err != nil {
			return exitError{err, exitUsage}
		}
		if from < 0 || from > len(scripts) {
			return usagef("--from must be from 0 to %d, the latest version", len(scripts))
		}
		for i, script := range scripts[from:] {
			migrations = append(migrations, migration{table, from + i + 1, script})
		}
	}
	if a.json {
		return a.printJSON(migrations)
	}
	for _, m := range migrations {
		if _, err := fmt.Fprintf(a.out, "-- %s, version %d\n\n%s\n", m.Table, m.Version, m.SQL); err != nil {
			return err
		}
	}
	return nil
}
