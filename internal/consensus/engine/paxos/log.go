package paxos

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A ValueKind says what a value is for.
type ValueKind byte

// The kinds of value.
const (
	// NoOp fills a slot for which a quorum has reported nothing.
	NoOp ValueKind = iota
	// ChainStart is a ballot's first new value, made when all before it are decided.
	ChainStart
	// Batch holds commands, or only the time.
	Batch
	// Change holds a membership. It is a stop entry if that has outgoing voters.
	Change
)

// A Value is what is proposed for a slot, apart from its batch.
type Value struct {
	Kind ValueKind
	// Origin is the ballot in which it was first proposed. Within an era, that
	// tells it from every other value for the slot.
	Origin     Ballot
	Stamp      time.Duration
	Membership *engine.Membership // of a Change
}

// An entry is what a node holds for one slot.
type entry struct {
	Value
	slot    Slot
	write   engine.WriteSeq // the record that holds the batch
	size    int64
	heardAt process.Time // no earlier than when the value was made

	// These matter while the slot is open.
	accepted   Ballot
	acceptedIn engine.WriteSeq
	knew       Slot // what was decided at that time, which tells the era

	// end is the running total of sizes. A leader's open entries have it too.
	end int64
	// after is set once the slot is decided.
	after position
}

// A position is what the decided slots add up to.
type position struct {
	time  time.Duration
	chain Ballot // whose values are running unbroken, or zero
	era   Slot   // the last stop, or zero
}

// A position's EngineState is two little-endian words and zeros: chain era.
func (at position) engineState() (state [32]byte) {
	binary.LittleEndian.PutUint64(state[:], uint64(at.chain))
	binary.LittleEndian.PutUint64(state[8:], uint64(at.era))
	return state
}

// reign names a ballot, which counts only within an era.
func reign(b Ballot, era Slot) uint64 { return uint64(b) ^ bits.Reverse64(uint64(era)) }

// decision describes an entry that leads to this position. Its reign is its chain.
func (at position) decision(e *entry) engine.Decision {
	d := engine.Decision{Position: engine.Position{Slot: e.slot, Time: at.time, EngineState: at.engineState()}, Write: e.write}
	if at.chain != 0 {
		d.Reign, d.Opens = reign(at.chain, at.era), e.Kind == ChainStart
	}
	return d
}

func positionOf(snapshot engine.SnapshotMeta) position {
	word := binary.LittleEndian.Uint64
	return position{time: snapshot.Time, chain: Ballot(word(snapshot.EngineState[:])), era: Slot(word(snapshot.EngineState[8:]))}
}

// log holds the decided slots that have not been released, and the open ones.
type log struct {
	base    Slot // the one just before settled[0]
	baseEnd int64
	settled []*entry
	open    []*entry // in order of slot, with gaps

	// These are as of the last decided slot.
	position
	membership engine.Membership
	heardAt    process.Time // no earlier than when any decided value was made
}

func (l *log) decided() Slot { return l.base + Slot(len(l.settled)) }

// search returns the index of the first open entry at or above a slot.
func (l *log) search(slot Slot) (int, bool) {
	return slices.BinarySearchFunc(l.open, slot, func(e *entry, s Slot) int { return cmp.Compare(e.slot, s) })
}

// at returns the entry for a slot, or nil.
func (l *log) at(slot Slot) *entry {
	if slot > l.base && slot <= l.decided() {
		return l.settled[slot-l.base-1]
	}
	if i, found := l.search(slot); found {
		return l.open[i]
	}
	return nil
}

// holds reports whether the entry for a slot has the value of that origin.
func (l *log) holds(slot Slot, origin Ballot) bool {
	e := l.at(slot)
	return e != nil && e.Origin == origin
}

// put adds an open entry, in place of any for its slot.
func (l *log) put(e *entry) {
	if i, found := l.search(e.slot); found {
		l.open[i] = e
	} else {
		l.open = slices.Insert(l.open, i, e)
	}
}

// decide settles the next slot with the entry held for it, and reports whether
// that ends the era.
func (l *log) decide() (stopped bool) {
	e := l.open[0]
	e.end = l.endOf(e.slot-1) + e.size
	l.open, l.settled = l.open[1:], append(l.settled, e)
	l.heardAt = max(l.heardAt, e.heardAt)
	if e.Kind == ChainStart || e.Kind != NoOp && e.Origin == l.chain {
		l.chain, l.time = e.Origin, max(l.time, e.Stamp)
		if e.Kind == Change {
			l.membership, stopped = *e.Membership, e.Membership.Joint()
		}
	} else {
		l.chain = 0
	}
	if stopped {
		l.chain, l.era = 0, e.slot
		l.dropVoid()
	}
	e.after = l.position
	return stopped
}

// dropVoid drops what earlier eras accepted beyond their stops.
func (l *log) dropVoid() {
	l.open = slices.DeleteFunc(l.open, func(e *entry) bool { return e.knew < l.era })
}

func (l *log) decision(slot Slot) engine.Decision {
	e := l.at(slot)
	d := e.after.decision(e)
	if e.after.chain != 0 || e.after.era == slot {
		d.Membership = e.Membership
	}
	return d
}

// undecided describes an open entry as it would be if its chain were running. A no-op has
// no stamp, and so no place in a chain.
func (l *log) undecided(e *entry) engine.Decision {
	at := position{time: e.Stamp, chain: e.Origin, era: l.era}
	if e.Kind == NoOp {
		at.chain = 0
	}
	d := at.decision(e)
	if e.accepted != 0 && e.accepted != at.chain {
		d.Adopter = reign(e.accepted, l.era)
	}
	return d
}

// skipTo goes on from a snapshot. The open slots above it stay, as they are votes.
func (l *log) skipTo(now process.Time, snapshot engine.SnapshotMeta) {
	above, _ := l.search(snapshot.Slot + 1)
	*l = log{
		base: snapshot.Slot, open: slices.Clone(l.open[above:]),
		position: positionOf(snapshot), membership: snapshot.Membership, heardAt: now,
	}
	l.dropVoid()
}

// size returns the bytes in the slots above after and up to through.
func (l *log) size(after, through Slot) int64 { return l.endOf(through) - l.endOf(after) }

func (l *log) endOf(slot Slot) int64 {
	if slot <= l.base {
		return l.baseEnd
	}
	return l.at(slot).end
}

// lastWithin returns the last decided slot whose end is at most limit, or the base.
func (l *log) lastWithin(limit int64) Slot {
	return l.base + Slot(sort.Search(len(l.settled), func(i int) bool { return l.settled[i].end > limit }))
}

// release drops the decided entries up to a slot.
func (l *log) release(slot Slot) {
	l.baseEnd = l.endOf(slot)
	l.settled, l.base = slices.Clone(l.settled[slot-l.base:]), slot
}
