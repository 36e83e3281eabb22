package pbft

import (
	"slices"
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

var forgery = []engine.FaultKind{engine.Forgery}

func viewChangeOf(voter message.Voter, view message.View, prepared ...message.Proof) message.ViewChange {
	m := message.ViewChange{View: view, Prepared: prepared}
	m.Vote = message.Vote{Voter: voter, Signature: signatureOf(voter, m.Statement())}
	return m
}

func proofOf(claim message.Claim, view message.View, slot engine.Slot, e message.Entry) message.Proof {
	return message.Proof{Entry: e, Certificate: certificateOf(message.Statement{Claim: claim, View: view, Slot: slot, Digest: e.Digest()}, 0, 1, 2)}
}

func TestAVoterWithNoComplaintOfItsOwnLeavesOnTheSecond(t *testing.T) {
	g := newRig(t, -1)
	for _, step := range []struct {
		from message.Voter
		want message.View
	}{{2, 0}, {2, 0}, {3, 1}} {
		g.say(int(step.from), 1, message.Complaint{Signature: signatureOf(step.from, message.Complaint{}.Statement())})
		if view := g.nodes[1].view.number; view != step.want {
			t.Fatalf("a complaint by voter %d left it in view %d", step.from, view)
		}
	}
}

func TestAViewChangeWithAnyFlawIsRefused(t *testing.T) {
	prepared := func(view message.View, slot engine.Slot) message.Proof {
		return proofOf(message.Prepares, view, slot, message.Entry{})
	}
	unsigned, otherEntry := viewChangeOf(3, 1), prepared(0, 1)
	unsigned.Signature[0]++
	otherEntry.Entry.Step++
	for flaw, m := range map[string]message.ViewChange{
		"":                           viewChangeOf(3, 1, prepared(0, 1), prepared(0, message.Window)),
		"a bad signature":            unsigned,
		"another voter's name":       viewChangeOf(2, 1),
		"a slot twice":               viewChangeOf(3, 1, prepared(0, 1), prepared(0, 1)),
		"a slot beyond the window":   viewChangeOf(3, 1, prepared(0, message.Window+1)),
		"a proof from the same view": viewChangeOf(3, 1, prepared(1, 1)),
		"a proof of another entry":   viewChangeOf(3, 1, otherEntry),
		"a proof of another claim":   viewChangeOf(3, 1, proofOf(message.Complains, 0, 1, message.Entry{})),
	} {
		g := newRig(t, -1)
		g.endView(0, 1)
		faults, sound := g.say(3, 1, m), flaw == ""
		if kept := g.nodes[1].viewChange.hasMoved(3); kept != sound || slices.Equal(faults, forgery) == sound {
			t.Errorf("a view change with the flaw %q drew the faults %v, and was kept: %t", flaw, faults, kept)
		}
	}
}

// A backup could otherwise choose other view changes than an honest primary has, or have
// that primary blamed for a new view that does not hold.
func TestOnlyThePrimaryBeginsAView(t *testing.T) {
	sound := message.NewView{View: 1, Changes: []message.ViewChange{viewChangeOf(0, 1), viewChangeOf(2, 1), viewChangeOf(3, 1)}}
	g := newRig(t, -1)
	g.endView(0, 2)
	p := g.nodes[2]
	for _, m := range []message.NewView{sound, {View: 1}} {
		if g.say(3, 2, m); p.view.active || p.timer.expired() {
			t.Fatalf("it heeded a backup's new view, of %d view changes", len(m.Changes))
		}
	}
	if g.say(1, 2, sound); !p.view.active {
		t.Error("it did not heed the primary's")
	}
}

func TestAVoterThatAwaitsTheNewViewNamesALeaderOnTheWordOfTwo(t *testing.T) {
	g := newRig(t, -1)
	g.endView(0, 2)
	g.say(0, 2, message.Status{View: 1, Voting: true})
	g.say(1, 2, message.Status{View: 1, Voting: true, Active: true})
	if leader := g.nodes[2].Status().Leader; leader != 0 {
		t.Errorf("it follows %x, though only one voter says that the view has begun", leader)
	}
	g.say(0, 2, message.Status{View: 1, Voting: true, Active: true})
	if leader := g.nodes[2].Status().Leader; leader != g.voters[1].ID {
		t.Errorf("it follows %x", leader)
	}
}

func TestANewViewReopensNoSlotBelowTheCheckpoint(t *testing.T) {
	g := newRig(t, -1)
	g.pass(checkpointInterval)
	g.endView(0, 2)
	old := proofOf(message.Prepares, 0, checkpointInterval, message.Entry{})
	g.say(1, 2, message.NewView{View: 1, Changes: []message.ViewChange{viewChangeOf(0, 1, old), viewChangeOf(1, 1), viewChangeOf(3, 1)}})
	p := g.nodes[2]
	if !p.view.active || p.messages.stable.Slot != checkpointInterval {
		t.Fatal("the view did not begin, or there is no checkpoint")
	}
	if first := p.messages.slots[0].number; first <= checkpointInterval {
		t.Errorf("the message log goes back to slot %d", first)
	}
}

// A view that ends in debt may show a slow network, and the next is given longer. One
// that ends for another reason shows nothing.
func TestOnlyALatePrimaryEarnsItsSuccessorMoreTime(t *testing.T) {
	g := newRig(t, -1)
	tenure := func() (beats int) { // of a primary that is always a little late
		for view := g.nodes[3].view.number; g.nodes[3].view.number == view && beats < 1000; beats++ {
			for _, p := range g.nodes {
				p.Awaiting(g.now.Add(-2 * beat))
			}
			g.pass(1)
		}
		return beats
	}
	g.nodes[0].Transfer(g.now, 0)
	g.pass(2)
	limit := int(4 * g.nodes[3].silence() / beat)
	for _, want := range []int{limit, 2 * limit} {
		if got := tenure(); got < want || got > want+5 {
			t.Errorf("a late primary lasted %d heartbeats, want about %d", got, want)
		}
	}
}

func TestAnObserverEndsAViewOnlyWithGoodGrounds(t *testing.T) {
	const observer = 1<<32 | engine.NodeID(7)
	good := certificateOf(message.Complaint{}.Statement(), 2, 3)
	forged := certificateOf(good.Statement, 2, 3)
	forged.Votes[1].Signature = forged.Votes[0].Signature

	g := newRig(t, -1)
	p := g.nodes[1]
	offer := func(what string, grounds message.Certificate, want message.View) {
		t.Helper()
		if err := p.Receive(g.now, observer, message.Encode(message.Grounds{Certificate: grounds}), nil); err != nil || p.view.number != want {
			t.Fatalf("after %s the voter is in view %d, with error %v", what, p.view.number, err)
		}
	}
	offer("forged grounds", forged, 0)
	offer("grounds that follow a forgery, and are not worth checking", good, 0)
	g.now = g.now.Add(p.electionTimeout)
	offer("good grounds", good, 1)
}
