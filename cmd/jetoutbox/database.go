package main

import (
	"database/sql"
	"net/url"
	"regexp"
	"strings"

	"github.com/jetoutbox/outbox/dialects"
	"github.com/jetoutbox/outbox/dialects/mysqldialect"
	"github.com/jetoutbox/outbox/dialects/pgdialect"
	"github.com/jetoutbox/outbox/dialects/sqlitedialect"
)

// driver is a kind of database.
type driver struct {
	dialect dialects.Dialect
	open    func(dsn string) (*sql.DB, error)
}

// driverNamed takes a URL's scheme, or the value of --dialect.
func driverNamed(name string) (driver, error) {
	switch strings.ToLower(name) {
	case "postgres", "postgresql":
		return driver{pgdialect.New(), pgdialect.Open}, nil
	case "mysql", "mariadb":
		return driver{mysqldialect.New(), mysqldialect.Open}, nil
	case "sqlite", "sqlite3", "file":
		return driver{sqlitedialect.New(), sqlitedialect.Open}, nil
	}
	return driver{}, usagef("the database must be postgres, mysql, mariadb or sqlite, as in postgres://user@host/db or sqlite://path")
}

var (
	scheme        = regexp.MustCompile(`^(?i)(?:([a-z0-9]+)(?:\+\w+)?://|(sqlite3?|file):)`)
	mysqlNative   = regexp.MustCompile(`(^|@)(tcp|unix)\(`)
	postgresPairs = regexp.MustCompile(`^\w+\s*=`)
	// A slash in a password moves the rest of it to the database's name, which errors quote.
	strayAt = regexp.MustCompile(`^(?i)postgres[^/]*//[^/?]*:[^/?@]*/[^?]*@`)
)

func driverOf(dsn string) (driver, error) {
	path, _, _ := strings.Cut(dsn, "?")
	switch match := scheme.FindStringSubmatch(dsn); {
	case strayAt.MatchString(dsn):
		return driver{}, usagef("percent-encode the special characters of the URL's password: / is %%2F")
	case strings.HasPrefix(dsn, "$"):
		return driver{}, usagef("the database is a variable that nothing has replaced: in a configuration file, write ${NAME}")
	case match != nil:
		return driverNamed(match[1] + match[2])
	case mysqlNative.MatchString(dsn):
		return driverNamed("mysql")
	case postgresPairs.MatchString(dsn):
		return driverNamed("postgres")
	case strings.ContainsAny(path, "@=") || strings.Contains(path, ":") && !strings.Contains(path, `:\`):
		// It is more likely a mistyped URL than a path, and must not become a file's name.
		return driverNamed("")
	}
	return driverNamed("sqlite")
}

// existingOnly stops SQLite from making the file, or changing its journal mode.
func existingOnly(dsn string) string {
	path, params := dsn, url.Values{}
	if i := strings.LastIndexByte(dsn, '?'); i >= 0 && strings.Contains(dsn[i:], "=") {
		var err error
		if params, err = url.ParseQuery(dsn[i+1:]); err != nil {
			return dsn // which Open refuses
		}
		path = dsn[:i]
	}
	if params.Get("mode") != "ro" {
		params.Set("mode", "rw")
	}
	if !params.Has("_journal") && !params.Has("_journal_mode") {
		params.Set("_journal_mode", "")
	}
	return path + "?" + params.Encode()
}
