package library

import (
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
)

var engineName = flag.String("engine", "", "the engine of the tests that do not try each")

func TestMain(m *testing.M) {
	// The tests mostly wait for timeouts, so more may run than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// tape is a state machine that keeps the first byte of each command.
type tape struct {
	text     string
	restores int
}

func (m *tape) Apply(cmd synod.Command) []byte {
	m.text += string(cmd.Data[:min(1, len(cmd.Data))])
	return strconv.AppendInt(nil, int64(len(m.text)), 10)
}

func (m *tape) Freeze() io.WriterTo { return strings.NewReader(m.text) }

func (m *tape) Restore(r io.Reader) error {
	text, err := io.ReadAll(r)
	m.text, m.restores = string(text), m.restores+1
	return err
}

// A port stays bound for the whole test, so that no other program can take it
// while its member is down. Each start of the member gets a lease of it.
type port struct {
	net.Listener
	conns chan net.Conn
}

func newPort(t *testing.T) *port {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	p := &port{Listener: l, conns: make(chan net.Conn)}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			select {
			case p.conns <- conn:
			case <-time.After(20 * time.Millisecond): // the member is down
				_ = conn.Close()
			}
		}
	}()
	t.Cleanup(func() { must(t, l.Close()) })
	return p
}

type lease struct {
	*port
	ended context.Context
	end   func()
}

func (p *port) lease() lease {
	ended, end := context.WithCancel(context.Background())
	return lease{p, ended, end}
}

func (l lease) Close() error {
	l.end()
	return nil
}

func (l lease) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ended.Done():
		return nil, net.ErrClosed
	}
}

// A member is a Node through its restarts.
type member struct {
	*synod.Node
	t    *testing.T
	ctx  context.Context
	cfg  synod.Config
	port *port
	tape *tape
	log  testkit.Log
}

func newMember(t *testing.T, name string) *member {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	m := &member{t: t, ctx: ctx, port: newPort(t)}
	m.cfg = synod.Config{
		Name: name, Dir: filepath.Join(t.TempDir(), name), ClientAddrs: []string{name + ":80"}, Engine: *engineName,
		ElectionTimeout: 100 * time.Millisecond, Logger: slog.New(slog.NewTextHandler(&m.log, nil)),
	}
	m.cfg.Peers = []synod.Peer{m.peer()}
	t.Cleanup(func() {
		cancel()
		if m.Node != nil {
			m.kill()
		}
		if t.Failed() {
			t.Logf("log of %s:\n%s", name, &m.log)
		}
	})
	return m
}

func (m *member) peer() synod.Peer { return synod.Peer{Name: m.cfg.Name, Addr: m.port.Addr().String()} }

func (m *member) start() {
	m.tape = new(tape)
	m.startWith(m.tape)
}

func (m *member) startWith(sm synod.StateMachine) {
	m.t.Helper()
	m.cfg.Listeners = []net.Listener{m.port.lease()}
	node, err := synod.Start(m.cfg, sm)
	must(m.t, err)
	m.Node = node
}

func (m *member) stop() {
	m.t.Helper()
	must(m.t, m.Shutdown(m.ctx))
}

// kill stops the member with no leadership transfer and no seal.
func (m *member) kill() {
	_ = m.Shutdown(cancelled())
	_ = m.Shutdown(context.Background()) // however slow the disk is
}

func (m *member) propose(cmd string) string {
	m.t.Helper()
	result, err := m.Propose(m.ctx, []byte(cmd))
	must(m.t, err)
	return string(result)
}

func (m *member) read() (text string) {
	m.t.Helper()
	must(m.t, m.Read(m.ctx, func() { text = m.tape.text }))
	return text
}

// roles lists the members as of a fresh read, learners in brackets.
func (m *member) roles() string {
	m.t.Helper()
	m.read()
	var names []string
	for _, each := range m.Status().Members {
		if !each.Voter {
			each.Name = "(" + each.Name + ")"
		}
		names = append(names, each.Name)
	}
	return strings.Join(names, " ")
}

func (m *member) await(what string, holds func() bool) {
	m.t.Helper()
	testkit.Eventually(m.t, m.cfg.Name+" for "+what, holds)
}

type cluster []*member

// newCluster returns initial members, one for each letter, that have not been started.
func newCluster(t *testing.T, letters string) (c cluster) {
	for _, letter := range letters {
		c = append(c, newMember(t, string(letter)))
	}
	for _, m := range c {
		m.cfg.Peers = c.peers()
	}
	return c
}

func startCluster(t *testing.T, letters string) cluster { return newCluster(t, letters).start() }

func (c cluster) start() cluster {
	for _, m := range c {
		m.start()
	}
	for _, m := range c {
		must(m.t, m.Ready(m.ctx))
	}
	return c
}

func (c cluster) peers() (peers []synod.Peer) {
	for _, m := range c {
		peers = append(peers, m.peer())
	}
	return peers
}

// newcomer starts a member that waits to be added.
func (c cluster) newcomer(name string) *member {
	m := newMember(c[0].t, name)
	m.cfg.Join, m.cfg.Peers, m.cfg.Engine = true, append(c.peers(), m.peer()), c[0].cfg.Engine
	m.start()
	return m
}

// steady gives the members a timeout that no busy machine will reach, for tests
// that need the leader to stay put.
func (c cluster) steady() cluster {
	for _, m := range c {
		m.cfg.ElectionTimeout = 1500 * time.Millisecond
	}
	return c
}

// outrun proposes until every member of c has dropped the log that it has now, so that
// one which is down will need a snapshot. It returns what that adds to the tape.
func (c cluster) outrun() (text string) {
	for range 4 { // a log is kept back to the snapshot before the last
		slot := c[0].Status().Applied
		for slices.ContainsFunc(c, func(m *member) bool { return m.Status().SnapshotSlot <= slot }) {
			c[0].propose(strings.Repeat("x", 8<<10))
			text += "x"
		}
	}
	return text
}

// lead makes m the leader.
func (m *member) lead() {
	m.t.Helper()
	must(m.t, m.TransferLeadership(m.ctx, m.cfg.Name))
	m.read()
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

var must = testkit.Must

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// matches requires err to match each of want, and no other outcome.
func matches(t *testing.T, err error, want ...error) {
	t.Helper()
	for _, target := range want {
		if !errors.Is(err, target) {
			t.Errorf("error %q does not match %q", err, target)
		}
	}
	for _, outcome := range []error{synod.ErrNotApplied, synod.ErrOutcomeUnknown, synod.ErrResultLost} {
		if errors.Is(err, outcome) && !errors.Is(errors.Join(want...), outcome) {
			t.Errorf("error %q also matches %q", err, outcome)
		}
	}
}
