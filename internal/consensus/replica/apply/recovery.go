package apply

import (
	"bytes"
	"cmp"
	"math"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// Seeded returns a state that has no sessions, and the requests of [Recovery.Requests].
// Its body ends where the machine's begins, and the caller writes that.
func Seeded(c engine.SnapshotMeta, requests []byte) (*Frozen, error) {
	f := &Frozen{Meta: c, machine: new(bytes.Reader)}
	if len(requests) == 0 {
		return f, nil
	}
	in := wire.NewReader(requests)
	f.requests = readRequests(in).queue
	return f, in.Finish()
}

// A Recovery runs batches that may or may not have been decided, on a state that
// will never be replicated again.
//
// It runs every bundle once, unless the decided slots have settled its fate. It needs no
// session request, as one may be lost in a gap.
//
// The cluster has skipped each bundle that an earlier slot had shut out: by a floor, a new session or a
// removal. To run that could change the results of acknowledged commands, so a recovery skips it
// too, if its tail is [Tail.Sure]. Otherwise a batch that was never decided could shut out one that was.
type Recovery struct {
	// Commands counts those that were run, and Omitted those that only Omit was shown, or that lack a piece.
	Commands, Omitted int

	state   *State
	decided engine.Slot // the last that the state had applied
	ran     map[bundleID]bool

	tail    Tail
	floors  map[sessionID]uint64 // that of an ended session is above every bundle
	members *engine.Membership   // nil until the tail has changed them
}

// A Tail is what is known of the undecided slots.
type Tail struct {
	// Sure says that all before any acknowledged one are those that were decided.
	Sure bool
	// Memberships has those that the slots bring about.
	Memberships map[engine.Slot]*engine.Membership
}

type sessionID struct {
	origin engine.NodeID
	opened engine.Slot
}

type bundleID struct {
	sessionID
	seq uint64
}

// Recover ends the decided slots. Apply must not be called again.
func (s *State) Recover(tail Tail) *Recovery {
	return &Recovery{state: s, decided: s.position.Slot, ran: map[bundleID]bool{}, tail: tail, floors: map[sessionID]uint64{}}
}

// Apply runs a slot, which need not follow the last.
func (v *Recovery) Apply(at engine.Position, batch []byte) {
	s := v.state
	s.raise(batch)
	s.position = engine.Position{Slot: at.Slot, Time: max(at.Time, s.position.Time)}
	s.advance()
	v.members = cmp.Or(v.tail.Memberships[at.Slot], v.members)
	ended := func(o OpenSession) { v.floors[sessionID{o.Origin, o.Replaces}] = math.MaxUint64 }
	_ = s.reader.Read(batch, ended, v.run) // as in State.Apply
}

// passes reports whether the undecided slots so far have left a bundle open, and notes its floor.
func (v *Recovery) passes(u Bundle) bool {
	id := sessionID{u.Origin, u.Session}
	if u.Seq < v.floors[id] {
		return false
	}
	if v.floors[id] = max(v.floors[id], u.Floor); v.members == nil || isName(u.Origin) {
		return true
	}
	_, member := v.members.Find(u.Origin)
	return member
}

// Omit counts the commands of a batch that is left out. Apply must not be called again.
func (v *Recovery) Omit(_ engine.Position, batch []byte) {
	_ = v.state.reader.Read(batch, func(OpenSession) {}, func(u Bundle) {
		if v.admit(u) {
			v.Omitted += lists.Count(u.Commands, Command.ends)
		}
	})
}

// Requests returns the remembered request ids with their results, for [Seeded]. With
// none it returns nil.
func (v *Recovery) Requests() []byte {
	if len(v.state.requests.queue) == 0 {
		return nil
	}
	return wire.AppendList(nil, v.state.requests.queue, appendRequest)
}

// admit reports whether a bundle is new, and its fate open.
func (v *Recovery) admit(u Bundle) bool {
	id := bundleID{sessionID{u.Origin, u.Session}, u.Seq}
	if v.ran[id] || v.settled(u) {
		return false
	}
	v.ran[id] = true
	return true
}

func (v *Recovery) run(u Bundle) {
	if v.tail.Sure && !v.passes(u) || !v.admit(u) {
		return
	}
	for _, c := range u.Commands {
		if whole := v.assemble(u, c); whole != nil {
			v.state.runCommand(*whole, v.state.originOf(u), 0)
			v.Commands++
		}
	}
}

// assemble does not ask for the version, whose Raise may lie in a gap. A piece must never pass for a command.
func (v *Recovery) assemble(u Bundle, c Command) *Command {
	if !isPiece(c.ID) {
		return &c
	}
	whole, _ := v.state.assemblies.take(u, c, v.state.position.Time)
	if whole == nil && c.ends() {
		v.Omitted++
	}
	return whole
}

// settled reports whether a bundle has run in a decided slot, or else never can.
func (v *Recovery) settled(u Bundle) bool {
	owner := v.state.session(u.Origin)
	if owner == nil || owner.Opened != u.Session {
		// Unless the session is yet to open, it has ended, and what it ran is forgotten:
		// it was replaced or evicted, or its member was removed.
		return u.Session <= v.decided
	}
	_, ran := owner.search(u.Seq)
	return ran || u.Seq < owner.floor
}
