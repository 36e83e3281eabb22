package raft

import "github.com/synod/synod/internal/consensus/engine"

// quorumValue returns the highest value that a quorum has reached. In a joint
// membership that takes a majority of the old voters and one of the new (§6).
func quorumValue[T ~uint64](m engine.Membership, value func(engine.NodeID) T) T {
	reached := engine.MajorityValue(m.Voters, value)
	if m.Joint() {
		reached = min(reached, engine.MajorityValue(m.Outgoing, value))
	}
	return reached
}

// quorumAgrees reports whether yes holds for a quorum.
func quorumAgrees(m engine.Membership, yes func(engine.NodeID) bool) bool {
	return quorumValue(m, func(id engine.NodeID) uint64 {
		if yes(id) {
			return 1
		}
		return 0
	}) == 1
}
