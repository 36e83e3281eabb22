package apply

import (
	"cmp"
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
)

// maxSessions is more than there can be members, and so bounds only observers.
const maxSessions = 2 * engine.MaxMembers

// A Result is what became of one command.
type Result struct {
	Code Code
	Data []byte
}

// A Code classifies a Result.
type Code byte

// The codes.
const (
	// Applied means that the command ran, now or before, and Data is its result.
	Applied Code = iota
	// Forgotten means that it ran, but there was no room to keep its result.
	Forgotten
	// IDReused means that it did not run, as its id belongs to other data.
	IDReused
	// IDsExhausted means that it did not run, as no more ids can be remembered.
	IDsExhausted
	// PiecesLost means that it did not run, as its [Piece]s are not all there.
	PiecesLost
)

// An Outcome is the results of one bundle, in the order of its commands.
type Outcome struct {
	Seq     uint64
	Results []Result
}

// A Session is what every member knows of one member's present boot.
type Session struct {
	Origin      engine.NodeID
	Nonce       uint64
	Opened      engine.Slot
	ClientAddrs []string
}

// Of reports whether the session is that of the member with the given id.
func (s Session) Of(id engine.NodeID) bool {
	return s.Origin == id || s.Origin == engine.NodeID(id.NameHash())
}

type session struct {
	Session
	floor    uint64
	outcomes []Outcome // of the bundles from floor on that have run, by Seq
	bytes    int       // in those results
}

// admit reports whether a bundle has yet to run, and raises the floor.
func (s *session) admit(u Bundle) bool {
	if u.Session != s.Opened || u.Seq < s.floor {
		return false
	}
	s.floor = max(s.floor, u.Floor)
	below, _ := s.search(s.floor)
	for _, o := range s.outcomes[:below] {
		s.bytes -= sizeOf(o.Results)
	}
	s.outcomes = slices.Delete(s.outcomes, 0, below)
	_, ran := s.search(u.Seq)
	return !ran
}

// forgotten returns r without its data.
func (r Result) forgotten() Result {
	if len(r.Data) > 0 {
		return Result{Code: Forgotten}
	}
	return r
}

// record notes that a bundle has run, and keeps its results if all fit. It returns what it kept.
func (s *session) record(o Outcome, fits bool) Outcome {
	if !fits {
		o.Results = slices.Clone(o.Results)
		for i, r := range o.Results {
			o.Results[i] = r.forgotten()
		}
	}
	s.bytes += sizeOf(o.Results)
	at, _ := s.search(o.Seq)
	s.outcomes = slices.Insert(s.outcomes, at, o)
	return o
}

func (s *session) search(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(s.outcomes, seq, func(o Outcome, seq uint64) int { return cmp.Compare(o.Seq, seq) })
}

func sizeOf(results []Result) (n int) {
	for _, r := range results {
		n += len(r.Data)
	}
	return n
}
