package pbft

import (
	"slices"
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// unanswered has the others tell voter 3 where they stand, and send it nothing else. It
// returns those whom the voter asks for decisions, in order.
func (g *rig) unanswered(beats int, statuses [3]message.Status) (asked []int) {
	for range beats {
		g.now = g.now.Add(beat)
		for from, status := range statuses {
			status.Voting, status.Active = true, true
			g.say(from, 3, status)
		}
		for _, d := range g.drain(3) {
			if is[message.Ask](&d) {
				asked = append(asked, d.to)
			}
		}
	}
	return asked
}

func TestALaggardTriesEachSourceInTurnAndThePrimaryLast(t *testing.T) {
	g := newRig(t, -1)
	ahead := message.Status{Decided: g.nodes[3].Status().Decided + 1}
	asked := g.unanswered(70, [3]message.Status{ahead, ahead, ahead})
	if len(asked) < 6 || asked[2] != 0 {
		t.Fatalf("it asked %v", asked)
	}
	for _, round := range [][]int{asked[:3], asked[3:6]} {
		if !slices.Equal(slices.Sorted(slices.Values(round)), []int{0, 1, 2}) {
			t.Errorf("it asked %v", asked)
		}
	}
}

func TestALaggardAsksItsOnlySourceAgain(t *testing.T) {
	g := newRig(t, -1)
	tip := g.nodes[3].Status().Decided
	asked := g.unanswered(20, [3]message.Status{{Decided: tip}, {Decided: tip + 1}, {Decided: tip}})
	if len(asked) < 2 || slices.ContainsFunc(asked, func(voter int) bool { return voter != 1 }) {
		t.Errorf("it asked %v, though only voter 1 is ahead", asked)
	}
}

// The only node in reach is no further on, and has yet to be readmitted itself.
func TestANodeThatDoesNotVoteKeepsAQuestionOpenEvenWithAPoorSource(t *testing.T) {
	for _, votes := range []bool{true, false} {
		g := newRig(t, -1)
		self := g.voters[3].ID
		if !votes {
			self += 1 << 33
		}
		g.nodes[3] = g.startAs(t, self, 3, -1)
		g.now = g.now.Add(10 * beat)
		g.drain(3)
		g.now = g.now.Add(2 * beat)
		g.say(1, 3, message.Status{})
		if asks := slices.ContainsFunc(g.drain(3), func(d delivery) bool { return d.to == 1 && is[message.Ask](&d) }); asks == votes {
			t.Errorf("it votes: %t; it asks: %t", votes, asks)
		}
	}
}

func TestALaggardFetchesASnapshotOnlyIfTheLogIsGone(t *testing.T) {
	for _, gone := range []engine.Slot{0, 1} { // of the slots that it lacks
		g := newRig(t, -1)
		ahead := message.Status{Released: g.nodes[3].Status().Decided + gone, Decided: 100, Snapshot: message.Snapshot{Slot: 90}}
		asked := g.unanswered(5, [3]message.Status{ahead, ahead, ahead})
		if g.fetching[3] != (gone > 0) || (len(asked) == 0) != (gone > 0) {
			t.Errorf("with %d slots gone it asked %v for the log, and fetches a snapshot: %t", gone, asked, g.fetching[3])
		}
	}
}

func TestAnAnswerHoldsTheDecisionsThatFitInABatchAndAtLeastOne(t *testing.T) {
	for size, want := range map[int]int{batchBytes / 2: 2, batchBytes/2 + 1: 1, 2 * batchBytes: 1} {
		g := newRig(t, -1)
		from := g.nodes[1].Status().Decided + 1
		g.batchSize = size - engine.SlotOverhead
		g.pass(4)
		g.say(3, 1, message.Ask{From: from})
		sent := g.drain(1)
		if len(sent) != 1 || !is[message.Decisions](&sent[0]) || len(sent[0].batches) != 2*want {
			t.Errorf("decisions of %d bytes were not sent in one packet of %d", size, want)
		}
	}
}
