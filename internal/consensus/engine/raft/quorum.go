package raft

import (
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
)

// quorumValue returns the highest value that a quorum has reached. In a joint
// membership that takes a majority of the old voters and one of the new (§6).
func quorumValue[T ~uint64](m engine.Membership, value func(engine.NodeID) T) T {
	reached := majorityValue(m.Voters, value)
	if m.Joint() {
		reached = min(reached, majorityValue(m.Outgoing, value))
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

func majorityValue[T ~uint64](voters []engine.Member, value func(engine.NodeID) T) T {
	if len(voters) == 0 {
		return 0
	}
	values := make([]T, 0, 8)
	for _, v := range voters {
		if v.ID == 0 {
			values = append(values, 0) // no leader gives a vote to a member with no id, but a peer's bytes might
		} else {
			values = append(values, value(v.ID))
		}
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
