package configfile_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/jetoutbox/configfile"
	"github.com/jetoutbox/outbox/txctx"
)

type brokerConfig struct {
	Brokers         []string
	Topic, ClientID string
	TLS             bool
	Headers         map[string]string
}

type broker struct {
	config   brokerConfig
	payloads []string
	closed   int
}

func (b *broker) Publish(_ context.Context, batch []jetoutbox.Record) error {
	for _, record := range batch {
		b.payloads = append(b.payloads, string(record.Payload))
	}
	return nil
}

func (b *broker) Close() error { b.closed++; return nil }

// brokers returns parts with two types of sink, and the sinks that they make, by topic.
func brokers() (configfile.Parts, map[string]*broker) {
	made := map[string]*broker{}
	maker := configfile.SinkOf(func(c brokerConfig) (*broker, error) {
		if c.Topic == "" {
			return nil, errors.New("set a topic")
		}
		made[c.Topic] = &broker{config: c}
		return made[c.Topic], nil
	})
	return configfile.Parts{Sinks: map[string]configfile.SinkMaker{"broker": maker, "other": maker}}, made
}

func TestSinksInheritDefaultsOfTheirType(t *testing.T) {
	parts, made := brokers()
	setup, err := mustParse(t, `
channel_defaults:
  sink: {type: broker, brokers: "${BROKERS}", tls: true, headers: {A: "1", B: "2"}}
channels:
  a:
    sink: {topic: a, client_id: 007, tls: false, headers: {B: "3"}}
  b:
    sink: {topic: b}
  c:
    sink: {type: other, topic: c}
  off:
    enabled: false
    sink: {topic: "${UNSET}"}
`, env{"BROKERS": "x:1, y:2"}).Build(parts)
	require.NoError(t, err)
	both := []string{"x:1", "y:2"}
	assert.Equal(t, brokerConfig{Brokers: both, Topic: "a", ClientID: "007", Headers: env{"A": "1", "B": "3"}}, made["a"].config)
	assert.Equal(t, brokerConfig{Brokers: both, Topic: "b", TLS: true, Headers: env{"A": "1", "B": "2"}}, made["b"].config)
	assert.Equal(t, brokerConfig{Topic: "c"}, made["c"].config)
	assert.True(t, setup.Channels["off"].AppendOnly)
	require.NoError(t, errors.Join(setup.Close(), setup.Close()))
	assert.Equal(t, 1, made["a"].closed)
}

func TestBuildPlacesFaultsAndClosesWhatItMade(t *testing.T) {
	parts, made := brokers()
	f := mustParse(t, `wakeup: redis
channels:
  a: {sink: {type: broker, topic: a}}
  b: {sink: {type: pigeon}}
  c: {sink: {type: broker}}
  d:
    sink:
      type: broker
      topik: d
      client_id: ${UNSET}
  e:
`, nil)
	_, err := f.Build(parts)
	for _, want := range []string{
		"f.yaml:1: wakeup: there is no Redis client",
		"f.yaml:4: channels.b.sink: set type to one of: broker, other",
		"f.yaml:5: channels.c.sink: set a topic",
		"f.yaml:9: channels.d.sink.topik: unknown key; the keys here are brokers, client_id, headers, tls, topic",
		"f.yaml:10: channels.d.sink.client_id: the variable UNSET is not set",
		"f.yaml:11: channels.e: it needs a sink",
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, 1, made["a"].closed)
	_, err = f.Build(configfile.Parts{})
	assert.ErrorContains(t, err, "this program has no types of sink")
	assert.ErrorContains(t, configfile.SinkSettings{}.Decode(brokerConfig{}), "pointer to a struct")
}

func TestWakeUpModes(t *testing.T) {
	redis := jetoutbox.MemoryWakeUp()
	build := func(mode string, parts configfile.Parts) *configfile.Setup {
		setup, err := mustParse(t, "wakeup: "+mode, nil).Build(parts)
		require.NoError(t, err)
		return setup
	}
	with := configfile.Parts{Redis: redis}
	assert.Same(t, redis, build("auto", with).Config.WakeUp)
	assert.Same(t, redis, build("redis", with).Config.WakeUp)
	assert.NotSame(t, redis, build("memory", with).Config.WakeUp)
	assert.Nil(t, build("auto", configfile.Parts{}).Config.WakeUp)
	assert.Nil(t, build("postgres", with).Config.WakeUp)
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		_, err := build("postgres", with).Open(t.Context(), txctx.NewManager(d.Open(t), d.Dialect))
		if d.Name == testdb.Postgres {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "f.yaml:1: wakeup: the database is not PostgreSQL")
		}
	})
}

func TestWorkRecordedWhileSwitchedOffRunsOnceOn(t *testing.T) {
	const text = "enabled: ${ON}\nchannels:\n  a: {table: own, sink: {type: broker, topic: a}}"
	testdb.Each(t, func(t *testing.T, d *testdb.Database) {
		parts, made := brokers()
		txm := txctx.NewManager(d.Open(t), d.Dialect)
		for _, step := range []struct {
			on        string
			succeeded int
		}{{"false", 0}, {"true", 4}} {
			setup, err := mustParse(t, text, env{"ON": step.on}).Build(parts)
			require.NoError(t, err)
			outbox, err := setup.Open(t.Context(), txm)
			require.NoError(t, err)
			task := jetoutbox.MustRegister(outbox, "task", func(context.Context) error { return nil })
			channel, _ := outbox.Channel("a")
			require.NoError(t, txm.Run(t.Context(), func(ctx context.Context) error {
				return errors.Join(task.Schedule(ctx), channel.Append(ctx, jetoutbox.Event{PartitionKey: "k", Payload: []byte(step.on)}))
			}))
			summary, err := outbox.Drain(t.Context())
			require.NoError(t, err)
			assert.Equal(t, step.succeeded, summary.Succeeded)
		}
		assert.Equal(t, []string{"false", "true"}, made["a"].payloads)
	})
}

func TestAProgramsOwnSinkReplacesTheFiles(t *testing.T) {
	f, own := mustParse(t, "channels:\n  a: {sink: {type: absent}}", nil), &broker{}
	f.Channels["a"].Config.Sink = own
	setup, err := f.Build(configfile.Parts{})
	require.NoError(t, err)
	assert.Same(t, own, setup.Channels["a"].Sink)
	require.NoError(t, setup.Close())
	assert.Zero(t, own.closed, "it is the program's to close")
}
