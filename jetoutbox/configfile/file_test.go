package configfile_test

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/configfile"
)

type env = map[string]string

func parse(text string, vars env) (*configfile.File, error) {
	return configfile.Parse("f.yaml", []byte(text), func(name string) (string, bool) {
		value, ok := vars[name]
		return value, ok
	})
}

func mustParse(t *testing.T, text string, vars env) *configfile.File {
	t.Helper()
	f, err := parse(text, vars)
	require.NoError(t, err)
	return f
}

func assertFull(t *testing.T, f *configfile.File) {
	t.Helper()
	assert.InDelta(t, 2250*time.Millisecond, f.Config.Backoff(1), float64(250*time.Millisecond))
	assert.InDelta(t, 9*time.Minute, f.Config.Backoff(99), float64(time.Minute))
	f.Config.Backoff = nil
	assert.Equal(t, jetoutbox.Config{
		Table: "shop_outbox", SchemaMode: jetoutbox.SchemaValidate, Instance: "café-1", Workers: 16,
		Work: []string{"default", "mail"}, Queues: map[string]jetoutbox.QueueConfig{"mail": {Workers: 2}},
		MaxAttempts: 10, Lease: 30 * time.Second, PollInterval: 500 * time.Millisecond, PollBatch: 5000, Archive: 7 * 24 * time.Hour,
	}, f.Config)
	assert.True(t, f.Enabled)
	assert.Equal(t, "sqlite://shop.db", f.Database)
	assert.Equal(t, "memory", f.WakeUp)
	assert.Equal(t, configfile.Relay{Listen: "127.0.0.1:9000", PressureThreshold: 0.9}, f.Relay)

	require.Len(t, f.Channels, 3)
	payments := f.Channels["payments"].Config.Backoff
	assert.InDelta(t, 2250*time.Millisecond, payments(1), float64(250*time.Millisecond), "first is inherited")
	assert.InDelta(t, 4500*time.Millisecond, payments(99), float64(500*time.Millisecond))
	for name, want := range map[string]jetoutbox.ChannelConfig{
		"orders":   {BatchSize: 500, BatchWait: 20 * time.Millisecond},
		"payments": {BatchSize: 1000, Table: "payment_events"},
		"audit":    {BatchSize: 500, AppendOnly: true},
	} {
		got := f.Channels[name].Config
		got.Backoff = nil
		assert.Equal(t, want, got, name)
	}
}

func TestFilesLoadTheSameHoweverTheyWereSaved(t *testing.T) {
	data, err := os.ReadFile("testdata/full.yaml")
	require.NoError(t, err)
	text := string(data)
	var wide bytes.Buffer
	require.NoError(t, binary.Write(&wide, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text))))
	for name, variant := range map[string]string{
		"plain":           text,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":          wide.String(),
		"quoted":          regexp.MustCompile(`(?m): ([\d.]+\w*|true|false)$`).ReplaceAllString(text, `: "$1"`),
		"yes and off":     strings.NewReplacer("true", "Yes", "false", "off").Replace(text),
		"markers":         "---\n" + text + "---\n",
		"other spellings": strings.NewReplacer("batch_size", "batch-size", "max_attempts", "maxAttempts", "5000", "5_000", "7d", "6d 24h").Replace(text),
		"commas":          strings.Replace(text, "[default, mail]", "default, mail", 1),
	} {
		t.Run(name, func(t *testing.T) { assertFull(t, mustParse(t, variant, nil)) })
	}
}

func TestLoadUsesTheEnvironment(t *testing.T) {
	t.Setenv("DATABASE_URL", "other.db")
	f, err := configfile.Load("testdata/full.yaml")
	require.NoError(t, err)
	assert.Equal(t, "other.db", f.Database)
	_, err = configfile.Load("testdata/absent.yaml")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAnEmptyFileGivesTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "lease:\nchannels:\nwork: ${W:}\nworkers: ${N:}\nrelay: {listen: ''}"} {
		f, err := configfile.Parse("f.yaml", []byte(text), nil)
		require.NoError(t, err)
		assert.Zero(t, f.Config)
		assert.True(t, f.Enabled)
		assert.Equal(t, "auto", f.WakeUp)
		assert.Equal(t, "127.0.0.1:9464", f.Relay.Listen)
	}
}

func TestVariables(t *testing.T) {
	vars := env{"A": "a", "EMPTY": "", "LINE": "token\n", "YAML": "x\nenabled: false # '\" ${A}"}
	for value, want := range map[string]string{
		"${A}":                 "a",
		"x${A}y${A:no}":        "xaya",
		"${B:redis://h:1/0}":   "redis://h:1/0",
		"${B:-shell}":          "shell",
		"${EMPTY:fallback}":    "fallback",
		"${B:}":                "",
		"${LINE}":              "token",
		"${YAML}":              vars["YAML"],
		"$${A} pa$$word $A $":  "${A} pa$$word $A $",
		"007":                  "007",
		">\n  folded ${A}\n\n": "folded a",
	} {
		f := mustParse(t, "database: "+value, vars)
		assert.Equal(t, want, f.Database, value)
		assert.True(t, f.Enabled)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	f := mustParse(t, `
x-slow: &slow {batch_size: 1, concurrency: 2}
x-wide: &wide {concurrency: 9, capacity: 7}
channels:
  a: *slow
  b: {batch_size: 3, <<: [*slow, *wide]}
  c: {<<: *wide}
`, nil)
	assert.Equal(t, jetoutbox.ChannelConfig{BatchSize: 1, Concurrency: 2}, f.Channels["a"].Config)
	assert.Equal(t, jetoutbox.ChannelConfig{BatchSize: 3, Concurrency: 2, Capacity: 7}, f.Channels["b"].Config)
	assert.Equal(t, jetoutbox.ChannelConfig{Concurrency: 9, Capacity: 7}, f.Channels["c"].Config)
}

func TestFaultsNameTheirLineAndKeepSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"wrokers: 1":                            ":2: wrokers: unknown key; the keys here are archive, backoff,",
		"channels:\n  a:\n    append_only: on":  ":4: channels.a.append_only: unknown key",
		"workers: hunter2":                      ":2: workers: want a whole number",
		"workers: ${SECRET}":                    ":2: workers: want a whole number",
		"workers: 1,000":                        ":2: workers: want a whole number",
		"workers: 99999999999999999999":         ":2: workers: the number is too large",
		"workers: -1":                           ":2: workers: the value is -1, and must be at least 1",
		"max_attempts: 0":                       ":2: max_attempts: it cannot be 0",
		"lease: 30":                             ":2: lease: want a duration with its unit",
		"lease: 1ms":                            ":2: lease: the value is 1ms, and must be at least 100ms",
		"enabled: hunter2":                      ":2: enabled: want true or false",
		"wakeup: redis://:hunter2@h":            ":2: wakeup: want auto, memory, postgres or redis",
		"schema_mode: drop":                     ":2: schema_mode: the value \"drop\" is none of",
		"table: My-Table":                       ":2: table: table name",
		"queues:\n  mail: {workers: -2}":        ":3: queues.mail: Workers of queue mail is -2",
		"relay:\n  listen: 9464":                ":3: relay.listen: want host:port",
		"relay:\n  pressure_threshold: 80":      ":3: relay.pressure_threshold: want a share",
		"relay:\n  pressure_threshold: 0,8":     ":3: relay.pressure_threshold: want a number",
		"backoff: {first: 2h}":                  ":2: backoff: first is 2h0m0s, which is over the limit of 1h0m0s",
		"backoff: {first: -2s}":                 ":2: backoff.first: it cannot be negative",
		"channels:\n  a b: {}":                  ":3: channels.(key): the channel name",
		"channels:\n  '': {}":                   ":3: channels.(key): a channel needs a name",
		"channels:\n  ${SECRET}: {}":            ":3: channels.(key): a key must be plain text",
		"channels: [a]":                         ":2: channels: want keys with values",
		"channel_defaults:\n  batch_size: 1e9":  ":3: channel_defaults.batch_size: want a whole number",
		"channels:\n  a: {batch_size: 100000}":  ":3: channels.a.batch_size: the value is 100000, and must be at most 10000",
		"channels: &c\n  <<: *c":                ":2: channels: it merges itself",
		"max_attempts: 1\nmax-attempts: 2":      ":3: max-attempts: it is already set on line 2",
		"database: x:${SECRET}@${HOST}":         ":2: database: the variable HOST is not set",
		"database: ${A:${B}}hunter2":            ":2: database: write a variable as",
		"database: ${hunter2":                   ":2: database: write a variable as",
		"database: *hunter2":                    ":2: invalid YAML: no anchor has this name",
		"database: !hunter2":                    ":2: database: put a value that begins with ! or & in quotes",
		"database: &hunter2":                    ":2: database: put a value that begins with ! or & in quotes",
		"database: [hunter2]":                   ":2: database: want a single value",
		"redis: {url:redis://:hunter2@h}":       ":2: redis.(key): write a setting as key: value",
		"work: [${SECRET}]":                     "try quotes around the value",
		"table:\u00a0a\ndatabase: ${SECRET}":    "line 2 has a no-break space",
		"redis:\n\turl: hunter2":                "indent with spaces",
		"redis:\n    url: hunter2\n  prefix: a": ":4: invalid YAML",
		"database: hunter2\xe9 x":               "save the file as UTF-8",
		"lease: 1s\n---\nlease: 2s":             ":3: a second document",
	} {
		_, err := parse("# first line\n"+text, env{"SECRET": "hunter2"})
		if assert.ErrorContains(t, err, want, text) {
			assert.NotContains(t, err.Error(), "hunter2")
			assert.NotContains(t, err.Error(), "\n", "one fault is reported once")
		}
	}
}

func TestAllFaultsAreReportedTogether(t *testing.T) {
	_, err := parse("workers: -1\ntimeout: 1s\nlease: x\n", nil)
	assert.Regexp(t, `^f.yaml:1: workers: .*\nf.yaml:3: lease: .*$`, err)
	var fault *configfile.Error
	require.ErrorAs(t, err, &fault)
	assert.Equal(t, 1, fault.Line)
	assert.Equal(t, "workers", fault.Key)
}

func TestTheManualNamesEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	for _, text := range []string{"z: 1", "relay: {z: 1}", "redis: {z: 1}", "backoff: {z: 1}", "channel_defaults: {z: 1}"} {
		_, err := parse(text, nil)
		require.Error(t, err)
		_, keys, _ := strings.Cut(err.Error(), "the keys here are ")
		for key := range strings.SplitSeq(keys, ", ") {
			assert.True(t, regexp.MustCompile("[`.]"+key+"[`.]").Match(manual), "%q is not in the manual", key)
		}
	}
}
