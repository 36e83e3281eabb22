package paxos

import (
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
)

func TestALatePreVoteGrantStartsNoLaterBallot(t *testing.T) {
	n := newNode(t)
	n.prepare()
	n.pass(2 * timeout)
	same(t, "requests for the second ballot", len(said[preVoteRequest](n, 3)), 1)
	n.hear(3, header{ballot: 1}, preVoteGrant{})
	same(t, "ballot after a grant of the first", n.Status().Epoch, uint64(1))
	n.hear(3, header{ballot: 2}, preVoteGrant{})
	same(t, "ballot after a grant of the second", n.Status().Epoch, uint64(2))
}

func TestABallotGetsAWholeTimeoutHoweverLongItsPreVoteTook(t *testing.T) {
	n := newNode(t)
	n.pass(2 * timeout)
	n.pass(n.election.Deadline.Sub(n.now) - 1)
	n.hear(2, header{ballot: 1}, preVoteGrant{})
	n.pass(timeout - 1)
	n.hear(2, header{ballot: 1}, promise{})
	same(t, "leader", n.Status().Leader, engine.NodeID(1))
}

func TestAPreVoteIsRefusedOnlyToANodeThatIsFarBehind(t *testing.T) {
	n := newNode(t)
	large := acceptOf(1, chainStart(1, 0), batch(1, 0), batch(1, 0), batch(1, 0), batch(1, 0))
	for i := range large.batches {
		large.batches[i] = make([]byte, n.cfg.WindowBytes*2/5)
	}
	n.hear(2, header{ballot: 1, decided: 5}, large)
	n.Gone(n.now, 2)
	grants := func(decided Slot) int {
		n.hear(3, header{ballot: 2, decided: decided}, preVoteRequest{})
		return len(said[preVoteGrant](n, 3))
	}
	same(t, "grants to a node that lacks more than a window", grants(1), 0)
	same(t, "news for that node", len(said[progress](n, 3)), 1)
	same(t, "grants to a node that lacks less", grants(3), 1)
	n.takeSnapshot()
	same(t, "grants to a node that needs a snapshot", grants(4), 0)
	same(t, "grants to a node that lacks nothing", grants(5), 1)
}
