package library

import (
	"testing"
	"time"

	"github.com/synod/synod"
)

func TestHealthAndMetrics(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "abc")
	a := c[0]
	a.propose("x")
	a.await("a round trip to each peer, and a sync", func() bool {
		m := a.Metrics()
		return a.Status().Tolerates == 1 && m.Syncs.Count > 0 && m.Peers[0].RoundTrips.Count > 0 && m.Peers[1].RoundTrips.Count > 0
	})
	m := a.Metrics()
	equal(t, m.Syncs.Buckets[16384*time.Millisecond], m.Syncs.Count)
	equal(t, m.LeaderChanges > 0, true)
	equal(t, a.Status().Peers[0].SkewBound > 0, true)

	a.await("each peer's term", func() bool {
		s := a.Status()
		return s.Term > 0 && s.Peers[0].Term == s.Term && s.Peers[1].Term == s.Term
	})

	c[2].kill()
	a.await("the loss of c", func() bool {
		s := a.Status()
		return s.Tolerates == 0 && s.Peers[0].Answers && !s.Peers[1].Answers
	})
	c[1].kill()
	a.await("the loss of the quorum", func() bool { return a.Status().Tolerates == -1 })
}

func TestANewcomerWithNoNameTakesOneAndKeepsItsID(t *testing.T) {
	t.Parallel()
	a, b := startCluster(t, "a")[0], newMember(t, "b")
	add := synod.Change{Candidates: []synod.Peer{{Addr: b.peer().Addr}}}
	a.change(add)
	invited := a.Status().Members[0]
	equal(t, invited.Name, b.peer().Addr)
	equal(t, invited.Candidate && !invited.Started && !invited.Voter, true)
	a.propose("x")

	b.cfg.Join, b.cfg.Peers = true, cluster{a, b}.peers()
	b.start()
	b.await("its promotion", func() bool { return b.Status().Self.Voter })
	equal(t, b.Status().Self.ID, invited.ID)
	a.change(add)
	equal(t, a.roles(), "a b")
}

func TestAMemberMoves(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "ab")
	a, b := c[0], c[1]
	id, port := b.Status().Self.ID, newPort(t)
	matches(t, a.ChangeMembers(a.ctx, synod.Change{Moves: []synod.Peer{{Name: "b", Addr: a.peer().Addr}}}), synod.ErrNotApplied, synod.ErrInvalidChange)
	b.change(synod.Change{Moves: []synod.Peer{{Name: "b", Addr: port.Addr().String()}}})
	equal(t, a.propose("x"), "1") // which needs b, still at its old address

	b.stop()
	b.port = port
	b.cfg.Peers = c.peers()
	b.start()
	equal(t, b.propose("y"), "2")
	equal(t, b.Status().Self.ID, id)
}
