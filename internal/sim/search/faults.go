package search

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/synod/synod/internal/sim/cluster"
)

// A kind is one way to do harm. inflict says what it did, or "" if the cluster's
// state ruled it out.
type kind struct {
	name, group string
	weight      int
	inflict     func(*harm) string
}

var kinds = []kind{
	{"loss", "network", 1, (*harm).loss},
	{"delay", "network", 1, (*harm).delay},
	{"slow-links", "network", 1, (*harm).slowLinks},
	{"duplication", "network", 1, (*harm).duplication},
	{"reordering", "network", 2, (*harm).reordering},
	{"partition", "network", 3, (*harm).partition},
	{"partial-partition", "network", 2, (*harm).partialPartition},
	{"one-way-partition", "network", 2, (*harm).oneWayPartition},
	{"succession", "network", 3, (*harm).succession},
	{"rumour", "network", 1, (*harm).rumour},
	{"crash", "process", 2, (*harm).crash},
	{"restart", "process", 1, (*harm).restart},
	{"pause", "process", 2, (*harm).pause},
	{"clock-drift", "process", 1, (*harm).drift},
	{"clock-jump", "process", 1, (*harm).jump},
	{"ambush", "process", 4, (*harm).ambush},
	{"power-cut", "disk", 3, (*harm).powerCut},
	{"torn-write", "disk", 3, (*harm).tornWrite},
	{"failed-sync", "disk", 1, (*harm).failedSync},
	{"stall", "disk", 2, (*harm).stall},
	{"full-disk", "disk", 1, (*harm).fullDisk},
	{"rot", "disk", 2, (*harm).rot},
	{"wipe", "disk", 1, (*harm).wipe},
	{"wiped-founder", "operator", 2, (*harm).wipeFounders},
	{"upgrade", "operator", 2, (*harm).changeRelease},
	{"membership", "operator", 3, (*harm).changeMembers},
	{"transfer", "operator", 2, (*harm).transfer},
	{"compaction", "operator", 1, (*harm).compact},
	{"snapshot", "operator", 1, (*harm).snapshot},
	{"lie", treachery, 8, (*harm).lie},
	{"twins", treachery, 3, (*harm).twins},
}

// treachery is the group of faults that only an engine which expects lies meets.
const treachery = "byzantine"

// harm is a fault at work.
type harm struct {
	*run
	Fault
	random *rand.Rand
	target *cluster.Member // the leader, as often as not
	undo   []func()
	healed bool
}

func (h *harm) onHeal(undo func()) { h.undo = append(h.undo, undo) }

func (h *harm) heal() {
	if !h.healed {
		h.healed = true
		h.mend()
		h.Trace(cluster.Event{Type: "heal", ID: uint64(h.Number), Kind: h.Kind})
	}
}

func names(members []*cluster.Member) string {
	var list []string
	for _, m := range members {
		list = append(list, m.Name)
	}
	return "[" + strings.Join(list, " ") + "]"
}

// keepDown stops the supervisor from restarting a member until the fault heals.
func (h *harm) keepDown(m *cluster.Member) {
	h.held[m]++
	h.onHeal(func() {
		h.held[m]--
		h.revive(m)
	})
}

func (h *harm) crash() string {
	h.keepDown(h.target)
	h.target.Kill()
	h.target.SeemGone()
	return h.target.Name + " is killed"
}

func (h *harm) rumour() string {
	h.target.SeemGone()
	return h.target.Name + " is wrongly taken for dead"
}

func (h *harm) restart() string {
	h.keepDown(h.target)
	h.target.Stop()
	return h.target.Name + " is shut down"
}

func (h *harm) pause() string {
	h.onHeal(h.target.Pause())
	return h.target.Name + " is frozen"
}

func (h *harm) drift() string {
	millionths := h.random.IntN(100_001) - 50_000
	h.target.SetDrift(millionths)
	h.onHeal(func() { h.target.SetDrift(0) })
	return fmt.Sprintf("the clock of %s gains %d millionths", h.target.Name, millionths)
}

func (h *harm) jump() string {
	h.target.JumpClock(h.Length)
	return fmt.Sprintf("the clock of %s jumps by %v", h.target.Name, h.Length.Round(time.Millisecond))
}
