package cluster

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/machine"
)

// Verify ends a run. It replays the whole history on a new machine, which never
// restarts or restores, and compares with that every state that a member has
// snapshotted or restored, or now holds.
func (c *Cluster) Verify() {
	h := &c.history
	for _, m := range c.Members {
		if m.Running() && c.Violation == nil {
			m.machine.sampleNow()
		}
	}
	slices.SortStableFunc(h.samples, func(a, b sample) int { return cmp.Compare(a.steps, b.steps) })
	plain, archived, done := c.NewMachine(), archive.New(nil), 0
	if m, archives := plain.(machine.ArchivingMachine); archives {
		m.UseArchive(archived)
	}
	var want uint64
	for i, s := range h.samples {
		if done < h.origin.steps && s.steps > 0 { // a blank member's machine is empty
			if done = h.origin.steps; plain.Restore(bytes.NewReader(h.origin.state)) != nil {
				c.Violate(SnapshotFidelity, "the first state of the restored cluster cannot be loaded")
			}
		}
		for ; done < s.steps && c.Violation == nil; done++ {
			c.replay(plain, h.steps[done])
		}
		if c.Violation != nil {
			return
		}
		if i == 0 || s.steps > h.samples[i-1].steps {
			if err := CommitPlain(plain); err != nil {
				c.Violate(SnapshotFidelity, "in a plain replay, %v", err)
			}
			view := plain.Freeze()
			want, _, _ = c.digestOf(view, archived.Prefix(), io.Discard) // a failure shows as a difference
			Discard(view)
			c.Note(want)
		}
		if s.digest != want {
			c.Violate(blame(s.restored), "%s diverged: its state differs from plain replay after %s", s.member, h.describe(s.steps))
		}
	}
}

func (c *Cluster) replay(plain machine.StateMachine, s step) {
	if m, ok := plain.(machine.Versioned); ok && s.version != 0 {
		m.UseVersion(s.version)
	}
	switch {
	case s.command == nil:
		plain.(machine.TimedMachine).Advance(s.time)
	case !s.command.probe:
		result := plain.Apply(s.applied())
		if !bytes.Equal(result, s.command.result) {
			c.Violate(blame(s.restored), "%s diverged at %v: it returned %q, and plain replay returns %q", s.by, s.command, s.command.result, result)
		}
	}
}

// Applied returns the commands that the member's machine reflects, in order.
func (m *Member) Applied() []*Command {
	steps := m.steps() // a branch ends with what had been applied when it was left
	return slices.DeleteFunc(commandsOf(steps[:min(m.machine.steps, len(steps))]), func(c *Command) bool { return c.probe })
}

// Replay calls visit for each step of the one true history, in order. An Advance
// has a nil command.
func (c *Cluster) Replay(visit func(command *Command, applied machine.Command)) {
	c.ReplayAfter(0, func(_ int, command *Command, applied machine.Command) { visit(command, applied) })
}

// ReplayAfter is Replay for the steps after a place. It also gives the place that each leads to.
func (c *Cluster) ReplayAfter(place int, visit func(place int, command *Command, applied machine.Command)) {
	for _, s := range c.history.steps[place:] {
		switch place++; {
		case s.command == nil:
			visit(place, nil, machine.Command{Time: s.time})
		case !s.command.probe:
			visit(place, s.command, s.applied())
		}
	}
}

// Place returns how many steps of history the member's machine reflects.
func (m *Member) Place() int { return m.machine.steps }

func (h *history) describe(steps int) string {
	if steps == 0 {
		return "no command at all"
	}
	return h.steps[steps-1].String()
}

func (s step) String() string {
	if s.command == nil {
		return fmt.Sprintf("the advance to log time %v", s.time)
	}
	return fmt.Sprintf("%v in slot %d", s.command, s.slot)
}
