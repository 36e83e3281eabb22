package cluster

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/engine/pbft"
	"github.com/synod/synod/internal/consensus/replica"
)

// A protocol is what the checkers know of one engine.
type protocol struct {
	newWatch func(*Cluster) protocolWatch
	// isQuorum is the checkers' own arithmetic, on purpose not the engine's.
	isQuorum func(m engine.Membership, counts func(engine.Member) bool) bool
	// paths are the rare paths that this engine has, beside commonPaths.
	paths []string

	// The rest is for an engine that expects lies. newLiar wraps it in what makes
	// it tell a member's, and maxLead is how far each voter lets log time run ahead.
	newLiar func(*Member, engine.Engine, engine.Config) engine.Engine
	maxLead time.Duration
}

// protocols has an entry for each of engines.All.
var protocols = map[string]protocol{
	"raft": {newWatch: newRaftWatch, isQuorum: isMajority, paths: append(raftPaths, PathSecondCluster, PathJointPartition)},
	// Outgoing voters count in no quorum of Paxos, but it may need them to tell of the stop.
	"paxos": {newWatch: newPaxosWatch, isQuorum: isMajority, paths: append(paxosPaths, PathSecondCluster, PathJointPartition)},
	"pbft":  {newWatch: newPBFTWatch, isQuorum: isByzantineQuorum, paths: pbftPaths, newLiar: newPBFTLiar, maxLead: pbft.MaxLead},
}

// A protocolWatch holds all members together to one protocol's own rules.
type protocolWatch interface {
	// boot returns the watch of one boot of one member.
	boot(name string, self engine.NodeID) bootWatch
	// sent is told of each of the engine's messages as it leaves its sender.
	sent(name string, frame replica.FrameInfo)
	// undecidedMemberships returns those that could still be decided.
	undecidedMemberships() []engine.Membership
}

// A bootWatch is told all that passes between one replica and its engine.
type bootWatch interface {
	replayed(write engine.WriteSeq, head []byte)
	// recovered follows the last record that is replayed.
	recovered(snapshot engine.Slot)
	appended(write engine.WriteSeq, r engine.Record)
	durable(through engine.WriteSeq)
	// covered is told of a snapshot, once that is known to match the decisions.
	covered(snapshot engine.Slot)
	// moved is told the engine's status before and after each call.
	moved(old, status *engine.Status)
	// decided is told of each decision in turn, with the status before and after
	// the call that made it, and whether this member is the first to make it. It
	// returns when the slot's log time was stamped, by the world's bound on clocks.
	decided(d engine.Decision, first bool, old, status engine.Status) (stampedAt time.Duration)

	// last returns the highest slot for which the member holds anything.
	last() engine.Slot
	// epochAt returns the epoch of what it holds for a slot, or else zero.
	epochAt(slot engine.Slot) uint64
}

// Paths lists the rare paths that a cluster with the named engine can take.
func Paths(engineName string) []string {
	kind, _ := engines.Find(engineName)
	return slices.DeleteFunc(slices.Concat(commonPaths, protocols[engineName].paths), func(path string) bool {
		return kind.FixedVoters && path == PathMemberRemoved
	})
}

// isByzantineQuorum asks for so many voters that any two such groups share one who
// is not a traitor, though nearly a third are.
func isByzantineQuorum(m engine.Membership, counts func(engine.Member) bool) bool {
	all := len(m.Voters)
	return 2*lists.Count(m.Voters, counts)-all > (all-1)/3
}

// isMajority asks for a majority of the voters, and of any that are outgoing.
func isMajority(m engine.Membership, counts func(engine.Member) bool) bool {
	among := func(voters []engine.Member) bool {
		return len(voters) == 0 || 2*lists.Count(voters, counts) > len(voters)
	}
	return among(m.Voters) && among(m.Outgoing)
}

// A vote is a member's choice of a leader for a term or a ballot.
type vote[Epoch ~uint64] struct {
	epoch Epoch
	to    engine.NodeID
}

func (v vote[Epoch]) contradicts(earlier vote[Epoch]) bool {
	return v.epoch < earlier.epoch || v.epoch == earlier.epoch && v != earlier
}
