package replica

import (
	"errors"
	"fmt"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/durable"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// A core is what the parts of a member have in common: its loop and settings, who it is, its
// engine, and how far it has come. No part can be reached through it.
type core struct {
	loop.Loop
	cfg   Config
	trust trust

	phase    phase
	identity datadir.Identity // its Cluster is zero while the member is blank or misplaced

	// These are set from phase running on.
	signer  *byzantine.Signer // if trust.signs
	engine  engine.Engine
	status  engine.Status // the engine's, as of the last look
	applied applied

	cancelled bool // some request has been answered but not dropped

	// leaderChanged is told of a new leader or epoch. publish outputs the Status, if it has changed.
	leaderChanged, publish func()
}

type phase uint8

const (
	unborn    phase = iota
	booting         // a job is reading or preparing the directory
	blank           // the member belongs to no cluster yet
	misplaced       // it is asking whether it has been moved to where it is
	running         // the engine is at work
	stopping        // the journal is being sealed
	halted
)

// lookAtEngine refreshes c.status, and reports whether the leader has changed.
func (c *core) lookAtEngine() bool {
	leader, epoch := c.status.Leader, c.status.Epoch
	c.status = c.engine.Status()
	changed := c.status.Leader != leader || c.status.Epoch != epoch
	if changed {
		c.leaderChanged()
	}
	return changed
}

func (c *core) leads() bool { return c.status.Leader == c.identity.ID }

func (c *core) halt(err error) {
	if c.phase != halted {
		c.phase, c.Out.Halt = halted, err
	}
}

// haltDamaged puts the advice, which begins with its punctuation, after the damage.
func (c *core) haltDamaged(damage error, advice string) {
	c.halt(fmt.Errorf("%w (%s: %w)%s", ErrDamaged, c.cfg.Dir, damage, advice))
}

// fail turns a job's error into a sentence for the operator.
func (c *core) fail(err error) {
	switch {
	case errors.Is(err, version.ErrTooNew), errors.Is(err, durable.ErrForeign):
		c.halt(fmt.Errorf("data directory %s: %w", c.cfg.Dir, err))
	case datadir.IsDamage(err):
		c.haltDamaged(err, "; start the member again and it will resync from its peers")
	default:
		c.halt(fmt.Errorf("stopped on a failure in data directory %s: %w", c.cfg.Dir, err))
	}
}
