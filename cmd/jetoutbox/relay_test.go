package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"syscall"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/jetoutbox/outbox/internal/fixture"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
)

const (
	hookSecret = "whsec_aHVudGVyMmh1bnRlcjI="
	hookFile   = `
work: [tasks-of-the-application]
shutdown_grace: ${GRACE:30s}
redis:
  url: ${REDIS:}
relay:
  listen: 127.0.0.1:0
channels:
  hooks:
    table: hook_events
    sink:
      type: webhook
      url: ${HOOK_URL}
      secret: ${HOOK_SECRET}
`
	kafkaChannel = `
  orders:
    batch_size: 4
    sink: {type: kafka, brokers: "${BROKERS}", topic: orders}
`
)

// endpoint hands each signed request's body to the test, and answers once release is closed.
func endpoint(t *testing.T, release <-chan struct{}) (env []string, bodies <-chan string) {
	verifier, err := standardwebhooks.NewWebhook(hookSecret)
	require.NoError(t, err)
	received := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, errors.Join(err, verifier.Verify(body, r.Header)))
		received <- string(body)
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return []string{"HOOK_URL=" + server.URL, "HOOK_SECRET=" + hookSecret}, received
}

// appendNumbers appends 0 to n-1, under one key, as an application beside a relay would.
func appendNumbers(t *testing.T, app *fixture.App, name, table string, n int) {
	channel, err := jetoutbox.NewChannel(t.Context(), app.Outbox, name, jetoutbox.ChannelConfig{Table: table, AppendOnly: true})
	require.NoError(t, err)
	app.Commit(func(ctx context.Context) (err error) {
		for i := range n {
			err = errors.Join(err, channel.Append(ctx, jetoutbox.Event{Type: "number", PartitionKey: "k", Payload: i}))
		}
		return err
	})
}

func TestTheRelayPublishesToKafkaAndWebhooks(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "orders"))
		require.NoError(t, err)
		t.Cleanup(cluster.Close)
		release := make(chan struct{})
		close(release)
		env, bodies := endpoint(t, release)
		sh := shellOn(t, d, append(env, "BROKERS="+cluster.ListenAddrs()[0])...)
		sh.write("f.yaml", hookFile+kafkaChannel)
		sh.ok("migrate", "-c", "f.yaml")
		p := sh.start("relay", "-c", "f.yaml")
		base := "http://" + p.await(`relay started" listen=(\S+)`)

		const n = 10
		app := fixture.New(t, d, jetoutbox.Config{SchemaMode: jetoutbox.SchemaValidate})
		appendNumbers(t, app, "orders", "", n)
		appendNumbers(t, app, "hooks", "hook_events", n)
		app.AwaitCount(jetoutbox.Filter{}, 0)

		consumer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("orders"))
		require.NoError(t, err)
		defer consumer.Close()
		ctx, cancel := context.WithTimeout(t.Context(), fixture.Patience)
		defer cancel()
		for i := range n {
			fetches := consumer.PollRecords(ctx, 1)
			require.NoError(t, fetches.Err())
			assert.Equal(t, strconv.Itoa(i), string(fetches.Records()[0].Value))
			assert.Equal(t, strconv.Itoa(i), fixture.Receive(t, bodies))
		}

		status, health := get(t, http.DefaultClient, base+"/healthz")
		assert.Equal(t, http.StatusOK, status)
		assert.Contains(t, health, "@orders")
		_, metrics := get(t, http.DefaultClient, base+"/metrics")
		assert.Regexp(t, `outbox_dequeue_total\{[^}]*orders[^}]*\} 10\n`, metrics)
		assert.Regexp(t, `outbox_backlog\{[^}]*hooks[^}]*\} 0\n`, metrics)
		p.signal(syscall.SIGTERM).exits(0)
		assert.NotContains(t, p.stderr.String(), hookSecret)
	})
}

func TestSIGTERMLetsABatchFinishOrGivesItBack(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		release := make(chan struct{})
		env, bodies := endpoint(t, release)
		app := fixture.New(t, d, jetoutbox.Config{})
		appendNumbers(t, app, "hooks", "hook_events", 1)
		stopInMidRequest := func(grace string) *process {
			sh := shellOn(t, d, append(env, "GRACE="+grace)...)
			sh.write("f.yaml", hookFile)
			p := sh.start("relay", "-c", "f.yaml")
			assert.Equal(t, "0", fixture.Receive(t, bodies))
			p.signal(syscall.SIGTERM).await("relay stopping")
			return p
		}

		stopInMidRequest("3s").exits(0)
		left := app.Entries(jetoutbox.Filter{})
		require.Len(t, left, 1)
		assert.Equal(t, jetoutbox.Due, left[0].State)
		assert.Zero(t, left[0].Attempt)

		p := stopInMidRequest("30s")
		close(release)
		p.exits(0)
		assert.Empty(t, app.Entries(jetoutbox.Filter{}))
	})
}

func TestTheRelayReportsItsRedis(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	env, _ := endpoint(t, nil)
	for url, want := range map[string]string{testdb.Redis(t): "ok", "redis://:hunter2@" + rudeServer(t): "down"} {
		sh := shellOn(t, d, append(env, "REDIS="+url)...)
		sh.write("f.yaml", hookFile)
		sh.ok("migrate", "-c", "f.yaml")
		p := sh.start("relay", "-c", "f.yaml", "--json")
		_, health := get(t, http.DefaultClient, "http://"+p.await(`"listen":"([^"]+)"`)+"/healthz")
		assert.Regexp(t, `"wake_up":\s*\{\s*"status":\s*"`+want, health)
		p.signal(syscall.SIGTERM).exits(0)
		assert.NotRegexp(t, `hunter2|(?m)^[^{\n]`, p.stderr.String(), "the log is JSON, with no password")
	}
}

func TestCheckJudgesTheFileWithoutConnecting(t *testing.T) {
	t.Parallel()
	host := rudeServer(t)
	sh := newShell(t, databaseEnv+"=mysql://u@"+host+"/db", configEnv+"=f.yaml", "HOOK_URL=http://"+host, "HOOK_SECRET="+hookSecret, "BROKERS="+host)
	sh.write("f.yaml", hookFile+kafkaChannel)
	assert.Regexp(t, `hooks +hook_events +webhook +true\norders +jetoutbox +kafka +true\n`, sh.ok("relay", "--check"))
	for text, want := range map[string]string{
		hookFile + "      timout: 1s":                     "f.yaml:15: channels.hooks.sink.timout: unknown key",
		hookFile + "      old_secrets: [hunter2!]":        "f.yaml:11: channels.hooks.sink: webhooksink:",
		hookFile + "wakeup: postgres":                     "f.yaml:15: wakeup: the database is not PostgreSQL",
		"channels: {a: }\nredis: {url: 'x://:hunter2@h'}": "redis.url: want redis://",
		"": "no channels",
	} {
		sh.write("f.yaml", text)
		complaint := sh.fails(exitUsage, "relay", "--check")
		assert.Contains(t, complaint, want)
		assert.NotContains(t, complaint, "hunter2")
	}
}

func TestARelayTellsOfEventsInATableThatItDoesNotRead(t *testing.T) {
	t.Parallel()
	d := testdb.New(t, testdb.SQLite)
	appendNumbers(t, fixture.New(t, d, jetoutbox.Config{}), "hooks", "hook_events", 1)
	env, _ := endpoint(t, nil)
	sh := shellOn(t, d, env...)
	sh.write("outbox.yaml", strings.Replace(hookFile, "table: hook_events", "", 1))
	relay := sh.start("relay", "--config", "outbox.yaml")
	relay.await("channel=hooks reads=jetoutbox found=hook_events")
	relay.signal(syscall.SIGTERM).exits(0)
}
