package engine

import "time"

// SeedSlot is the slot in which a cluster that is bootstrapped from a saved state takes
// that state to have been decided. No log holds it, so whoever lacks it gets a
// snapshot, and no engine needs to know of seeds.
const SeedSlot Slot = 1

// SeedSnapshot returns what the first snapshot of such a cluster covers.
//
// Raft reads the EngineState as term 1. Paxos reads it as a chain that the first ballot's
// replaces, and PBFT as a hash; both are in their first era. The membership dates
// from the slot, so no view change reaches back to it.
func SeedSnapshot(founders []Member, logTime time.Duration) SnapshotMeta {
	return SnapshotMeta{
		Position:   Position{Slot: SeedSlot, Time: logTime, EngineState: [32]byte{1}},
		Membership: Membership{Since: SeedSlot, Voters: founders},
	}
}
