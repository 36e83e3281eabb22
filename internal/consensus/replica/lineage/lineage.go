package lineage

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// Limits of a Lineage, beyond which it forgets the oldest. They are part of the
// replicated state, so neither can be configured.
const (
	maxRuns     = 4096
	maxSessions = 4096
)

// A Lineage outlines a history, from some slot on. Its zero value knows nothing.
//
//	lineage   count run... forgotten count session...
//	run       reign first whole firstSum(8) secondSum(8)
//	session   key(8) last
type Lineage struct {
	runs     []run
	sessions []session // in the order of their last slots
	// forgotten is the last slot of any session that has been dropped.
	forgotten engine.Slot
}

// A run is an unbroken sequence of slots with one [engine.Decision.Reign].
type run struct {
	reign uint64
	first engine.Slot // zero if there is no run
	// whole says that the slot before is known to be of another reign.
	whole bool
	// sums has the fingerprints of its first two slots. A reign's first stamp is often a
	// round step from the last, so that only the second tells two with one number apart.
	sums [2]uint64
}

// A session is the last slot in which one was opened or ran a bundle.
type session struct {
	key  uint64
	last engine.Slot
}

// Recent has the sessions that were last at work.
type Recent [8]session

// fingerprint is never zero.
func fingerprint(at engine.Position) uint64 {
	return (uint64(at.Time)^binary.LittleEndian.Uint64(at.EngineState[:]))<<1 | 1
}

// extend adds the next slot, and reports whether that began another run.
func (r *run) extend(d engine.Decision) (began bool) {
	switch {
	case r.first == 0 || r.reign != d.Reign:
		*r = run{reign: d.Reign, first: d.Slot, whole: r.first != 0, sums: [2]uint64{fingerprint(d.Position)}}
		return true
	case d.Slot == r.first+1:
		r.sums[1] = fingerprint(d.Position)
	}
	return false
}

// differsFrom compares two runs that have a slot in common.
func (r run) differsFrom(other run) bool {
	switch {
	case r.reign != other.reign:
		return true
	case r.first > other.first:
		return r.whole
	case r.first < other.first:
		return other.whole
	}
	return r.sums[0] != other.sums[0] || r.sums[1] != other.sums[1] && r.sums[1] != 0 && other.sums[1] != 0
}

// Extend adds the next slot.
func (l *Lineage) Extend(d engine.Decision) {
	if last := l.lastRun(); !last.extend(d) {
		l.runs[len(l.runs)-1] = last
	} else if l.runs = append(l.runs, last); len(l.runs) > maxRuns {
		l.runs = l.runs[1:]
	}
}

func (l *Lineage) lastRun() run {
	if len(l.runs) == 0 {
		return run{}
	}
	return l.runs[len(l.runs)-1]
}

// runAt returns the run that holds a slot, which must not be beyond the last.
func (l *Lineage) runAt(slot engine.Slot) (run, bool) {
	i := sort.Search(len(l.runs), func(i int) bool { return l.runs[i].first > slot })
	if i == 0 {
		return run{}, false
	}
	return l.runs[i-1], true
}

// Touch notes that the last slot opened a session, or ran one of its bundles. The key
// tells the session from every other, of any history.
func (l *Lineage) Touch(key uint64, slot engine.Slot) {
	if i := l.find(key); i >= 0 {
		l.sessions = slices.Delete(l.sessions, i, i+1)
	}
	if l.sessions = append(l.sessions, session{key, slot}); len(l.sessions) > maxSessions {
		l.forgotten, l.sessions = l.sessions[0].last, l.sessions[1:]
	}
}

// find begins at the end, where the busy sessions are.
func (l *Lineage) find(key uint64) int {
	i := len(l.sessions) - 1
	for i >= 0 && l.sessions[i].key != key {
		i--
	}
	return i
}

// lacks reports whether a session of another history was at work later than it ever
// was in this one, which must reach that slot.
func (l *Lineage) lacks(s session) bool {
	if i := l.find(s.key); i >= 0 {
		return l.sessions[i].last < s.last
	}
	return len(l.runs) > 0 && s.last > l.forgotten
}

// Recent returns the sessions that were last at work.
func (l *Lineage) Recent() (recent Recent) {
	copy(recent[:], l.sessions[max(len(l.sessions)-len(recent), 0):])
	return recent
}

// Encode returns the lineage as a snapshot holds it, which is empty if it knows nothing.
func (l *Lineage) Encode() string {
	if len(l.runs) == 0 {
		return ""
	}
	b := wire.AppendList(nil, l.runs, appendRun)
	return string(wire.AppendList(wire.AppendUint(b, l.forgotten), l.sessions, appendSession))
}

// Decode undoes Encode.
func Decode(encoded string) (l Lineage, err error) {
	if encoded == "" {
		return l, nil
	}
	in := wire.NewReader([]byte(encoded))
	for range in.CountUpTo(maxRuns) {
		r := readRun(in)
		if r.first <= l.lastRun().first {
			in.Fail()
		}
		l.runs = append(l.runs, r)
	}
	l.forgotten, l.sessions = engine.Slot(in.Uint()), readSessions(in, maxSessions)
	return l, in.Finish()
}

func appendRun(b []byte, r run) []byte {
	b = wire.AppendBool(wire.AppendUint(wire.AppendUint(b, r.reign), r.first), r.whole)
	return wire.AppendWord(wire.AppendWord(b, r.sums[0]), r.sums[1])
}

func readRun(in *wire.Reader) run {
	return run{reign: in.Uint(), first: engine.Slot(in.Uint()), whole: in.Bool(), sums: [2]uint64{in.Word(), in.Word()}}
}

func appendSession(b []byte, s session) []byte {
	return wire.AppendUint(wire.AppendWord(b, s.key), s.last)
}

func readSessions(in *wire.Reader, limit int) []session {
	return wire.ReadList(in, limit, func() session { return session{key: in.Word(), last: engine.Slot(in.Uint())} })
}
