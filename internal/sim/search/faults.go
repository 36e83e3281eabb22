package search

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// A kind is one way to do harm. inflict says what it did, or "" if the cluster's
// state ruled it out.
type kind struct {
	fault.Kind
	weight  int
	inflict func(*harm) string
}

var kinds = []kind{
	{fault.Loss, 1, (*harm).loss},
	{fault.Delay, 1, (*harm).delay},
	{fault.SlowLinks, 1, (*harm).slowLinks},
	{fault.Duplication, 1, (*harm).duplication},
	{fault.Reordering, 2, (*harm).reordering},
	{fault.Partition, 3, (*harm).partition},
	{fault.PartialPartition, 2, (*harm).partialPartition},
	{fault.OneWayPartition, 2, (*harm).oneWayPartition},
	{fault.Succession, 3, (*harm).succession},
	{fault.Rumour, 1, (*harm).rumour},
	{fault.Crash, 2, (*harm).crash},
	{fault.Restart, 1, (*harm).restart},
	{fault.Pause, 2, (*harm).pause},
	{fault.ClockDrift, 1, (*harm).drift},
	{fault.ClockJump, 1, (*harm).jump},
	{fault.Ambush, 4, (*harm).ambush},
	{fault.PowerCut, 3, (*harm).powerCut},
	{fault.TornWrite, 3, (*harm).tornWrite},
	{fault.FailedSync, 1, (*harm).failedSync},
	{fault.Stall, 2, (*harm).stall},
	{fault.FullDisk, 1, (*harm).fullDisk},
	{fault.Rot, 2, (*harm).rot},
	{fault.Wipe, 1, (*harm).wipe},
	{fault.WipedFounder, 2, (*harm).wipeFounders},
	{fault.Upgrade, 2, (*harm).changeRelease},
	{fault.Membership, 3, (*harm).changeMembers},
	{fault.Transfer, 2, (*harm).transfer},
	{fault.Compaction, 1, (*harm).compact},
	{fault.Snapshot, 1, (*harm).snapshot},
	{fault.Lie, 8, (*harm).lie},
	{fault.Twins, 3, (*harm).twins},
}

// Kinds returns the kinds of fault that [Run] can inflict.
func Kinds() fault.Catalogue { return fault.CatalogueOf(kinds) }

// harm is a fault at work.
type harm struct {
	*run
	fault.Fault
	fault.Damage
	random *rand.Rand
	target *cluster.Member // the leader, as often as not
}

func (h *harm) heal() {
	if h.Heal() {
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
	h.OnHeal(func() {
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
	h.OnHeal(h.target.Pause())
	return h.target.Name + " is frozen"
}

func (h *harm) drift() string {
	millionths := h.random.IntN(100_001) - 50_000
	h.target.SetDrift(millionths)
	h.OnHeal(func() { h.target.SetDrift(0) })
	return fmt.Sprintf("the clock of %s gains %d millionths", h.target.Name, millionths)
}

func (h *harm) jump() string {
	h.target.JumpClock(h.Length)
	return fmt.Sprintf("the clock of %s jumps by %v", h.target.Name, h.Length.Round(time.Millisecond))
}
