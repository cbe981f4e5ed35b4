package chaos

import (
	"crypto/rand"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
	"github.com/jetoutbox/outbox/internal/testdb"
	"github.com/jetoutbox/outbox/internal/testproc"
	"github.com/jetoutbox/outbox/internal/testserver"
)

const (
	nodeCount = 4
	// Node 0 only produces, node 1 only works, and the others do both.
	producers = nodeCount - 1
	// survivor is never killed, so that a leak has the whole run to show.
	survivor = nodeCount - 1
)

// node is a place for a process, which is replaced when it is killed.
type node struct {
	role    role
	process *testproc.Process
	proxy   *faultproxy.Proxy // to the database; nil on SQLite
}

// cluster is the processes and all that they depend on.
type cluster struct {
	t        *testing.T
	dir      string
	journal  journal
	server   *testserver.Server // nil on SQLite
	database *testdb.Database
	redis    *faultproxy.Proxy // nil on PostgreSQL
	nodes    []*node
	started  int64
}

func newCluster(t *testing.T, target string, seed uint64, pace time.Duration) *cluster {
	c := &cluster{t: t, dir: t.ArtifactDir()}
	if target == testdb.SQLite {
		c.database = testdb.New(t, target)
	} else {
		c.server = testdb.StartServer(t, target)
		c.database = testdb.On(t, target, c.server.DSN)
	}
	var err error
	c.journal, err = openJournal(c.dir)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.journal.file.Close() })

	shared := role{Seed: seed, Dir: c.dir, Target: target, DSN: c.database.DSN, Pace: pace}
	if target != testdb.Postgres {
		address, err := url.Parse(testdb.Redis(t))
		require.NoError(t, err)
		c.redis = faultproxy.New(t, address.Host)
		address.Host = c.redis.Addr()
		shared.RedisURL, shared.RedisPrefix = address.String(), rand.Text()+":"
	}
	for i := range nodeCount {
		n := &node{role: shared}
		n.role.Produce, n.role.Work, n.role.Sampled = i != 1, i != 0, i == survivor
		if c.server != nil {
			n.proxy = faultproxy.New(t, c.database.Addr)
			n.role.DSN = c.database.Via(n.proxy.Addr()).DSN
		}
		c.nodes = append(c.nodes, n)
	}
	return c
}

func (c *cluster) start(n *node) {
	c.started++
	n.role.Process = c.started
	arg, err := json.Marshal(n.role)
	require.NoError(c.t, err)
	n.process = testproc.Start(c.t, "app", string(arg))
}

func (c *cluster) requireAlive(n *node) {
	if n.process != nil && closed(n.process.Exited())() {
		c.t.Fatalf("process %d ended by itself:\n%s", n.role.Process, n.process.Stderr())
	}
}

// set turns a switch on or off for all processes.
func (c *cluster) set(name string, on bool) {
	path := filepath.Join(c.dir, name)
	if on {
		require.NoError(c.t, os.WriteFile(path, nil, 0o600))
	} else {
		require.NoError(c.t, os.RemoveAll(path))
	}
}
