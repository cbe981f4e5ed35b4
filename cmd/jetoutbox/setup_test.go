package main

import (
	"database/sql"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

func TestOnlyMigrateMakesTables(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		db, sh := d.Open(t), shellOn(t, d, configEnv+"=f.yaml")
		require.NoError(t, db.PingContext(t.Context()))
		sh.write("f.yaml", "schema_mode: create\nrelay: {listen: '127.0.0.1:0'}\nchannels:\n  a: {table: own, enabled: false}\n")
		for _, args := range [][]string{{"stats"}, {"relay"}, {"schema", "validate"}} {
			assert.Regexp(t, `^jetoutbox: table jetoutbox does not exist\n.*run 'jetoutbox migrate'`, sh.fails(exitFailure, args...))
		}
		const current = "The schema of jetoutbox, own is current, at version 1.\n"
		assert.Equal(t, current, sh.ok("migrate"))
		assert.Equal(t, current, sh.ok("schema", "validate"))

		for _, m := range decoded[[]migration](sh, "schema", "--table", "by_hand") {
			for statement := range strings.SplitSeq(strings.TrimSuffix(m.SQL, ";\n"), ";\n\n") {
				_, err := db.ExecContext(t.Context(), statement)
				require.NoError(t, err)
			}
		}
		assert.Contains(t, sh.ok("schema", "validate", "--table", "by_hand"), "by_hand is current")
	})
}

func TestMigrateNamesTheChannelTablesThatItFinds(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	app := fixture.New(t, d, jetoutbox.Config{})
	_, err := jetoutbox.NewChannel(t.Context(), app.Outbox, "audit", jetoutbox.ChannelConfig{AppendOnly: true, Table: "audit_events"})
	require.NoError(t, err)
	sh := shellOn(t, d)
	assert.Contains(t, sh.ok("migrate"), "The schema of audit_events, jetoutbox is current")
	assert.Contains(t, sh.ok("migrate", "--table", "jetoutbox"), "The schema of jetoutbox is current")
}

func TestAMistypedPathLeavesFilesAlone(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	for _, dsn := range []string{"shpo.db", "sqlite://shpo.db", "file:shpo.db?mode=rwc"} {
		assert.Contains(t, sh.fails(exitFailure, "stats", "-d", dsn), "shpo.db")
	}
	files, err := os.ReadDir(sh.dir)
	require.NoError(t, err)
	assert.Empty(t, files)

	other, err := sql.Open("sqlite3", filepath.Join(sh.dir, "other.db"))
	require.NoError(t, err)
	_, err = other.Exec("CREATE TABLE t (x)")
	require.NoError(t, err)
	require.NoError(t, other.Close())
	before, err := os.ReadFile(filepath.Join(sh.dir, "other.db"))
	require.NoError(t, err)
	sh.fails(exitFailure, "stats", "-d", "other.db")
	after, err := os.ReadFile(filepath.Join(sh.dir, "other.db"))
	require.NoError(t, err)
	assert.Equal(t, before, after)

	sh.ok("migrate", "-d", "shop.db")
	assert.Contains(t, sh.ok("stats", "-d", "shop.db"), "empty")
}

// rudeServer hangs up on everyone.
func rudeServer(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestPasswordsAreNeverPrinted(t *testing.T) {
	t.Parallel()
	sh, host := newShell(t), rudeServer(t)
	url := "postgres://u:hunter2@" + host + "/db"
	for code, lines := range map[int][]string{
		exitFailure: {"stats -d " + url, "stats -d mysql://u:hunter2@" + host + "/db"},
		exitUsage: {
			url, "stats " + url, "stats -c " + url, "stats -t " + url, "stats -database=" + url + " --top 0",
			"show postgres://u:hunter2" + strings.Repeat("x", 60) + "@" + host, "stats u:hunter2@tcp(" + host + ")/db",
			"migrate -d oracle://u:hunter2@" + host, "migrate -d u:hunter2@" + host + "/db", "stats -d postgres://u:hunter2@" + host + "x/db",
		},
	} {
		for _, line := range lines {
			assert.NotContains(t, sh.fails(code, strings.Fields(line)...), "hunter2")
		}
	}
	_, err := driverOf("postgres://u:12/hunter2@" + host + "/db")
	assert.ErrorContains(t, err, "percent-encode")
}

func TestBadArgumentsSayWhatToDo(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	for line, want := range map[string]string{
		"stats":                            "no database: set JETOUTBOX_DATABASE_URL",
		"replay":                           "retry",
		"list --stat dead":                 "Run 'jetoutbox list --help'",
		"list --state failed":              "--state must be one of due,",
		"list --limit 0":                   "--limit must be from 1",
		"schema":                           "pass --dialect",
		"schema --dialect sqlite --from 9": "--from must be from 0 to",
		"list dead":                        "list takes flags",
		"show":                             "show needs one ID",
		"retry -name=mail":                 "write -name with two dashes: --name",
		"-database shop.db stats":          "--database",
		"list -json":                       "two dashes",
		"list --key -name -n -json":        "no database",
		"migrate -d $DATABASE_URL":         "write ${NAME}",
		"relay":                            "pass --config",
	} {
		assert.Contains(t, sh.fails(exitUsage, strings.Fields(line)...), want)
	}
}

func TestCommandsThatNeedNoDatabase(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	assert.Contains(t, sh.ok("schema", "--dialect", "postgres", "--schema", "ops"), `"ops"."jetoutbox"`)
	assert.Regexp(t, `^jetoutbox \S+, built with go`, sh.ok("version"))
	assert.Contains(t, sh.ok("completion", "bash"), "__start_jetoutbox")
	assert.Contains(t, sh.ok("__complete", "retry", "--state", ""), "dead\nretrying\ndelayed\n")
}

func get(t *testing.T, client *http.Client, url string) (int, string) {
	t.Helper()
	response, err := client.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestTheDashboardAdmitsOnlyItsLink(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	newTroubled(t, d).schedule(1, "")
	sh := shellOn(t, d)
	assert.Contains(t, sh.ok("dashboard", "--help"), `(default "127.0.0.1:`)
	p := sh.start("dashboard", "--listen", "127.0.0.1:0", "--title", "The shop")
	link := p.await(`Open (\S+)\n`)
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := &http.Client{Jar: jar}
	bare, _, _ := strings.Cut(link, "?")
	status, _ := get(t, browser, bare)
	assert.Equal(t, http.StatusForbidden, status)
	status, body := get(t, browser, link)
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, body, "The shop")
	p.signal(os.Interrupt).exits(0)
}
