package library

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestRestartRecoversBeforeStartReturns(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "ab")
	for _, m := range c {
		m.cfg.SnapshotAfter = 1 << 10
	}
	a := c.start()[0]
	for range 20 {
		a.propose("x")
	}
	a.await("a snapshot", func() bool { return a.Status().SnapshotSlot > 0 })
	before := a.Status()
	a.stop()
	c[1].stop()

	a.start()
	a.ReadLocal(func() { equal(t, a.tape.restores, 1) })
	equal(t, a.Status().Applied >= before.SnapshotSlot, true)
	equal(t, a.Status().Self.ID, before.Self.ID)
	c[1].start()
	equal(t, a.propose("y"), "21")
}

func TestCatchUpBySnapshot(t *testing.T) {
	for name, wiped := range map[string]bool{"late": false, "wiped": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "abc")
			for _, m := range c {
				m.cfg.SnapshotAfter = 32 << 10
			}
			a, late := c.start()[0], c[2]
			late.stop()
			if wiped {
				must(t, os.RemoveAll(late.cfg.Dir))
			}
			text := c[:2].outrun()
			late.start()
			equal(t, late.read(), text)
			late.ReadLocal(func() { equal(t, late.tape.restores > 0, true) })

			late.await("its vote", func() bool { return late.TransferLeadership(soon(t), "c") == nil && late.Status().IsLeader() })
			late.propose("")
			a.stop()
			equal(t, late.propose("y"), strconv.Itoa(len(text)+1)) // which needs its vote
		})
	}
}

func TestDamagedMemberResyncs(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "abc")
	a := c[0]
	a.propose("the last write")
	a.stop()

	files, err := filepath.Glob(filepath.Join(a.cfg.Dir, "*"))
	must(t, err)
	rotted := 0
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		if i := bytes.Index(content, []byte("the last write")); i >= 0 {
			content[i] ^= 1
			must(t, os.WriteFile(file, content, 0o600))
			rotted++
		}
	}
	equal(t, rotted > 0, true)
	a.start()
	equal(t, a.read(), "t")
	equal(t, strings.Contains(a.log.String(), "is damaged; resyncing"), true)
}

func TestBadConfig(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "ab")
	a, b := c[0].peer(), c[1].peer()
	for want, spoil := range map[string]func(*synod.Config){
		"data directory":        func(c *synod.Config) { c.Dir = "" },
		"not in the list":       func(c *synod.Config) { c.Name = "z" },
		"must differ":           func(c *synod.Config) { c.Peers = []synod.Peer{a, {Name: "b", Addr: a.Addr}} },
		"both name and address": func(c *synod.Config) { c.Peers = []synod.Peer{a, {Name: "a", Addr: b.Addr}} },
		"name takes":            func(c *synod.Config) { c.Peers = []synod.Peer{a, {Addr: b.Addr}} },
		`"nowhere"`:             func(c *synod.Config) { c.Peers = []synod.Peer{a, {Name: "b", Addr: "nowhere"}} },
		`"127.0.0.1:70000"`:     func(c *synod.Config) { c.Peers = []synod.Peer{a, {Name: "b", Addr: "127.0.0.1:70000"}} },
		"at most 64":            func(c *synod.Config) { c.Peers = append(make([]synod.Peer, 64), a) },
		"to join":               func(c *synod.Config) { c.Join, c.Peers = true, []synod.Peer{a} },
		"no engine":             func(c *synod.Config) { c.Engine = "zab" },
		"election timeout is":   func(c *synod.Config) { c.ElectionTimeout = 250 },
		"heartbeat interval":    func(c *synod.Config) { c.HeartbeatInterval = time.Second },
		"must not be negative":  func(c *synod.Config) { c.SnapshotAfter = -1 },
		"16 client addresses":   func(c *synod.Config) { c.ClientAddrs = make([]string, 17) },
		"a listener is nil":     func(c *synod.Config) { c.Listeners = append(c.Listeners, nil) },
	} {
		cfg, listener := c[0].cfg, c[0].port.lease()
		cfg.Listeners = []net.Listener{listener}
		spoil(&cfg)
		_, err := synod.Start(cfg, new(tape))
		testkit.WantError(t, err, want)
		equal(t, listener.ended.Err() != nil, true)
	}
	_, err := synod.Start(c[0].cfg, nil)
	testkit.WantError(t, err, "state machine")
	_, err = os.Stat(c[0].cfg.Dir)
	matches(t, err, os.ErrNotExist)
}

func TestDirectoryAndPortAreGuarded(t *testing.T) {
	t.Parallel()
	a, b := startCluster(t, "a")[0], newMember(t, "b")
	a.propose("x")
	intrude := func() error {
		b.cfg.Dir, b.cfg.Listeners = a.cfg.Dir, []net.Listener{b.port.lease()}
		_, err := synod.Start(b.cfg, new(tape))
		return err
	}
	testkit.WantError(t, intrude(), "locked by a running member")
	a.stop()
	testkit.WantError(t, intrude(), `belongs to member "a"`)

	a.cfg.Listeners = nil // so it binds its address, which the test holds
	_, err := synod.Start(a.cfg, new(tape))
	testkit.WantError(t, err, "cannot listen for peers")

	a.start() // no failure has kept the lock, or harmed the data
	equal(t, a.read(), "x")
}

func TestMemberAtAnotherAddressSaysSo(t *testing.T) {
	t.Parallel()
	a := startCluster(t, "a")[0]
	elsewhere := synod.Peer{Name: "a", Addr: newPort(t).Addr().String()}
	a.propose("x")
	a.stop()
	a.cfg.Peers = []synod.Peer{elsewhere}
	a.start() // nobody has to find a sole member
	equal(t, a.read(), "x")
	equal(t, strings.Count(a.log.String(), "not at its recorded peer address"), 1)

	c := startCluster(t, "ab")
	a = c[0]
	a.propose("y")
	a.stop()
	cfg := a.cfg
	cfg.Peers, cfg.Listeners = []synod.Peer{elsewhere, c[1].peer()}, []net.Listener{a.port.lease()}
	_, err := synod.Start(cfg, new(tape))
	testkit.WantError(t, err, "has the peer address "+a.peer().Addr)
	testkit.WantError(t, err, "would not find it at "+elsewhere.Addr)
	testkit.WantError(t, err, "synod member move")
	a.start()
	equal(t, a.read(), "y")
}

type unrestorable struct{ tape }

var errUnrestorable = errors.New("no such format")

func (*unrestorable) Restore(io.Reader) error { return errUnrestorable }

func TestFailedRestoreFailsStartAndLosesNothing(t *testing.T) {
	t.Parallel()
	a := newMember(t, "a")
	a.cfg.SnapshotAfter = 1
	a.start()
	a.propose("x")
	a.await("a snapshot", func() bool { return a.Status().SnapshotSlot > 0 })
	a.stop()
	a.cfg.Listeners = []net.Listener{a.port.lease()}
	_, err := synod.Start(a.cfg, new(unrestorable))
	matches(t, err, errUnrestorable)
	a.start()
	equal(t, a.read(), "x")
}

// refusedOnce has the stranger come back, and requires a single line about it.
func refusedOnce(m, stranger *member, cause string) {
	m.t.Helper()
	m.await("a refusal", func() bool { return strings.Contains(m.log.String(), cause) })
	stranger.kill()
	stranger.start()
	matches(m.t, stranger.Ready(soon(m.t)), context.DeadlineExceeded)
	equal(m.t, strings.Count(m.log.String(), cause), 1)
}

func TestPeerOfAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "ab")
	a, b := c[0], c[1]
	a.kill()
	b.kill()
	// A new cluster takes over a's address, where b still looks for it.
	a.cfg.Dir, a.cfg.Peers, a.cfg.Token = t.TempDir(), []synod.Peer{a.peer()}, "new"
	a.start()
	a.propose("x")
	b.start()
	refusedOnce(a, b, "another cluster")
	equal(t, a.read(), "x")
	equal(t, a.roles(), "a")
}

func TestPeerWithOtherInitialMembersIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "abc")
	a, b := c[0], c[1]
	b.cfg.Peers = c[:2].peers()
	a.start()
	b.start()
	refusedOnce(a, b, "another list of initial members")
	equal(t, a.Status().ClusterID, 0)
}

func TestGarbageOnThePeerPort(t *testing.T) {
	t.Parallel()
	a := startCluster(t, "a")[0]
	for _, garbage := range []string{"GET / HTTP/1.1\r\n\r\n", "\x00", "\xff"} {
		conn, err := new(net.Dialer).DialContext(a.ctx, "tcp", a.peer().Addr)
		must(t, err)
		must(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
		_, _ = io.WriteString(conn, strings.Repeat(garbage, 1000)) // it may be cut off
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the connection that sent %q was kept", garbage)
		}
		must(t, conn.Close())
	}
	equal(t, a.propose("x"), "1")
}

func TestAStrangersFileIsNotOverwritten(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "member")
	if err := os.WriteFile(file, []byte("somebody's notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := synod.Start(synod.Config{Name: "a", Dir: dir, Peers: []synod.Peer{{Name: "a", Addr: "127.0.0.1:0"}}}, new(tape))
	if err == nil || !strings.Contains(err.Error(), "use an empty directory") {
		t.Fatalf("got %v, want a refusal", err)
	}
	if kept, _ := os.ReadFile(file); string(kept) != "somebody's notes" {
		t.Fatalf("the file now holds %q", kept)
	}
}
