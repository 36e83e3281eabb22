package pbft

import (
	"testing"

	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

func TestAVoterThatMissesEveryCheckpointIsSentTheStableOne(t *testing.T) {
	g := newRig(t, -1)
	g.tamper = func(d *delivery) bool { return d.to != 3 || !is[message.Checkpoint](d) }
	g.pass(message.Window + checkpointInterval)
	g.down[2] = true // so the others need its votes, beyond its first watermarks
	before := g.nodes[0].Status().Decided
	g.pass(5)
	if after := g.nodes[0].Status().Decided; after != before+5 {
		t.Errorf("five proposals took the log from slot %d to %d", before, after)
	}
}

func TestLostViewChangesAreSentAgainBeforeTheViewTimesOut(t *testing.T) {
	g := newRig(t, -1)
	g.tamper = func(d *delivery) bool { return !is[message.ViewChange](d) }
	g.endView(0, 0, 1, 2, 3)
	g.pass(1)
	if g.nodes[1].view.active {
		t.Fatal("the view began without view changes")
	}
	g.tamper = nil
	g.pass(6)
	for i, p := range g.nodes {
		if s := p.Status(); s.Leader != g.voters[1].ID {
			t.Errorf("voter %d follows %x in epoch %d", i, s.Leader, s.Epoch)
		}
	}
}

// A voter that makes no progress because there is none to make is not on a slow link.
func TestAQuietSpellDoesNotDelayRetransmission(t *testing.T) {
	g := newRig(t, -1)
	g.idle = true
	g.pass(80)
	before := g.nodes[0].Status().Decided
	g.idle, g.tamper = false, func(d *delivery) bool { return !is[message.PrePrepare](d) }
	g.pass(1)
	g.idle, g.tamper = true, nil
	g.pass(8)
	if after := g.nodes[0].Status().Decided; after != before+1 {
		t.Errorf("a proposal that was lost once took the log from slot %d to %d", before, after)
	}
}
