package paxos

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/leader"
)

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestSlotsAreAcceptedInAnyOrderAndDecidedInOrder(t *testing.T) {
	n := newNode(t)
	n.hear(2, header{ballot: 1, decided: 3}, acceptOf(2, batch(1, 0), batch(1, 0)))
	same(t, "reply", said[accepted](n, 2), []accepted{{seen: 3, beyond: []span{{2, 3}}}})
	same(t, "decided", n.Status().Decided, Slot(0))
	n.hear(2, header{ballot: 1, decided: 3}, acceptOf(1, chainStart(1, 0)))
	same(t, "reply", said[accepted](n, 2), []accepted{{seen: 3, through: 3}})
	same(t, "decided", n.Status().Decided, Slot(3))
}

func TestAPromiseReportsEachSlotsOwnBallotAfterARestart(t *testing.T) {
	n := newNode(t)
	n.hear(2, header{ballot: 1}, acceptOf(1, chainStart(1, 0), batch(1, 0)))
	n.hear(3, header{ballot: 2}, acceptOf(1, chainStart(1, 0)))
	n.hear(3, header{ballot: 2}, acceptOf(4, batch(2, 0)))
	n.mustRestart()
	n.hear(2, header{ballot: 5}, prepare{})
	same(t, "promise", said[promise](n, 2), []promise{{[]report{{1, 2, 1}, {2, 1, 1}, {4, 2, 2}}}})

	n.mustRestart()
	n.hear(3, header{ballot: 5}, prepare{})
	same(t, "promises of that ballot to another", len(said[promise](n, 3)), 0)
}

func TestATakeoverProposesTheHighestReportAndFillsGaps(t *testing.T) {
	n := newNode(t)
	n.hear(2, header{ballot: 1}, acceptOf(1, chainStart(1, 0), batch(1, 0)))
	n.hear(3, header{ballot: 2}, refusal{})
	n.prepare()
	n.hear(2, header{ballot: 3}, promise{[]report{{2, 2, 2}, {4, 2, 2}}})
	same(t, "request", said[valueRequest](n, 2), []valueRequest{{2, 2}})
	n.hear(2, header{ballot: 3}, values{runOf(2, chainStart(2, 0))})
	n.hear(2, header{ballot: 3}, values{runOf(4, batch(2, 0))})

	var proposed []Value
	for _, e := range n.log.open {
		proposed = append(proposed, e.Value)
		same(t, "ballot", e.accepted, Ballot(3))
	}
	same(t, "values", proposed, []Value{chainStart(1, 0), chainStart(2, 0), {Kind: NoOp, Origin: 3}, batch(2, 0)})
	same(t, "accepting with slots open", n.Status().Accepting, false)
	n.hear(3, header{ballot: 3}, accepted{through: 4})
	same(t, "accepting", n.Status().Accepting, true)
}

func TestAPromiseFromANodeThatHasDecidedMoreDoesNotCountYet(t *testing.T) {
	n := newNode(t)
	n.prepare()
	n.hear(2, header{ballot: 1, decided: 1}, promise{})
	same(t, "leader", n.Status().Leader, engine.NodeID(0))
	same(t, "request", said[valueRequest](n, 2), []valueRequest{{1, 1}})
	n.hear(2, header{ballot: 1, decided: 1}, values{runOf(1, chainStart(1, 0))})
	same(t, "prepares", len(said[prepare](n, 2)), 1)
	n.hear(2, header{ballot: 1, decided: 1}, promise{})
	same(t, "leader", n.Status().Leader, engine.NodeID(1))
}

func TestWhatAPeerHasDecidedIsNoVote(t *testing.T) {
	n := newNode(t)
	n.prepare()
	n.hear(2, header{ballot: 1}, promise{})
	n.hear(2, header{ballot: 1, decided: 1}, accepted{through: 1})
	same(t, "decided", n.Status().Decided, Slot(0))

	n.hear(2, header{ballot: 1, decided: 1}, values{runOf(1, chainStart(2, 0))})
	same(t, "leader", n.Status().Leader, engine.NodeID(0))
	same(t, "value", n.log.at(1).Value, chainStart(2, 0))
}

func TestOnlyTheMissingSlotsAreSentAgainAndOnlyOnce(t *testing.T) {
	n := newNode(t)
	n.prepare()
	n.hear(2, header{ballot: 1}, promise{})
	for range 3 {
		n.Propose(n.now, nil)
		n.pass(0)
	}
	gap := accepted{seen: 4, through: 1, beyond: []span{{3, 4}}}
	n.hear(2, header{ballot: 1}, gap)
	if again := said[accept](n, 2); len(again) != 1 || again[0].first != 2 || again[0].last() != 2 {
		t.Errorf("sent %+v, want slot 2 alone", again)
	}
	n.hear(2, header{ballot: 1}, gap)
	same(t, "accepts after a second such reply", len(said[accept](n, 2)), 0)
}

func TestAPeerThatKeepsRestartingCountsOnlyIfItGetsOn(t *testing.T) {
	for _, c := range []struct {
		name   string
		found  []report
		before func(n *node) // each restart
		leader engine.NodeID
	}{
		{"it accepts nothing", nil, func(*node) {}, 0},
		{"it does not send the value that it reported", []report{{1, 1, 1}}, func(*node) {}, 0},
		{"it is asked for nothing", nil, func(n *node) { n.hear(2, header{ballot: 2}, accepted{through: 1}) }, 1},
		{"it accepts a slot each time", nil, func(n *node) {
			n.Propose(n.now, nil)
			n.hear(2, header{ballot: 2}, accepted{through: n.leading.last - 1})
		}, 1},
	} {
		n := newNode(t)
		n.hear(3, header{ballot: 1}, refusal{})
		n.prepare()
		n.hear(2, header{ballot: 2}, promise{c.found})
		for range leader.MaxFalseStarts {
			same(t, "leader at first, when "+c.name, n.Status().Leader, engine.NodeID(1))
			c.before(n)
			n.hear(2, header{ballot: 2}, heartbeatReply{first: true})
			n.pass(timeout / 2)
		}
		same(t, "leader, when "+c.name, n.Status().Leader, c.leader)
	}
}

func TestTimeAndMembershipCountOnlyInAChain(t *testing.T) {
	n := newNode(t)
	chosen := []Value{chainStart(1, 10), batch(1, 20), chainStart(2, 25), batch(1, 90), batch(2, 40), stopAt(6, 2), chainStart(3, 30)}
	n.hear(2, header{ballot: 3, decided: 7}, acceptOf(1, chosen...))
	for range 2 {
		var times []time.Duration
		for slot := range Slot(7) {
			d := n.Decision(slot + 1)
			times = append(times, d.Time)
			same(t, "change", d.Membership, (*engine.Membership)(nil))
		}
		same(t, "times", times, []time.Duration{10, 20, 25, 25, 25, 25, 30})
		same(t, "membership", n.Status().Membership, founders)
		n.mustRestart()
	}
}

// Members compare pending slots with decided ones to find out whether their histories conflict.
func TestAPendingSlotIsDescribedAsItWillBeDecided(t *testing.T) {
	n := newNode(t)
	n.hear(2, header{ballot: 2}, acceptOf(1, chainStart(1, 10), batch(1, 20), Value{Kind: NoOp, Origin: 2}))
	noOp, _ := n.Held(3)
	same(t, "the no-op's reign and adopter", []uint64{noOp.Reign, noOp.Adopter}, []uint64{0, 2})
	_, held := n.Held(4)
	same(t, "an empty slot is pending", held, false)
	pending, _ := n.Held(2)
	same(t, "the batch's adopter", pending.Adopter, uint64(2))
	pending.Adopter = 0 // a decided value has none
	n.hear(2, header{ballot: 2, decided: 3}, chosen{})
	same(t, "the batch", pending, n.Decision(2))
	settled, _ := n.Held(2)
	same(t, "the batch once it is decided", settled, pending)
	same(t, "which open a reign", []bool{n.Decision(1).Opens, pending.Opens}, []bool{true, false})
	same(t, "the no-op's reign", n.Decision(3).Reign, uint64(0))
}

func TestAStopVoidsWhatWasAcceptedBeyondIt(t *testing.T) {
	n := newNode(t)
	n.hear(2, header{ballot: 2}, acceptOf(1, chainStart(1, 0), stopAt(2, 1), batch(1, 0)))
	n.hear(2, header{ballot: 2, decided: 2}, chosen{})
	for _, next := range []func(){n.mustRestart, n.takeSnapshot, n.mustRestart, func() {}} {
		same(t, "voters", n.Status().Membership.Voters, members(1, 4))
		n.hear(4, header{ballot: 3, era: 2, decided: 2}, prepare{})
		same(t, "promise", said[promise](n, 4), []promise{{}})
		n.hear(2, header{ballot: 9}, acceptOf(3, batch(9, 0)))
		same(t, "refusals of the old era", len(said[refusal](n, 2)), 1)
		next()
	}
}

func TestNothingIsPromisedOrAcceptedInALaterEra(t *testing.T) {
	n := newNode(t)
	later := header{ballot: 3, era: 2, decided: 2}
	n.hear(4, later, prepare{})
	same(t, "promises", len(said[promise](n, 4)), 0)
	n.hear(4, later, acceptOf(3, chainStart(3, 0)))
	same(t, "open slots", len(n.log.open), 0)
}

func TestALostVoteIsFoundOut(t *testing.T) {
	n := newNode(t)
	err := n.Receive(0, 2, encode(header{ballot: 1}, heartbeat{acknowledged: 1}), nil)
	if !errors.Is(err, engine.ErrRolledBack) {
		t.Errorf("got %v", err)
	}
}

func TestTheOldestRecordThatIsKeptMayBeOfAnySlot(t *testing.T) {
	n := newNode(t)
	n.hear(2, header{ballot: 1}, acceptOf(3, batch(1, 0)))
	n.hear(2, header{ballot: 1, decided: 1}, acceptOf(1, chainStart(1, 0), batch(1, 0)))
	n.takeSnapshot()
	release := n.out.Release
	n.pass(0)
	n.records = n.records[release-1:]
	n.mustRestart()
	same(t, "votes", n.reportsAbove(0), []report{{2, 1, 1}, {3, 1, 1}})
}

func TestRecoveryRefusesAJournalWithHoles(t *testing.T) {
	state := Record{Kind: StateRecord, Ballot: 1}
	vote := Record{Kind: AcceptedRecord, Slot: 2, Ballot: 1, Value: batch(1, 0)}
	for name, records := range map[string][]Record{
		"no promise":      {vote},
		"no decided slot": {state, vote, {Kind: StateRecord, Ballot: 1, Decided: 2}},
		"no snapshot":     {{Kind: StateRecord, Ballot: 1, Decided: 2, Slot: 2}},
	} {
		n := newNode(t)
		for r := range slices.Values(records) {
			n.records = append(n.records, engine.Record{Head: r.encode()})
		}
		if n.restart() == nil {
			t.Errorf("a journal with %s was taken", name)
		}
	}
}
