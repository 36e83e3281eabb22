package raft

import (
	"slices"
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
)

// newFollower returns a node that follows member 2 in term 1. It has two entries, and has committed one.
func newFollower(t *testing.T) *node { return nodeAt(t, 0) }

func TestALatePreVoteGrantStartsNoLaterTerm(t *testing.T) {
	n := newFollower(t)
	n.pass(2 * timeout)
	n.hear(2, 2, preVoteGrant{})
	n.pass(2 * timeout)
	if n.hear(3, 2, preVoteGrant{}); n.term != 2 {
		t.Fatalf("a second grant of term 2 led to term %d", n.term)
	}
	if n.hear(3, 3, preVoteGrant{}); n.term != 3 {
		t.Fatalf("a grant of term 3 led to term %d", n.term)
	}
}

func TestAnElectionGetsAWholeTimeoutHoweverLongItsPreVoteTook(t *testing.T) {
	n := newFollower(t)
	n.pass(2 * timeout)
	n.pass(n.election.Deadline.Sub(n.now) - 1)
	n.hear(2, 2, preVoteGrant{})
	n.pass(timeout - 1)
	if n.hear(2, 2, voteGrant{}); n.Status().Leader != 1 {
		t.Fatal("the node gave up its election before the vote came")
	}
}

func TestAVoterCampaignsUntilItsRemovalIsCommitted(t *testing.T) {
	n := newFollower(t)
	without := engine.Membership{Since: 3, Voters: members(2, 3)}
	n.hear(2, 1, appendOf(entryID{2, 1}, 2, entryHead{term: 1, membership: &without}))
	if n.pass(2 * timeout); n.candidate == nil {
		t.Error("the node does not campaign, although its log may be the only one that can win")
	}
	n.hear(2, 1, commitNotice{entryID{3, 1}})
	if n.pass(2 * timeout); n.candidate != nil {
		t.Error("the node campaigns, although it knows that it has been removed")
	}
}

func TestASnapshotOfALaterTermEndsThePresentOne(t *testing.T) {
	n := newFollower(t)
	n.snapshotMeta.Position = engine.Position{Slot: 9, EngineState: engineStateOf(3)}
	n.Snapshotted(n.now, n.snapshotMeta)
	n.hear(2, 2, heartbeat{})
	if s := n.Status(); s.Epoch != 3 || s.Leader != 0 {
		t.Errorf("the node follows %d in term %d, want nobody in term 3", s.Leader, s.Epoch)
	}
}

func TestALeaderInvitesOnlyItsTransferee(t *testing.T) {
	n := newFollower(t)
	n.pass(2 * timeout)
	n.hear(2, 2, preVoteGrant{})
	n.hear(2, 2, voteGrant{})
	n.hear(3, 2, appendAck{entryID{3, 2}})
	invited := func() (ids []engine.NodeID) {
		n.Poll(n.now)
		for _, p := range n.out.Packets {
			if kind, _ := PeekMessage(p.Head); kind == "timeout-now" {
				ids = append(ids, p.To)
			}
		}
		return ids
	}
	if ids := invited(); len(ids) > 0 {
		t.Errorf("with no transfer in progress, it invited %v", ids)
	}
	n.Transfer(n.now, 3)
	if ids := invited(); !slices.Equal(ids, []engine.NodeID{3}) {
		t.Errorf("in a transfer to member 3, it invited %v", ids)
	}
}
