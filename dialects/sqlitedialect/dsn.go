package sqlitedialect

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// foreignDSN matches what other databases' drivers take. As a path, it would put
// a password in a file's name. Nothing that starts with / or ./ matches.
var foreignDSN = regexp.MustCompile(`(?is)^(?:` + strings.Join([]string{
	`[^/\\:?]*(?::.*)?@(?:tcp[46]?|unix)\(`,                            // user:password@tcp(host)/database
	`(?:tcp[46]?|unix)\(.*\)/`,                                         // tcp(host)/database
	`(?:[^/\\:?]{2,}:|[^/\\:?]:[^/\\]).*@[^/]*/`,                       // user:password@host/database, but not C:/
	`(?:password|pwd|dbname)\s*=`,                                      // key=value pairs
	`[\w ]+=.*[\s;](?:password|pwd|dbname|host|user|port|sslmode)\s*=`, // the same, in a later pair
	`jdbc:`,
}, "|") + `)`)

func parseDSN(dsn string) (path string, params url.Values, err error) {
	path, query := dsn, ""
	// A question mark that no setting follows is part of the name.
	if i := strings.LastIndexByte(dsn, '?'); i >= 0 && strings.Contains(dsn[i:], "=") {
		path, query = dsn[:i], dsn[i+1:]
	}
	if params, err = url.ParseQuery(query); err != nil {
		return "", nil, errors.New("sqlitedialect: the settings after the question mark are not name=value pairs joined by &")
	}
	scheme, rest, found := strings.Cut(path, ":")
	switch scheme = strings.ToLower(scheme); {
	case found && (scheme == "file" || scheme == "sqlite" || scheme == "sqlite3"):
		if scheme == "file" && strings.HasPrefix(rest, "//localhost/") {
			rest = rest[len("//localhost"):]
		}
		if path, err = url.PathUnescape(strings.TrimPrefix(rest, "//")); err != nil {
			return "", nil, errors.New("sqlitedialect: a percent sign in a URL must be written %25")
		}
		if path == "/:memory:" {
			path = ":memory:"
		}
	case strings.HasPrefix(rest, "//"):
		return "", nil, errors.New("sqlitedialect: the URL must start with sqlite:// or file: to name a SQLite database")
	case foreignDSN.MatchString(dsn):
		return "", nil, errors.New("sqlitedialect: the DSN looks like another database's: open it with pgdialect or mysqldialect, or start it with ./ if it is a path")
	}
	if path == "" && params.Get("mode") != "memory" || strings.ContainsRune(path, 0) {
		return "", nil, errors.New(`sqlitedialect: the DSN names no file: give a path, or ":memory:"`)
	}
	return path, params, nil
}
