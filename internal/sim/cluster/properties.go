package cluster

import (
	"fmt"
	"time"
)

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

	// ElectionSafety: a term has at most one leader.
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
	// VoteKept: no vote is contradicted or forgotten, even after a restart.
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
	// LogTime: log time never falls, and never outruns the members' clocks.
	LogTime = "log-time"
	// VersionHeld: the cluster version rises only with every member's consent, and no
	// older release applies it.
	VersionHeld = "version-held"
	// NoFalseAlarm: nothing panics, halts or reports damage without a cause.
	NoFalseAlarm = "no-false-alarm"
)

// A Violation is a property that did not hold.
type Violation struct { //nolint:errname // it is a finding first, and an error for convenience
	Property string
	Detail   string
	At       time.Duration
}

func (v *Violation) Error() string {
	return fmt.Sprintf("%s violated at %v: %s", v.Property, v.At, v.Detail)
}

// Violate records a violation and ends the world, unless it has ended already.
func (c *Cluster) Violate(property, format string, args ...any) {
	if c.Violation == nil {
		c.Violation = &Violation{Property: property, Detail: fmt.Sprintf(format, args...), At: c.World.Now()}
		c.Trace(Event{Type: "violation", Kind: property, Text: c.Violation.Detail})
		c.World.End()
	}
}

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
	PathVersionRaised  = "cluster-version-raised"
	// PathSecondCluster is only for an engine whose voters can change.
	PathSecondCluster = "second-cluster-founded"
)

var commonPaths = []string{
	PathSnapshot, PathInstall, PathBadSnapshot, PathRepair, PathReadmission,
	PathLeaderChange, PathMemberRemoved, PathRollover, PathRecalledResult, PathDiskHalt, PathVersionRaised,
}

// Count notes that a rare path was taken.
func (c *Cluster) Count(path string) { c.Reached[path]++ }
