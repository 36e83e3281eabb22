package synodtest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/sim/cluster"
)

// A cluster shows that members differ, but not why: one that has restored a
// snapshot may as well have read the clock. So diagnose replays a run's history
// on lone machines, changing one thing at a time. The clock is a fake one, which
// also exposes a machine that reads it too coarsely for a quick run to tell.

// A step is one call of Apply or Advance.
type step struct {
	synod.Command
	advance bool
}

func (s step) String() string {
	if s.advance {
		return fmt.Sprintf("the advance to log time %v", s.Time)
	}
	return fmt.Sprintf("command %.60q in slot %d", s.Data, s.Slot)
}

type history []step

func historyOf(c *cluster.Cluster) (h history) {
	c.Replay(func(command *cluster.Command, applied synod.Command) {
		h = append(h, step{Command: applied, advance: command == nil})
	})
	return h
}

func (h history) hasCommand() bool {
	return slices.ContainsFunc(h, func(s step) bool { return !s.advance })
}

// An experiment is a replay with one thing changed.
type experiment struct {
	property, finding, advice string

	tick      time.Duration // passes before each step
	scribble  bool          // a command's buffer is reused after Apply
	lateReply bool          // a result is read only after the next step
	lateView  int           // a frozen view is written only so many steps later
	// successor, if set, picks the machine that takes over by snapshot after each step.
	successor func(r *replay) synod.StateMachine

	// These are for a durable machine, which otherwise commits each step.
	batch int // it commits only after so many
	// prelude, if set, is done to it before a step, and must make no difference.
	prelude func(r *replay, next step) error
}

var (
	repeat = experiment{
		property: cluster.Determinism, finding: "two machines that get the same commands, with the clock stopped, differ",
		advice: "The machine depends on the order of a map, a random source, or state outside itself. Sort map keys, in Freeze too.",
	}
	frozenAdvice = "What Freeze returns is changed by later commands. It must be a copy, or share only what is never changed."

	// Each relies on those before it having found nothing.
	experiments = []experiment{
		repeat,
		{
			tick: 25*time.Hour + time.Minute + 1001001001, property: cluster.Determinism,
			finding: "a machine that gets the same commands at another time of day differs",
			advice:  "The machine reads the wall clock. Use Command.Time, or put the time in the command.",
		},
		{
			scribble: true, property: propertyOwnership, finding: "a machine whose command buffers are reused differs",
			advice: "The machine keeps Command.Data after Apply returns. Copy it.",
		},
		{
			lateReply: true, property: propertyOwnership, finding: "a result that is read one step later differs",
			advice: "The machine changes a result after returning it. Return a copy.",
		},
		{lateView: 1, property: cluster.SnapshotFidelity, finding: "a frozen view that is written one step later differs", advice: frozenAdvice},
		{lateView: 50, property: cluster.SnapshotFidelity, finding: "a frozen view that is written 50 steps later differs", advice: frozenAdvice},
		{
			successor: (*replay).newcomer,
			property:  cluster.SnapshotFidelity, finding: "a new machine that restores a snapshot differs",
			advice: "Freeze or Restore leaves out part of the state.",
		},
		{
			successor: func(r *replay) synod.StateMachine { return r.retired },
			property:  cluster.SnapshotFidelity, finding: "a used machine that restores a snapshot differs",
			advice: "Restore keeps part of the old state. It must replace all of it.",
		},
	}
)

// durableExperiments follow the others, for a durable machine.
var durableExperiments = []experiment{
	{
		batch: 7, property: cluster.Determinism, finding: "a machine that commits less often differs",
		advice: "Apply must see the changes of earlier commands that have yet to be committed.",
	},
	{
		prelude: (*replay).reopen, property: cluster.Durability, finding: "a machine that is closed and opened between commits differs",
		advice: "Part of the state, or the bookmark, is only in memory. Commit must store all of it.",
	},
	{
		prelude: (*replay).crash, property: cluster.Durability, finding: "a machine that is closed between Apply and Commit differs",
		advice: "Apply stores something before Commit does, or Close does. A crash would run that command twice.",
	},
	{
		prelude: (*replay).reset, property: cluster.SnapshotFidelity, finding: "a machine that is reset differs",
		advice: "Reset must empty the whole state. Neither it nor Restore may change the bookmark.",
	},
}

// confirmations is how many plain replays must agree before an experiment is
// believed. A map of two keys is walked in its other order one time in eight.
const confirmations = 64

// An observation is what can be seen of a machine after one step.
type observation struct {
	result   string
	state    uint32 // a checksum of its snapshot
	midBatch bool   // so that no snapshot could be taken
}

// A diagnosis is the first experiment that made a difference.
type diagnosis struct {
	experiment
	where string
}

// diagnose returns nil if no experiment makes a difference.
func diagnose(t *testing.T, s subject, h history) *diagnosis {
	want, err := experiment{}.run(t, s, h)
	if err != nil {
		h = h[:len(want)] // a cluster meets that failure too, and reports it
	}
	all := experiments
	if s.durable {
		all = slices.Concat(all, durableExperiments)
	}
	for _, e := range all {
		if found, steps := e.compare(t, s, h, want); found != nil {
			// A machine that differs only now and then would get any experiment blamed.
			for range confirmations {
				if chance, _ := repeat.compare(t, s, h[:steps], want); chance != nil {
					return chance
				}
			}
			return found
		}
	}
	return nil
}

// compare returns the first difference from want, and how many steps lead to it.
func (e experiment) compare(t *testing.T, s subject, h history, want []observation) (_ *diagnosis, steps int) {
	got, err := e.run(t, s, h)
	for i := range got {
		if got[i].result != want[i].result {
			return &diagnosis{e, fmt.Sprintf("at %v: the result is %.60q, not %.60q", h[i], got[i].result, want[i].result)}, i + 1
		}
		if got[i].state != want[i].state && !got[i].midBatch {
			return &diagnosis{e, fmt.Sprintf("in its snapshot after %v", h[i])}, i + 1
		}
	}
	if err != nil {
		return &diagnosis{e, fmt.Sprintf("at %v: %v", h[len(got)], err)}, len(got) + 1
	}
	return nil, 0
}
