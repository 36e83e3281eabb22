package library

import (
	"context"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
)

func (m *member) change(change synod.Change) {
	m.t.Helper()
	must(m.t, m.ChangeMembers(m.ctx, change))
}

func (m *member) awaitRemoval() {
	m.t.Helper()
	m.await("its removal", func() bool { return m.Err() != nil })
	matches(m.t, m.Shutdown(m.ctx), synod.ErrRemoved)
	_, err := m.Propose(m.ctx, nil)
	matches(m.t, err, synod.ErrNotApplied, synod.ErrStopped, synod.ErrRemoved)
}

func TestAddPromoteAndDemote(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "a")
	a, b, learner := c[0], c.newcomer("b"), c.newcomer("c")
	a.propose("x")
	add := synod.Change{Voters: []synod.Peer{b.peer()}, Learners: []synod.Peer{learner.peer()}}
	a.change(add)
	b.change(add)
	equal(t, b.roles(), "a b (c)")
	equal(t, learner.propose("y"), "2")
	matches(t, a.TransferLeadership(a.ctx, "c"), synod.ErrInvalidChange)

	learner.change(synod.Change{Voters: []synod.Peer{{Name: "c"}}, Learners: []synod.Peer{{Name: "a"}}})
	equal(t, a.roles(), "(a) b c")
	a.stop()
	equal(t, b.propose("z"), "3")
}

func TestAbsentNewcomerStaysALearner(t *testing.T) {
	t.Parallel()
	a, b := startCluster(t, "a")[0], newMember(t, "b")
	add := synod.Change{Voters: []synod.Peer{b.peer()}}
	ctx, cancel := context.WithCancel(a.ctx)
	outcome := make(chan error, 1)
	go func() { outcome <- a.ChangeMembers(ctx, add) }()
	a.await("the invitation", func() bool { return a.roles() == "a (b)" })
	cancel()
	matches(t, <-outcome, synod.ErrOutcomeUnknown, context.Canceled)
	a.propose("x")

	b.cfg.Join, b.cfg.Peers = true, cluster{a, b}.peers()
	b.start()
	a.change(add)
	equal(t, b.roles(), "a b")
}

func TestReplaceEveryMember(t *testing.T) {
	t.Parallel()
	old := startCluster(t, "abc")
	old[0].propose("x")
	fresh := cluster{old.newcomer("d"), old.newcomer("e"), old.newcomer("f")}
	old[0].change(synod.Change{Voters: fresh.peers(), Remove: []string{"a", "b", "c"}})
	for _, m := range old {
		m.awaitRemoval()
	}
	equal(t, fresh[0].propose("y"), "2")
	for _, m := range fresh {
		equal(t, m.roles(), "d e f")
	}
	for _, m := range fresh {
		m.stop()
	}
	equal(t, fresh.start()[1].read(), "xy")
}

func TestRemoveSelfAndLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "abcd")
	c[0].lead()
	c[3].change(synod.Change{Remove: []string{"d"}}) // a follower, by itself
	c[3].awaitRemoval()
	c[1].change(synod.Change{Remove: []string{"a"}}) // the leader, by another
	c[0].awaitRemoval()
	c[1].lead()
	c[1].change(synod.Change{Remove: []string{"b"}}) // the leader, by itself
	c[1].awaitRemoval()
	equal(t, c[2].roles(), "c")
	equal(t, c[2].propose("x"), "1")
}

func TestInvalidChanges(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "ab")
	a, elsewhere := c[0], newMember(t, "z").peer().Addr
	for want, change := range map[string]synod.Change{
		"no voter":          {Remove: []string{"a", "b"}},
		"twice":             {Voters: []synod.Peer{{Name: "a"}}, Remove: []string{"a"}},
		"needs an address":  {Voters: []synod.Peer{{Name: "z"}}},
		"host:port":         {Learners: []synod.Peer{{Name: "z", Addr: "nowhere"}}},
		"name takes":        {Learners: []synod.Peer{{}}},
		"must be a member":  {Moves: []synod.Peer{{Name: "z", Addr: elsewhere}}},
		"move it first":     {Voters: []synod.Peer{{Name: "b", Addr: elsewhere}}},
		"address of member": {Voters: []synod.Peer{{Name: "z", Addr: a.peer().Addr}}},
	} {
		err := a.ChangeMembers(a.ctx, change)
		matches(t, err, synod.ErrNotApplied, synod.ErrInvalidChange)
		testkit.WantError(t, err, want)
	}
	matches(t, a.TransferLeadership(a.ctx, "z"), synod.ErrInvalidChange)
	equal(t, a.roles(), "a b")
}

func TestLeaderStepsAside(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "abc").steady().start()
	c[0].lead()
	must(t, c[0].TransferLeadership(c[0].ctx, ""))
	equal(t, c[0].Status().IsLeader(), false)

	c[0].lead()
	term := c[0].Status().Term
	c[0].stop()
	// No waiting: the transferee was elected before Shutdown returned.
	equal(t, max(c[1].Status().Term, c[2].Status().Term), term+1)
	equal(t, c[1].propose("x"), "1")
}
