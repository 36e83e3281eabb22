// Package crosscheck notices that members' state machines give different results for the same commands.
//
// Each member keeps a checksum of the results of each of its latest slots (sums.go). In a round it asks the
// others for their sum over the slots that it has applied since its last round. A peer that has not come so far
// is silent, and is asked again. A member is outvoted if a majority of the voters share a sum that is not its own.
//
// Invariants:
//
//   - Sums are compared only over the same slots of the same history, so members that agree never seem to differ.
//   - A member judges only itself. Its peers note that it differs, and do nothing more.
//
// A difference is missed if it shows in no result, or only in slots of which the others keep no sums. Snapshots
// are not compared, as a machine may write equal states as different bytes. Peers are believed.
//
//rules:class pure
package crosscheck

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// roundPulses is how long a round waits for peers that are silent, unless it needs them to settle a difference.
const roundPulses = 3

// A Question names some slots.
type Question struct {
	After, Through engine.Slot
	// Time is the log time of the last, which tells one history from another.
	Time time.Duration
}

// An Answer has the sum of the results of those slots, if that is Known.
type Answer struct {
	Question
	Known bool
	Sum   uint64
	// From, if it is not, is the slot after which sums are kept, or else zero.
	From engine.Slot
}

// AppendTo encodes q.
func (q Question) AppendTo(b []byte) []byte {
	return wire.AppendInt(wire.AppendUint(wire.AppendUint(b, q.After), q.Through), q.Time)
}

// ReadQuestion undoes AppendTo.
func ReadQuestion(in *wire.Reader) Question {
	q := Question{After: engine.Slot(in.Uint()), Through: engine.Slot(in.Uint()), Time: time.Duration(in.Int())}
	if q.After >= q.Through {
		in.Fail()
	}
	return q
}

// AppendTo encodes a.
func (a Answer) AppendTo(b []byte) []byte {
	return wire.AppendUint(wire.AppendWord(wire.AppendBool(a.Question.AppendTo(b), a.Known), a.Sum), a.From)
}

// ReadAnswer undoes AppendTo.
func ReadAnswer(in *wire.Reader) Answer {
	return Answer{Question: ReadQuestion(in), Known: in.Bool(), Sum: in.Word(), From: engine.Slot(in.Uint())}
}

// A Checker holds one member's rounds.
type Checker struct {
	Sums

	round    *round
	compared engine.Slot // the next round begins after it
}

type round struct {
	own     Answer
	answers map[engine.NodeID]Answer // this member's among them
	pulses  int
}

// Pulse returns what to ask, and whom. It is called at intervals.
func (c *Checker) Pulse(self engine.NodeID, members engine.Membership) (q Question, silent []engine.NodeID) {
	if c.round != nil && c.round.isOver(members) {
		c.round = nil
	}
	if c.round == nil {
		own := c.since(c.compared)
		if c.compared = own.Through; own.Sum == 0 { // they held no command
			return Question{}, nil
		}
		c.round = &round{own: own, answers: map[engine.NodeID]Answer{self: own}}
	}
	c.round.pulses++
	return c.round.own.Question, c.round.silent(members)
}

func (r *round) silent(members engine.Membership) (ids []engine.NodeID) {
	for m := range members.All() {
		if _, answered := r.answers[m.ID]; !answered && m.ID != 0 {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func (r *round) isOver(members engine.Membership) bool {
	differs := func(m engine.Member) bool { return r.differs(r.answers[m.ID]) }
	unsettled := slices.ContainsFunc(members.Voters, differs) && !r.hasMajority(r.own, members)
	return len(r.silent(members)) == 0 || r.pulses >= roundPulses && !unsettled
}

func (r *round) differs(a Answer) bool { return a.Known && a != r.own }

func (r *round) hasMajority(a Answer, members engine.Membership) bool {
	return lists.Count(members.Voters, func(m engine.Member) bool { return r.answers[m.ID] == a }) > len(members.Voters)/2
}

// Take notes a peer's answer. It reports whether that differs, and if so whether this member is outvoted.
func (c *Checker) Take(from engine.NodeID, a Answer, members engine.Membership) (differs, outvoted bool) {
	r := c.round
	if _, member := members.Find(from); !member || r == nil || a.Question != r.own.Question {
		return false, false
	}
	if r.answers[from] = a; a.From > a.After {
		c.compared = min(c.compared, a.From) // the next round takes in what that peer can answer for
	}
	differs = r.differs(a)
	return differs, differs && r.hasMajority(a, members)
}
