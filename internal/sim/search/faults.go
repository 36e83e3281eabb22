package search

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/fault"
)

// A kind is how one kind of fault is done. inflict says what it did, or "" if the cluster's
// state ruled it out.
type kind struct {
	fault.Kind
	weight  int
	inflict func(*injection) string
}

var kinds = []kind{
	{fault.Loss, 1, loss},
	{fault.Delay, 1, delay},
	{fault.SlowLinks, 1, slowLinks},
	{fault.Congestion, 1, congestion},
	{fault.Duplication, 1, duplication},
	{fault.Reordering, 2, reordering},
	{fault.Partition, 3, partition},
	{fault.PartialPartition, 2, partialPartition},
	{fault.OneWayPartition, 2, oneWayPartition},
	{fault.Succession, 3, succession},
	{fault.Rumour, 1, rumour},
	{fault.Replay, 2, replay},
	{fault.JointPartition, 1, jointPartition},
	{fault.Crash, 2, crash},
	{fault.Restart, 1, restart},
	{fault.Pause, 2, pause},
	{fault.ClockDrift, 1, drift},
	{fault.ClockJump, 1, jump},
	{fault.Divergence, 2, diverge},
	{fault.Ambush, 4, ambush},
	{fault.PowerCut, 3, powerCut},
	{fault.TornWrite, 3, tornWrite},
	{fault.FailedSync, 1, failedSync},
	{fault.DiskError, 3, diskError},
	{fault.Stall, 2, stall},
	{fault.FullDisk, 1, fullDisk},
	{fault.Rot, 2, rot},
	{fault.LostTail, 2, loseTail},
	{fault.Wipe, 1, wipe},
	{fault.WipedFounder, 2, wipeFounders},
	{fault.Stranger, 1, stranger},
	{fault.Upgrade, 2, changeRelease},
	{fault.Membership, 3, changeMembers},
	{fault.Transfer, 2, transfer},
	{fault.Compaction, 1, compact},
	{fault.Snapshot, 1, snapshot},
	{fault.Replace, 1, replace},
	{fault.Backup, 1, backUp},
	{fault.Recover, 1, disaster},
	{fault.Lie, 8, lie},
	{fault.Twins, 3, twins},
	{fault.WipeBesideTraitor, 1, wipeBesideTraitor},
}

// Kinds returns the kinds of fault that [Run] can inflict.
func Kinds() fault.Catalogue { return append(fault.CatalogueOf(kinds), fault.Restore, fault.Rollback) }

// schedule draws a run's faults. Each run uses only some of the allowed kinds,
// as a bug that needs two of them often hides when a third is present.
func schedule(random *rand.Rand, allowed []string, byzantine bool, length time.Duration) fault.Schedule {
	var all, mix []string
	for _, k := range kinds {
		if allowed != nil && !slices.Contains(allowed, k.Name) || k.Group == fault.Byzantine && !byzantine {
			continue
		}
		all = append(all, k.Name)
		if random.IntN(5) < 2 || k.Group == fault.Byzantine && random.IntN(2) == 0 {
			mix = append(mix, slices.Repeat([]string{k.Name}, k.weight*(1+random.IntN(3)))...)
		}
	}
	if len(mix) == 0 {
		mix = all
	}
	if len(mix) == 0 {
		return nil
	}

	const ms = time.Millisecond
	lengths := []sim.Span{{Least: ms, Most: 50 * ms}, {Least: 50 * ms, Most: 700 * ms}, {Least: 300 * ms, Most: 1500 * ms}, {Least: 1000 * ms, Most: 5000 * ms}}
	var faults []fault.Fault
	for i := range 1 + int(length/time.Second)*(1+random.IntN(8))/2 {
		at := sim.Span{Most: length - 1}.Draw(random)
		if i > 0 && random.IntN(3) == 0 { // trouble comes in bursts
			at = min(faults[i-1].At+lengths[random.IntN(2)].Draw(random), length-1)
		}
		faults = append(faults, fault.Fault{Kind: sim.Pick(random, mix), At: at, Length: sim.Pick(random, lengths).Draw(random), OwnSeed: random.Uint64()})
	}
	aimSome(random, faults)
	return fault.NewSchedule(append(faults, fault.Fault{Kind: minorityKind, At: length, OwnSeed: random.Uint64()}))
}
