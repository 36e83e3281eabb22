package library

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestStatus(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "abc").steady()
	a, b := c[0], c[1]
	a.start()
	b.start()
	a.await("word of b", func() bool { return slices.Equal(a.Status().WaitingFor, []string{"c"}) })
	equal(t, a.Status().ClusterID, 0)
	matches(t, a.Ready(soon(t)), context.DeadlineExceeded)
	must(t, a.Snapshot(a.ctx)) // of nothing

	c[2:].start()
	b.lead()
	b.propose("x")
	for _, m := range c {
		equal(t, m.roles(), "a b c")
		s := m.Status()
		equal(t, synod.Peer{Name: s.Leader.Name, Addr: s.Leader.Addr}, b.peer())
		equal(t, strings.Join(s.Leader.ClientAddrs, ","), "b:80")
		equal(t, s.Leader.ID, b.Status().Self.ID)
		equal(t, s.IsLeader(), m == b)
		equal(t, s.ClusterID, b.Status().ClusterID)
		if s.ClusterID == 0 || !s.Self.Voter || s.Engine != cmp.Or(*engineName, "raft") || s.Applied == 0 || s.Decided < s.Applied || len(s.WaitingFor) > 0 {
			t.Errorf("status of %s: %+v", m.cfg.Name, s)
		}
	}
}

func TestLeadership(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "abc").steady().start()
	a, b := c[0], c[1]
	a.lead()
	updates, unread := b.Leadership(b.ctx), b.Leadership(b.ctx)
	last := <-updates
	equal(t, last.Leader.Name, "a")

	must(t, c[2].TransferLeadership(a.ctx, "b"))
	for s := range updates {
		if s.Term < last.Term || s.Term == last.Term && s.Leader.Name == last.Leader.Name {
			t.Errorf("leader %q in term %d follows %q in term %d", s.Leader.Name, s.Term, last.Leader.Name, last.Term)
		}
		if last = s; s.IsLeader() {
			break
		}
	}
	equal(t, last.Leader.Name, "b")

	for range b.Leadership(cancelled()) { // ends, since its context has
		equal(t, b.Err(), nil)
	}
	b.kill()
	for _, channel := range []<-chan synod.Status{updates, unread} {
		final := last
		for final = range channel {
			t.Logf("leader %q in term %d", final.Leader.Name, final.Term)
		}
		equal(t, final.Leader.Name, "")
	}
}

func TestStoppedNodeIsNeitherLeaderNorReady(t *testing.T) {
	t.Parallel()
	a := startCluster(t, "a")[0]
	equal(t, a.Status().IsLeader(), true)
	a.stop()
	a.stop()
	<-a.Done()
	equal(t, a.Status().IsLeader(), false)
	matches(t, a.Ready(a.ctx), synod.ErrStopped)
	matches(t, a.Read(a.ctx, func() { t.Error("a stopped member served a read") }), synod.ErrStopped)
	matches(t, a.ChangeMembers(a.ctx, synod.Change{}), synod.ErrNotApplied, synod.ErrStopped)
}

func TestStuckMachineHoldsOnlyTheDirectory(t *testing.T) {
	t.Parallel()
	a, g := newMember(t, "a"), &gated{entered: make(chan struct{}), open: make(chan struct{})}
	a.startWith(g)
	go func() { _, _ = a.Propose(a.ctx, []byte("x")) }()
	<-g.entered
	err := a.Shutdown(cancelled())
	matches(t, err, context.Canceled)
	testkit.WantError(t, err, "stays locked")

	<-a.Done()
	equal(t, a.Status().IsLeader(), false)
	matches(t, a.Ready(a.ctx), synod.ErrStopped)
	_, err = a.Propose(a.ctx, nil)
	matches(t, err, synod.ErrNotApplied, synod.ErrStopped)
	_, err = synod.Start(a.cfg, new(tape))
	testkit.WantError(t, err, "locked by a running member")

	close(g.open)
	a.stop()
	a.start()
	equal(t, a.read(), "x")
}

func TestWaitApplied(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "ab")
	a, b := c[0], c[1]
	a.propose("x")
	slot := a.Status().Applied
	reached, err := b.WaitApplied(b.ctx, slot)
	must(t, err)
	equal(t, reached >= slot, true)
	b.ReadLocal(func() { equal(t, b.tape.text, "x") })

	_, err = b.WaitApplied(soon(t), slot+1000)
	matches(t, err, context.DeadlineExceeded)
	go b.kill()
	_, err = b.WaitApplied(b.ctx, slot+1000)
	matches(t, err, synod.ErrStopped)
}
