package lineage

import (
	"iter"
	"slices"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// Limits of the search for undecided slots. The first are those that may have been acknowledged.
const (
	maxUndecided = 1024
	maxGap       = 16 // empty slots that end it
)

// A Claim is what a member says of its history.
//
//	claim   slot sum(8) run count session... count value...
//	value   slot reign flags sum(8) [adopter]
type Claim struct {
	// Slot is the last that it knows to be decided.
	Slot      engine.Slot
	sum       uint64
	run       run // that holds the slot, if it is known
	sessions  []session
	undecided []value
}

// A value is what a member holds for a slot.
type value struct {
	slot    engine.Slot
	reign   uint64
	opens   bool
	sum     uint64 // or zero, if that is forgotten
	adopter uint64
}

// The flags of an encoded value.
const (
	flagOpens uint64 = 1 << iota
	flagAdopted
)

func valueOf(d engine.Decision) value {
	return value{d.Slot, d.Reign, d.Opens, fingerprint(d.Position), d.Adopter}
}

// rivals reports whether two values for one slot are from different reigns with one number.
// If both reigns began at one slot, their first sums differ. If not, the later one opens
// where the other does not.
func (v value) rivals(other value) bool {
	return v.reign != 0 && v.reign == other.reign && (v.opens != other.opens || v.sum != 0 && v.sum != other.sum)
}

// AppendTo appends the encoding of c.
func (c Claim) AppendTo(b []byte) []byte {
	b = appendRun(wire.AppendWord(wire.AppendUint(b, c.Slot), c.sum), c.run)
	return wire.AppendList(wire.AppendList(b, c.sessions, appendSession), c.undecided, appendValue)
}

func appendValue(b []byte, v value) []byte {
	var flags uint64
	if v.opens {
		flags |= flagOpens
	}
	if v.adopter != 0 {
		flags |= flagAdopted
	}
	b = wire.AppendWord(wire.AppendUint(wire.AppendUint(wire.AppendUint(b, v.slot), v.reign), flags), v.sum)
	if v.adopter != 0 {
		b = wire.AppendUint(b, v.adopter)
	}
	return b
}

func readValue(in *wire.Reader) value {
	v := value{slot: engine.Slot(in.Uint()), reign: in.Uint()}
	flags := in.Uint()
	v.opens, v.sum = flags&flagOpens != 0, in.Word()
	if flags&flagAdopted != 0 {
		v.adopter = in.Uint()
	}
	if flags > flagOpens|flagAdopted || flags&flagAdopted != 0 && v.adopter == 0 {
		in.Fail()
	}
	return v
}

// ReadClaim decodes what AppendTo wrote.
func ReadClaim(in *wire.Reader) Claim {
	c := Claim{Slot: engine.Slot(in.Uint()), sum: in.Word(), run: readRun(in), sessions: readSessions(in, len(Recent{}))}
	c.undecided = wire.ReadList(in, maxUndecided, func() value { return readValue(in) })
	return c
}

// A Log is the part of an [engine.Engine] that a History reads.
type Log interface {
	Status() engine.Status
	Decision(engine.Slot) engine.Decision
	Held(engine.Slot) (engine.Decision, bool)
}

// A History is one member's: its newest snapshot, and the log after that. It needs
// nothing of the state machine, so a member compares while it is still restoring.
type History struct {
	log      Log
	snapshot engine.Position
	behind   Lineage // the snapshot's
	// run holds the slot tip, up to which the log has been followed.
	run run
	tip engine.Position
}

// NewHistory returns the history that goes on from a snapshot, which was checked when it
// was read. Each later snapshot needs a new one.
func NewHistory(log Log, snapshot engine.SnapshotMeta) *History {
	behind, err := Decode(snapshot.Lineage)
	if err != nil {
		panic("lineage: a snapshot was not checked")
	}
	h := &History{log: log, snapshot: snapshot.Position, behind: behind, run: behind.lastRun(), tip: snapshot.Position}
	h.Follow()
	return h
}

// Follow takes in the slots that have been decided, and reports whether a reign began in them.
func (h *History) Follow() (newReign bool) {
	for decided := h.log.Status().Decided; h.tip.Slot < decided; {
		d := h.log.Decision(h.tip.Slot + 1)
		h.tip, newReign = d.Position, h.run.extend(d) || newReign
	}
	return newReign
}

// Tip returns the last slot that has been followed.
func (h *History) Tip() engine.Slot { return h.tip.Slot }

// Holds reports whether a value that was pending is known to be the one that was decided.
func (h *History) Holds(pending engine.Decision) bool {
	if pending.Slot > h.snapshot.Slot {
		d := h.log.Decision(pending.Slot)
		return d.Write == pending.Write || pending.Reign != 0 && d.Reign == pending.Reign
	}
	r, known := h.behind.runAt(pending.Slot)
	return known && pending.Reign != 0 && r.reign == pending.Reign
}

// Undecided yields what the log holds beyond the slots that have been followed.
func (h *History) Undecided() iter.Seq[engine.Decision] {
	return func(yield func(engine.Decision) bool) {
		for slot, last := h.tip.Slot+1, h.tip.Slot; slot <= min(h.tip.Slot+maxUndecided, last+maxGap); slot++ {
			if d, held := h.log.Held(slot); held {
				if last = slot; !yield(d) {
					return
				}
			}
		}
	}
}

// Claim sums up the history as far as it has been followed. recent is from the applied state.
func (h *History) Claim(recent Recent) Claim {
	c := Claim{Slot: h.tip.Slot, sum: fingerprint(h.tip), run: h.run}
	c.sessions = slices.DeleteFunc(recent[:], func(s session) bool { return s.last == 0 })
	for d := range h.Undecided() {
		if d.Reign != 0 || d.Adopter != 0 {
			c.undecided = append(c.undecided, valueOf(d))
		}
	}
	return c
}

// Contradicts reports whether a claim cannot be of this history. It says nothing of the
// decided slots of a longer one, whose member has to judge this one's claim.
func (h *History) Contradicts(c Claim) bool {
	rival := func(theirs value) bool {
		if h.run.whole && theirs.reign != 0 && h.run.reign == theirs.reign && theirs.slot < h.run.first {
			return true // the present reign has made no value so early, and would take this one for its own
		}
		return h.valueAt(theirs.slot).rivals(theirs)
	}
	switch {
	case slices.ContainsFunc(c.undecided, rival), slices.ContainsFunc(c.undecided, h.disowns):
		return true
	case c.Slot > h.tip.Slot || c.Slot == 0:
		return false
	case c.Slot > h.snapshot.Slot:
		return c.sum != fingerprint(h.log.Decision(c.Slot).Position)
	case c.Slot == h.snapshot.Slot:
		return c.sum != fingerprint(h.snapshot)
	}
	own, known := h.behind.runAt(c.Slot)
	return known && c.run.first != 0 && own.differsFrom(c.run) || slices.ContainsFunc(c.sessions, h.behind.lacks)
}

// disowns reports whether a value's adopter cannot be the reign of that number in this history.
// A Paxos acceptor would decide the value on that reign's word. A reign proposes one value for
// a slot, and makes none of its own until all that it has adopted is decided.
func (h *History) disowns(theirs value) bool {
	switch {
	case theirs.adopter == 0:
		return false
	case theirs.adopter != h.run.reign:
		return theirs.adopter == h.valueAt(theirs.slot).reign
	case theirs.slot >= h.run.first:
		return true
	}
	decided, known := h.reignAt(theirs.slot)
	if !known || decided != 0 {
		return known && decided != theirs.reign
	}
	// The slot is void, which a value that opens a reign or goes on with one cannot be.
	before, _ := h.reignAt(theirs.slot - 1)
	return theirs.opens || before != 0 && before == theirs.reign
}

// reignAt returns the reign of a slot that has been followed, if that is remembered.
func (h *History) reignAt(slot engine.Slot) (reign uint64, known bool) {
	if slot > h.snapshot.Slot {
		return h.log.Decision(slot).Reign, true
	}
	r, known := h.behind.runAt(slot)
	return r.reign, known
}

// valueAt returns what this member holds or remembers of a slot, decided or not. If that is
// nothing, it is of no reign.
func (h *History) valueAt(slot engine.Slot) value {
	if d, held := h.log.Held(slot); held {
		return valueOf(d)
	}
	r, known := h.behind.runAt(slot)
	if slot > h.snapshot.Slot || !known || slot == r.first && !r.whole {
		return value{}
	}
	v := value{slot: slot, reign: r.reign, opens: slot == r.first}
	if nth := slot - r.first; nth < engine.Slot(len(r.sums)) {
		v.sum = r.sums[nth]
	}
	return v
}
