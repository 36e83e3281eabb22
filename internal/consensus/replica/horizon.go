package replica

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/health"
)

const (
	// MaxUnserved is how far log time may run ahead of the last batch that was applied.
	// It exceeds a tick, so that a cluster which keeps up loses no time.
	MaxUnserved = 3 * engine.TickInterval / 2
	// overrunRoom is the part of that which is left to the leaders of one outage. Each
	// overruns the horizon by a moment (see [engine.LogClock]), and this is enough for 250.
	overrunRoom = 25 * time.Millisecond
	// MaxGrace bounds the wait for the other members after a restart, and reconnectTime
	// is the wait for their clients.
	MaxGrace      = 10 * time.Second
	reconnectTime = 2 * time.Second
)

// A horizon keeps time in which nobody could be answered out of log time. It does not
// ask why: a replay, a long command, a hung disk and a lost quorum all look the same,
// since in each the leader's stamps are not applied.
//
// Members that restart together recover at different moments, and then their clients
// must come back. So a grace follows the first recovery, and lasts as long at most.
type horizon struct {
	*core
	health *health.Monitor

	// served is the last slot that this member has applied, or enough others to answer for it.
	served     engine.Slot
	servedTime time.Duration

	bootedAt process.Time
	back     bool // served has reached the end of the log that was found at boot
	// Until graceEnd, log time stops at graceLimit.
	graceEnd   process.Time
	graceLimit time.Duration
}

// serve notes a slot from which callers can be answered.
func (h *horizon) serve(slot engine.Slot, logTime time.Duration) {
	if slot > h.served {
		h.served, h.servedTime = slot, logTime
	}
}

// comeBack begins the grace. Like an election, a restart counts for one tick, so
// repeated restarts cannot keep a lease alive.
func (h *horizon) comeBack(needsGrace bool) {
	if h.back = true; needsGrace {
		h.graceEnd, h.graceLimit = h.Now.Add(min(h.Now.Sub(h.bootedAt), MaxGrace)), h.servedTime+engine.TickInterval
	}
}

// holds reports whether log time is held for a restart.
func (h *horizon) holds() bool { return !h.back || h.Now < h.graceEnd }

// limit returns the log time at which the clock must stand still.
func (h *horizon) limit() time.Duration {
	switch {
	case !h.back:
		return h.servedTime
	case h.Now < h.graceEnd:
		return h.graceLimit
	}
	return h.servedTime + MaxUnserved - overrunRoom
}

// poll tells the engine how far log time may run. It precedes every stamp.
func (h *horizon) poll(lastBatch engine.Slot) {
	a := &h.applied
	h.serve(a.Slot, a.Time)
	if !h.back && h.served >= a.atBoot {
		h.comeBack(a.atBoot > 0 && (a.Waiting || !a.isRecovered()))
	}
	if h.back && !h.Due(h.graceEnd) && a.isRecovered() && h.peersHaveApplied(a.atBoot) {
		h.graceEnd = min(h.graceEnd, h.Now.Add(reconnectTime))
		h.WakeAt(h.graceEnd)
	}
	limit := h.limit()
	// With no wake-up to wait for there are no ticks, and any gap between batches was served.
	if last, _ := h.status.Clock.Last(); !a.Waiting && a.Slot >= max(h.status.Decided, lastBatch) && a.Time >= last {
		limit = engine.NoHorizon
	}
	h.engine.LimitTime(h.Now, limit)
	h.lookAtEngine()
}

func (h *horizon) peersHaveApplied(slot engine.Slot) bool {
	return !slices.ContainsFunc(h.health.Peers(), func(p *health.Peer) bool { return p.Member.ID != 0 && p.Applied < slot })
}

// notePeersProgress lets log time go by the other voters while this member's machine
// is behind theirs, so that one slow machine does not keep every lease alive.
func (h *horizon) notePeersProgress(snapshotted engine.Slot) {
	var slots []engine.Slot
	for _, p := range h.health.Peers() {
		if h.status.Membership.IsVoter(p.Member.ID) {
			slots = append(slots, p.Applied)
		}
	}
	if slices.Sort(slots); len(slots) < h.witnesses() {
		return
	}
	slot := min(slots[len(slots)-h.witnesses()], h.status.Decided)
	if slot > max(h.served, snapshotted) {
		h.serve(slot, h.engine.Decision(slot).Time)
	}
}

// tickIsDue reports whether the leader should stamp a batch only to move log time.
func (h *horizon) tickIsDue() bool {
	a := &h.applied
	if h.served > a.Slot { // what the others' machines wait for is not known
		return h.Due(h.status.Clock.NextTick(engine.NoHorizon))
	}
	return a.Waiting && h.Due(h.status.Clock.NextTick(a.Wake))
}
