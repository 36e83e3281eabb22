package pbft

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// MaxLead is how far a primary can run log time ahead of an honest voter's clock,
// beyond the eighth that is allowed for drift.
const MaxLead = 2 * engine.TickInterval

// A timekeeper measures steps of log time for a primary, and bounds them for a
// backup. Without the bound a primary could end every lease at once.
//
// The bound is a bucket that fills with the backup's own clock and pays for each
// step. It is small, or a primary could save up time and then spend it.
type timekeeper struct {
	// anchor is when the newest entry was first seen, and so after it was made.
	anchor process.Time
	// limit has the horizon. It is no concern of a backup's, which allows any short step.
	limit engine.LogClock

	credit   time.Duration
	creditAt process.Time
}

// clock returns the clock of a log whose newest entry has the given stamp.
func (t *timekeeper) clock(last time.Duration) engine.LogClock {
	c := t.limit
	c.Observe(t.anchor, last)
	return c
}

func (t *timekeeper) step(now process.Time, last time.Duration) time.Duration {
	c := t.clock(last)
	return min(max(c.Stamp(now)-last, 0), engine.TickInterval)
}

func (t *timekeeper) setHorizon(now process.Time, last, horizon time.Duration) {
	t.limit = t.clock(last)
	t.limit.Limit(now, horizon)
	_, t.anchor = t.limit.Last()
}

func (t *timekeeper) allows(now process.Time, step time.Duration) bool {
	passed := now.Sub(t.creditAt)
	t.credit, t.creditAt = min(t.credit+passed+passed/8, MaxLead), now
	return step <= t.credit
}

func (t *timekeeper) charge(step time.Duration) { t.credit = max(t.credit-step, 0) }

// learn pays for an entry that was decided without this node, so that a primary
// gains nothing by asking different backups in turn.
func (t *timekeeper) learn(now process.Time, step time.Duration) {
	t.allows(now, step)
	t.charge(step)
	t.anchor = now
}
