package cluster

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim/simdisk"
)

// A branch is a history that the cluster has left. Those who hold it may replay it, and
// must add nothing to it.
type branch struct {
	decided []decidedSlot
	steps   []step
	visible int
}

// Known returns the last slot that the member's present or last boot knew to be decided.
func (m *Member) Known() engine.Slot {
	if m.engine == nil {
		return 0
	}
	return m.engine.checked
}

// steps returns those of the member's history.
func (m *Member) steps() []step {
	if m.branch != nil {
		return m.branch.steps
	}
	return m.cluster.history.steps
}

// A Directory is a copy of a member's.
type Directory struct{ disk *simdisk.Disk }

// CopyDirectory returns what a kill would leave of the member's.
func (m *Member) CopyDirectory() Directory {
	disk := m.Disk.Clone(m.cluster.Rand)
	disk.Crash()
	return Directory{disk}
}

// RollBack kills the member, and puts an old copy of its directory back. The engine's own rules are
// watched no longer, since a forgotten vote breaks them all. The members are still held to one history.
func (m *Member) RollBack(to Directory) {
	m.Kill()
	m.Disk, m.rolledBack = to.disk.Clone(m.cluster.Rand), true
	m.cluster.unwatchProtocol()
}

// hasForgottenVotes reports whether the member may have signed two things for one slot, as an honest voter.
func (m *Member) hasForgottenVotes() bool {
	return m.cluster.Kind.Byzantine && (m.rolledBack || m.cluster.left != nil)
}

func (c *Cluster) unwatchProtocol() {
	c.rolledBack, c.watch = true, unwatched{}
	for _, m := range c.Members {
		if m.engine != nil {
			m.engine.log = unwatched{}
		}
	}
}

// Fork tells the checkers that the cluster is about to forget all after a slot, which
// only the given members still hold. It is for a scenario that has rolled voters back.
//
// The rest are held to one history from that slot on, as before. Those members are held
// to their own: until they are wiped they may decide, apply and serve nothing new.
func (c *Cluster) Fork(after engine.Slot, holders []*Member) {
	c.Verify()
	h := &c.history
	c.left = &branch{decided: c.decided.slots, steps: h.steps, visible: h.visible}
	for _, m := range holders {
		m.branch = c.left
	}
	c.decided.slots = slices.Clone(c.left.decided[:after])
	h.keep(h.stepsThrough(after))
	c.unwatchProtocol()
}

// stepsThrough counts those of the slots up to one. A machine that keeps time is advanced once in each.
func (h *history) stepsThrough(last engine.Slot) int {
	slot := h.origin.slot
	for i := h.origin.steps; i < len(h.steps); i++ {
		if s := h.steps[i]; s.command == nil {
			slot++
		} else {
			slot = engine.Slot(s.slot)
		}
		if slot > last {
			return i
		}
	}
	return len(h.steps)
}

// Forgotten returns the commands that were acknowledged before the fork, and that the cluster has not run since.
func (c *Cluster) Forgotten() []*Command {
	return slices.DeleteFunc(commandsOf(c.left.steps[:c.left.visible]), func(command *Command) bool { return command.probe || command.step != 0 })
}

// Rejoin holds a member that was left behind to the cluster's history again, if
// it knows of no decision that differs. It reports whether that is so.
func (m *Member) Rejoin() bool {
	known, theirs := m.Known(), m.cluster.decided.slots
	same := func(a, b decidedSlot) bool { return a.Position == b.Position && a.batch == b.batch }
	if known > m.cluster.Decided() || !slices.EqualFunc(m.branch.decided[:known], theirs[:known], same) {
		return false
	}
	m.branch = nil
	return true
}

// Withdrawn reports whether the member's directory says that its history conflicts with the voters'.
func (m *Member) Withdrawn() bool { return datadir.HoldsConflict(m.Disk.Names()) }

// checkOnBranch requires a member that was left behind to stay within its own history.
func (w *engineWatch) checkOnBranch(at engine.Position) {
	m := w.member
	if own := m.branch.decided; at.Slot > 0 && (int(at.Slot) > len(own) || own[at.Slot-1].Position != at) {
		m.cluster.Violate(Agreement, "%s took slot %d from another history than its own", m.Name, at.Slot)
	}
}

// unwatched stands in for the watch of a protocol whose premise no longer holds.
type unwatched struct{}

func (unwatched) boot(string, engine.NodeID) bootWatch      { return unwatched{} }
func (unwatched) sent(string, replica.FrameInfo)            {}
func (unwatched) undecidedMemberships() []engine.Membership { return nil }
func (unwatched) replayed(engine.WriteSeq, []byte)          {}
func (unwatched) recovered(engine.Slot)                     {}
func (unwatched) appended(engine.WriteSeq, engine.Record)   {}
func (unwatched) durable(engine.WriteSeq)                   {}
func (unwatched) covered(engine.Slot)                       {}
func (unwatched) moved(_, _ *engine.Status)                 {}
func (unwatched) last() engine.Slot                         { return 0 }
func (unwatched) epochAt(engine.Slot) uint64                { return 0 }

func (unwatched) decided(engine.Decision, bool, engine.Status, engine.Status) time.Duration { return 0 }
