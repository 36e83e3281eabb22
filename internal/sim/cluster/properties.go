package cluster

import "github.com/synod/synod/internal/sim"

// The properties that a cluster is held to. A workload may add its own.
const (
	// Agreement: no two members decide differently for one slot.
	Agreement = "agreement"
	// Integrity: only what was proposed is applied, and callers are told the truth.
	Integrity = "integrity"
	// Termination: once faults end, every member decides and applies everything.
	Termination = "termination"
	// Liveness: a sound majority makes progress, whatever the others do.
	Liveness = "liveness"

	// ElectionSafety: a term has at most one leader, for whom a quorum has voted in that term.
	ElectionSafety = "election-safety"
	// LogMatching: logs that share an entry are equal up to it.
	LogMatching = "log-matching"
	// LeaderCompleteness: a leader has every entry committed in earlier terms.
	LeaderCompleteness = "leader-completeness"
	// StateMachineSafety: members apply the same commands in the same order.
	StateMachineSafety = "state-machine-safety"
	// MembershipInForce: a member goes by no membership that its log has lost.
	MembershipInForce = "membership-in-force"

	// Durability: what is decided is on a quorum's disks, and stays there.
	Durability = "durability"
	// LossNoticed: a journal that has lost more than its last moment is not taken for a shorter one.
	LossNoticed = "loss-noticed"
	// ErrorHeeded: a member halts when it fails to list, change or sync its files.
	ErrorHeeded = "error-heeded"
	// PlaceKept: a blank node is let in only under the name and at the address of one member.
	PlaceKept = "place-kept"
	// Quarantined: a member that enters quarantine ends the calls that wait, and its status says so.
	Quarantined = "quarantined"
	// KeptAside: what recovery drops, and what a second cluster took, stays in the directory.
	KeptAside = "kept-aside"
	// OneCluster: a second cluster yields soon after the first one works, and for good.
	OneCluster = "one-cluster"
	// VoteKept: no vote or term is contradicted or forgotten, even after a restart.
	VoteKept = "vote-kept"
	// AtMostOnce: no request is applied twice.
	AtMostOnce = "at-most-once"
	// FreshReads: a read reflects all that was acknowledged before it began.
	FreshReads = "fresh-reads"
	// Determinism: equal commands give equal results and equal state digests.
	Determinism = "determinism"
	// SnapshotFidelity: restoring a snapshot and applying equals plain replay.
	SnapshotFidelity = "snapshot-fidelity"
	// ViewClosed: a frozen view is closed once, after its last use, by the time that its member ends.
	ViewClosed = "view-closed"
	// Bounded: each queue and cache stays within its limit, and a member at rest holds no work.
	Bounded = "bounded"
	// LogTime: log time never falls, and never outruns the members' clocks.
	LogTime = "log-time"
	// VersionHeld: the cluster version rises only with every member's consent, and no
	// older release applies it.
	VersionHeld = "version-held"
	// ForkNoticed: a member whose history the rest have left serves nothing, keeps its files and
	// says so, or if it cannot know that, keeps a copy of the writes that it gives up.
	ForkNoticed = "fork-noticed"
	// NoFalseAlarm is the property of every world.
	NoFalseAlarm = sim.NoFalseAlarm
)

// Rare paths that every cluster counts. An engine and a workload add their own.
const (
	PathSnapshot       = "snapshot-taken"
	PathInstall        = "snapshot-installed"
	PathBadSnapshot    = "damaged-snapshot-refetched"
	PathRepair         = "damage-repaired"
	PathReadmission    = "member-readmitted"
	PathLeaderChange   = "leader-change"
	PathMemberRemoved  = "member-removed"
	PathRollover       = "segment-rollover"
	PathRecalledResult = "request-id-repeated"
	PathDiskHalt       = "halt-on-disk-error"
	PathTailLost       = "journal-tail-lost"
	PathWriteDropped   = "unfinished-write-dropped"
	PathVersionRaised  = "cluster-version-raised"
	PathBusy           = "proposal-refused-as-busy"
	PathResultLost     = "result-not-kept"
	PathReplay         = "old-frames-replayed"
	// PathSecondCluster and PathJointPartition are only for an engine whose voters can change.
	PathSecondCluster  = "second-cluster-founded"
	PathJointPartition = "voters-split-while-joint"
	// PathPieces is only for the runs that have a tight limit on whole commands.
	PathPieces = "command-sent-in-pieces"
)

var commonPaths = []string{
	PathSnapshot, PathInstall, PathBadSnapshot, PathRepair, PathReadmission,
	PathLeaderChange, PathMemberRemoved, PathRollover, PathRecalledResult, PathDiskHalt, PathVersionRaised, PathReplay,
	PathTailLost, PathWriteDropped,
	PathBusy, PathResultLost,
}
