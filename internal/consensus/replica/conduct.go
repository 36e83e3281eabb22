package replica

import (
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Suspect is a peer that has been caught at something since this member started.
type Suspect struct {
	Name string
	// Forged counts its messages that no honest node sends, and OutOfWindow those
	// that were too far ahead, as any peer's are for a member that lags.
	Forged, OutOfWindow uint64
	// Equivocation is two statements that it signed and that contradict each other.
	Equivocation string
}

// conduct is the tally of suspects.
type conduct struct {
	suspects []suspect
	faults   uint64 // of all of them together
	diverged bool   // this member itself has
}

type suspect struct {
	Suspect
	ignoredUntil process.Time
}

const maxSuspects = 2 * engine.MaxMembers

func (c *conduct) find(name string) *suspect {
	if i := slices.IndexFunc(c.suspects, func(s suspect) bool { return s.Name == name }); i >= 0 {
		return &c.suspects[i]
	}
	return nil
}

func (c *conduct) list() (suspects []Suspect) {
	for _, s := range c.suspects {
		suspects = append(suspects, s.Suspect)
	}
	return suspects
}

// ignores reports whether a peer has forged something lately. Checking signatures
// is costly, so a forger must not be able to keep a member at it.
func (r *Replica) ignores(name string) bool {
	s := r.conduct.find(name)
	return s != nil && r.Now < s.ignoredUntil
}

func (r *Replica) takeFaults(faults []engine.Fault) {
	for _, f := range faults {
		if name, _, ok := r.identity.Bootstrap.VoterTagged(f.By.Tag()); ok {
			r.blame(name, f.Kind, f.Detail)
		}
	}
}

func (r *Replica) blame(name string, kind engine.FaultKind, detail string) {
	c := &r.conduct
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
			r.Out.Log(slog.LevelWarn, "a peer sent what no honest one does", "peer", name, "what", detail, "times", s.Forged)
		}
		s.ignoredUntil = r.Now.Add(r.cfg.ElectionTimeout)
	case engine.Equivocation:
		s.Equivocation = detail
		r.Out.Log(slog.LevelError, "a voter has equivocated, so it is compromised, or runs twice, or on an old copy of its data",
			"voter", name, "proof", detail)
	}
}
