package faultproxy_test

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetoutbox/outbox/internal/faultproxy"
)

// fixture is a proxy in front of a listener whose connections the test drives.
type fixture struct {
	*faultproxy.Proxy
	t      *testing.T
	target net.Listener
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	t.Parallel()
	target, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = target.Close() })
	return fixture{faultproxy.New(t, target.Addr().String()), t, target}
}

func (f fixture) keep(conn net.Conn, err error) end {
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return end{conn, f.t}
}

func (f fixture) dial() end { return f.keep(net.Dial("tcp", f.Addr())) }

func (f fixture) connect() (client, server end) { return f.dial(), f.keep(f.target.Accept()) }

type end struct {
	net.Conn
	t *testing.T
}

func (e end) send(text string) {
	e.t.Helper()
	_, err := io.WriteString(e, text)
	require.NoError(e.t, err)
}

func (e end) expect(want string) {
	e.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(e, got)
	require.NoError(e.t, err)
	require.Equal(e.t, want, string(got))
}

func (e end) expectCut() {
	e.t.Helper()
	got, err := io.ReadAll(e)
	require.NotErrorIs(e.t, err, os.ErrDeadlineExceeded)
	require.Empty(e.t, string(got))
}

func (e end) expectSilence() {
	e.t.Helper()
	require.NoError(e.t, e.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	_, err := e.Read(make([]byte, 1))
	require.ErrorIs(e.t, err, os.ErrDeadlineExceeded)
	require.NoError(e.t, e.SetReadDeadline(time.Now().Add(time.Minute)))
}

func roundTrip(client, server end, text string) {
	client.t.Helper()
	client.send(text)
	server.expect(text)
	server.send("ok")
	client.expect("ok")
}

func TestLastBytesArriveBeforeTheClose(t *testing.T) {
	f := newFixture(t)
	f.SetDelay(10 * time.Millisecond)
	client, server := f.connect()
	client.send("bye")
	require.NoError(t, client.Close())
	server.expect("bye")
	server.expectCut()
}

func TestCutAllEndsOpenConnectionsOnly(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	roundTrip(client, server, "before")
	f.CutAll()
	client.expectCut()
	server.expectCut()
	client, server = f.connect()
	roundTrip(client, server, "after")
}

func TestRefuseTurnsAwayNewConnectionsUntilResume(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	f.Refuse()
	f.dial().expectCut()
	roundTrip(client, server, "still open")
	f.Resume()
	client, server = f.connect()
	roundTrip(client, server, "back")
}

func TestStallHoldsBothDirectionsUntilResume(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	f.Stall()
	client.send("request")
	server.send("answer")
	server.expectSilence()
	client.expectSilence()
	f.Resume()
	server.expect("request")
	client.expect("answer")
}

func TestCloseEndsStalledConnections(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	f.Stall()
	client.send("held")
	f.Close()
	client.expectCut()
	server.expectCut()
}

func TestDelayIsAddedToEachRoundTrip(t *testing.T) {
	const delay = 30 * time.Millisecond
	f := newFixture(t)
	client, server := f.connect()
	f.SetDelay(delay)
	start := time.Now()
	roundTrip(client, server, "one")
	roundTrip(client, server, "two")
	assert.GreaterOrEqual(t, time.Since(start), 2*delay)
}

func TestCutBeforeKeepsTheRequestFromTheServerOnce(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	cut := f.CutBefore("COMMIT")
	roundTrip(client, server, "insert")
	client.send("\xff\x00Commit")
	server.expectCut()
	client.expectCut()
	<-cut
	client, server = f.connect()
	roundTrip(client, server, "commit")
}

func TestCutAfterKeepsTheAnswerFromTheClient(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	cut := f.CutAfter("commit")
	client.send("COMMIT")
	server.expect("COMMIT")
	server.expectSilence() // the server has time to act
	server.send("ok")
	client.expectCut()
	<-cut
}

func TestTextIsFoundAcrossPackets(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	f.CutBefore("commit")
	for _, part := range []string{"begin; co", "m", "mi"} {
		client.send(part)
		server.expect(part)
	}
	client.send("t")
	server.expectCut()
}

func TestStallBeforeDeliversTheRequestLateThoughTheClientHasGone(t *testing.T) {
	const stall = 100 * time.Millisecond
	f := newFixture(t)
	client, server := f.connect()
	over, start := f.StallBefore("commit", stall), time.Now()
	client.send("COMMIT")
	require.NoError(t, client.Close())
	server.expect("COMMIT")
	assert.GreaterOrEqual(t, time.Since(start), stall)
	<-over
}

func TestStallAfterHoldsOnlyThatConnectionsAnswer(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	over := f.StallAfter("commit", time.Hour)
	client.send("COMMIT")
	server.expect("COMMIT")
	server.send("ok")
	client.expectSilence()
	other, otherServer := f.connect()
	roundTrip(other, otherServer, "commit")
	f.CutAll()
	<-over

	client, server = f.connect()
	f.StallAfter("commit", 10*time.Millisecond)
	roundTrip(client, server, "commit")
}
