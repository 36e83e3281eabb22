package crosscheck

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	_ "github.com/synod/synod/internal/testing/seeded"
	"github.com/synod/synod/internal/testing/testkit"
)

// A group's members are numbered from 1.
type group struct {
	members           engine.Membership
	checkers          map[engine.NodeID]*Checker
	differs, outvoted map[engine.NodeID]bool
}

func newGroup(voters, learners, slots int) *group {
	g := &group{checkers: map[engine.NodeID]*Checker{}, differs: map[engine.NodeID]bool{}, outvoted: map[engine.NodeID]bool{}}
	for i := range voters + learners {
		m := engine.Member{ID: engine.NodeID(i + 1)}
		if g.checkers[m.ID] = (&Checker{Sums: Sums{Slots: slots}}); i < voters {
			g.members.Voters = append(g.members.Voters, m)
		} else {
			g.members.Learners = append(g.members.Learners, m)
		}
	}
	return g
}

func (g *group) apply(id engine.NodeID, slot engine.Slot, flaw uint64) {
	g.checkers[id].Add([]apply.SlotSum{{Slot: slot, Time: time.Duration(slot), Sum: uint64(slot*slot) + flaw}})
}

func (g *group) pulse(id engine.NodeID, reaches func(engine.NodeID) bool) {
	question, silent := g.checkers[id].Pulse(id, g.members)
	for _, peer := range silent {
		if answer, applied := g.checkers[peer].Answer(question); applied && reaches(peer) {
			differs, outvoted := g.checkers[id].Take(peer, answer, g.members)
			g.differs[peer], g.outvoted[id] = g.differs[peer] || differs, g.outvoted[id] || outvoted
		}
	}
}

func all(engine.NodeID) bool { return true }

func TestMembersThatAgreeNeverSeemToDiffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, applied := newGroup(3, 1, rapid.IntRange(1, 5).Draw(t, "slots")), map[engine.NodeID]engine.Slot{}
		for range 200 {
			id := engine.NodeID(rapid.IntRange(1, 4).Draw(t, "member"))
			switch rapid.IntRange(0, 9).Draw(t, "step") {
			case 0: // a snapshot
				applied[id] += 3
			case 1: // a restart
				applied[id], g.checkers[id] = applied[id]/2, &Checker{Sums: Sums{Slots: g.checkers[id].Slots}}
			case 2, 3, 4:
				g.pulse(id, func(engine.NodeID) bool { return rapid.Bool().Draw(t, "answered") })
			default:
				applied[id]++
				g.apply(id, applied[id], 0)
			}
			if c := g.checkers[id]; g.outvoted[id] || len(c.totals) > 3*c.Slots+1 {
				t.Fatalf("member %d is outvoted, or keeps %d sums", id, len(c.totals))
			}
		}
		for id, differs := range g.differs {
			testkit.Same(t, "whether a member differs", []any{id, differs}, []any{id, false})
		}
	})
}

func TestOnlyAMajorityOfVotersOutvotes(t *testing.T) {
	for name, c := range map[string]struct {
		voters   int
		flaws    []uint64
		outvoted []bool
	}{
		"one of three":     {3, []uint64{1, 0, 0}, []bool{true, false, false}},
		"each its own way": {3, []uint64{1, 2, 0}, []bool{false, false, false}},
		"two against two":  {4, []uint64{1, 1, 0, 0}, []bool{false, false, false, false}},
		"two learners":     {1, []uint64{0, 1, 1}, []bool{false, true, true}},
	} {
		g := newGroup(c.voters, len(c.flaws)-c.voters, 4)
		for i, flaw := range c.flaws {
			g.apply(engine.NodeID(i+1), 1, flaw)
		}
		for i, want := range c.outvoted {
			g.pulse(engine.NodeID(i+1), all)
			testkit.Same(t, name+": outvoted", g.outvoted[engine.NodeID(i+1)], want)
		}
		testkit.Same(t, name+": the first is seen to differ", g.differs[1], true)
	}
}

func TestADifferenceWaitsForTheVoterThatSettlesIt(t *testing.T) {
	g := newGroup(3, 0, 4)
	for id := range g.checkers {
		g.apply(id, 1, uint64(id&2))
	}
	for range 3 * roundPulses {
		g.pulse(1, func(peer engine.NodeID) bool { return peer == 2 })
	}
	testkit.Same(t, "outvoted by one", g.outvoted[1], false)
	g.pulse(1, all)
	testkit.Same(t, "outvoted by two", g.outvoted[1], true)
}

func TestAnotherHistoryIsNotCompared(t *testing.T) {
	g := newGroup(3, 0, 4)
	g.checkers[1].Add([]apply.SlotSum{{Slot: 1, Time: time.Hour, Sum: 99}})
	g.apply(2, 1, 0)
	g.apply(3, 1, 0)
	g.pulse(1, all)
	testkit.Same(t, "a difference", g.differs[2] || g.outvoted[1], false)
}
