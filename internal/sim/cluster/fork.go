package cluster

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
)

// A branch is a history that the cluster has left. Those who hold it may replay it, and
// must add nothing to it.
type branch struct {
	decided []decidedSlot
	steps   []step
}

// Known returns the last slot that the member's present or last boot knew to be decided.
func (m *Member) Known() engine.Slot {
	if m.engine == nil {
		return 0
	}
	return m.engine.checked
}

// Fork tells the checkers that the cluster is about to forget all after a slot, which
// only the given members still hold. It is for a scenario that has rolled voters back.
//
// The rest are held to one history from that slot on, as before. Those members are held
// to their own: until they are wiped they may decide, apply and serve nothing new. The
// engine's own rules are watched no longer, since a forgotten vote breaks them all. The
// machine must not keep time.
func (c *Cluster) Fork(after engine.Slot, holders []*Member) {
	c.Verify()
	left := &branch{decided: c.decided.slots, steps: c.history.steps}
	for _, m := range holders {
		m.branch = left
	}
	c.decided.slots = slices.Clone(left.decided[:after])
	c.rewriteHistory(slices.DeleteFunc(slices.Clone(left.steps), func(s step) bool { return s.slot > uint64(after) }))
	c.forked, c.watch = true, unwatched{}
	for _, m := range c.Members {
		if m.engine != nil {
			m.engine.log = unwatched{}
		}
	}
}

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
