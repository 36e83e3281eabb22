package byzantine

import (
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// Suspect is a peer that has been caught at something since this member started.
type Suspect struct {
	Name string
	// Forged counts its messages that no honest node sends, and OutOfWindow those
	// that were too far ahead, as any peer's are for a member that lags.
	Forged, OutOfWindow uint64
	// Equivocation is two statements that it signed and that contradict each other.
	Equivocation string
}

// Suspects is the tally of peers' misbehaviour.
type Suspects struct {
	Loop *loop.Loop

	suspects []suspect
	faults   uint64 // of all of them together
}

type suspect struct {
	Suspect
	ignoredUntil process.Time
}

const maxSuspects = 2 * engine.MaxMembers

func (c *Suspects) find(name string) *suspect {
	if i := slices.IndexFunc(c.suspects, func(s suspect) bool { return s.Name == name }); i >= 0 {
		return &c.suspects[i]
	}
	return nil
}

// Faults rises whenever List would change.
func (c *Suspects) Faults() uint64 { return c.faults }

// List returns a copy of the tally.
func (c *Suspects) List() (suspects []Suspect) {
	for _, s := range c.suspects {
		suspects = append(suspects, s.Suspect)
	}
	return suspects
}

// Ignores reports whether a peer has forged something lately. Checking signatures
// is costly, so a forger must not be able to keep a member at it.
func (c *Suspects) Ignores(name string) bool {
	s := c.find(name)
	return s != nil && c.Loop.Now < s.ignoredUntil
}

// Blame counts a fault against a peer.
func (c *Suspects) Blame(name string, kind engine.FaultKind, detail string) {
	if c.find(name) == nil && len(c.suspects) < maxSuspects {
		c.suspects = append(c.suspects, suspect{Suspect: Suspect{Name: name}})
	}
	s := c.find(name)
	if s == nil {
		return
	}
	c.faults++
	switch kind {
	case engine.OutOfWindow:
		s.OutOfWindow++
	case engine.Forgery:
		if s.Forged++; s.Forged&(s.Forged-1) == 0 { // ever more rarely
			c.Loop.Out.Log(slog.LevelWarn, "a peer sent what no honest one does", "peer", name, "what", detail, "times", s.Forged)
		}
		s.ignoredUntil = c.Loop.Now.Add(c.Loop.ElectionTimeout)
	case engine.Equivocation:
		s.Equivocation = detail
		c.Loop.Out.Log(slog.LevelError, "a voter has equivocated, so it is compromised, or runs twice, or on an old copy of its data",
			"voter", name, "proof", detail)
	}
}
