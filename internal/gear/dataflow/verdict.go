package dataflow

import (
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/wire"
)

// A Verdict is what a snapshot shows of the whole network.
type Verdict string

// The verdicts. Under the last three no gear can run until something comes from
// outside. Under the last two every node is sealed, so none ever will.
const (
	Unknown    Verdict = "unknown" // the snapshot was aborted
	Running    Verdict = "running"
	Idle       Verdict = "idle"
	Deadlocked Verdict = "deadlocked" // some gear still waits
	Terminated Verdict = "terminated" // none does, but for standing ones
)

// Stable reports whether the verdict holds for ever.
func (v Verdict) Stable() bool { return v == Deadlocked || v == Terminated }

// judge needs no search for a gear that could run, since a node records only when it
// has taken every step that it can.
func (s *Snapshot) judge() Verdict {
	var moving, crediting, blocked, waiting, unsealed bool
	for _, p := range s.Parts {
		moving, crediting, unsealed = moving || p.InTransit, crediting || p.Crediting, unsealed || !p.Sealed
		for _, g := range p.Gears {
			switch g.State {
			case Blocked:
				blocked = true
			case Waiting:
				waiting = waiting || !g.Standing
			default:
				moving = true
			}
		}
	}
	switch {
	case s.Aborted != "":
		return Unknown
	case moving, blocked && crediting:
		return Running
	case unsealed:
		return Idle
	case waiting, blocked:
		return Deadlocked
	}
	return Terminated
}

// An Outcome is how a network has ended.
type Outcome struct {
	Verdict Verdict
	// Leftovers says that values remain, other than those left by a peek.
	Leftovers bool
	// Explanation is the snapshot's.
	Explanation string
}

func (s *Snapshot) outcome() *Outcome {
	leftovers := slices.ContainsFunc(s.Parts, func(p Part) bool { return slices.ContainsFunc(p.Holdings, Holding.leftOver) })
	return &Outcome{s.Verdict, leftovers, strings.Join(s.Explain(), "\n")}
}

func (h Holding) leftOver() bool { return !h.Peeked || h.Count > 1 }

// termination is what a node knows of the network's end.
type termination struct {
	neighbours *neighbours
	sealed     bool
	outcome    *Outcome
}

// announce floods an outcome. Without it, the first node to see the end and exit
// would abort the snapshots of all the others.
func (tm *termination) announce(id snapshotID, o *Outcome, from *link) {
	if tm.outcome != nil {
		return
	}
	tm.outcome = o
	m := wire.AppendBytes(wire.AppendBool(wire.AppendBytes(id.message(kindOutcome), o.Verdict), o.Leftovers), o.Explanation)
	for _, l := range tm.neighbours.links {
		if l != from && l.up {
			l.send(m, 0)
		}
	}
}
