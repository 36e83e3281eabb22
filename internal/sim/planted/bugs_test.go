package planted

import (
	"slices"

	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/storesim"
)

var bugs = slices.Concat(
	defaultEngineBugs, paxosBugs, termBugs, replayBugs, damageBugs, guardBugs, limitBugs, pieceBugs, historyBugs, upgradeBugs,
	storeBugs, clientBugs, callBugs, resourceBugs, admissionBugs, maintenanceBugs, quarantineBugs, recoveryBugs, accessBugs,
)

var defaultEngineBugs = []bug{
	{
		name:     "dead-tail-taken-for-a-fork",
		breaks:   "An undecided entry that a later leader has replaced counts as a conflict of histories.",
		file:     "consensus/replica/lineage/claim.go",
		old:      "v.reign == other.reign && ",
		new:      "",
		caughtBy: []string{cluster.NoFalseAlarm},
	},

	// Promises made before the disk has them.
	{
		name:     "follower-acks-before-sync",
		breaks:   "A follower acknowledges entries that a power cut could still take from it.",
		file:     "consensus/engine/raft/follower.go",
		old:      "r.send(f.leader, appendAck{",
		new:      "r.sendEager(f.leader, appendAck{",
		caughtBy: []string{cluster.Durability},
	},
	{
		name:     "leader-counts-itself-before-sync",
		breaks:   "A leader counts its own copy of an entry while that is only in memory.",
		file:     "consensus/engine/raft/leader.go",
		old:      "return r.durableIndex()\n",
		new:      "return r.log.lastIndex()\n",
		caughtBy: []string{cluster.Durability},
	},
	{
		name:     "vote-not-saved",
		breaks:   "A member forgets its vote in a restart, and is free to vote again in that term.",
		file:     "consensus/engine/raft/election.go",
		old:      "r.vote = e.from\n\t\tr.saveState()",
		new:      "r.vote = e.from",
		caughtBy: []string{cluster.VoteKept},
	},
	{
		name:     "vote-sent-before-sync",
		breaks:   "A vote leaves while a power cut could still take its record.",
		file:     "consensus/engine/raft/election.go",
		old:      "r.send(e.from, voteGrant{})",
		new:      "r.sendEager(e.from, voteGrant{})",
		caughtBy: []string{cluster.VoteKept},
	},
	{
		name:     "file-sync-skipped",
		breaks:   "The journal calls records durable once they are in the page cache.",
		file:     "consensus/journal/journal.go",
		old:      "err := writeAndSync(j.file, group, j.end)",
		new:      "_, err := j.file.WriteAt(group, j.end)",
		caughtBy: []string{cluster.Durability, cluster.VoteKept, cluster.NoFalseAlarm},
	},
	{
		name:     "segment-directory-sync-skipped",
		breaks:   "A power cut can take a new segment's name, and with it records that were synced.",
		file:     "consensus/journal/segments.go",
		old:      "id.name()); err != nil {\n\t\treturn err\n\t}\n\treturn j.disk.SyncDir()",
		new:      "id.name()); err != nil {\n\t\treturn err\n\t}\n\treturn nil",
		caughtBy: []string{cluster.NoFalseAlarm, cluster.Durability, cluster.VoteKept},
	},
	{
		name:     "rot-taken-for-a-torn-write",
		breaks:   "One wrong bit in the last record, after a power cut, makes a member forget what it has acknowledged.",
		file:     "consensus/journal/recovery.go",
		old:      "for r.id.mend(",
		new:      "for false && r.id.mend(",
		caughtBy: []string{cluster.Durability, cluster.VoteKept},
	},
	{
		name:   "damaged-member-keeps-incarnation",
		breaks: "A member that has lost its journal comes back with an empty one, as the voter it was.",
		file:   "consensus/replica/boot.go",
		old:    "next.ID = r.newIncarnation()\n\tr.become(next)",
		new: `r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
			return func() { r.become(next) }, datadir.RemoveFilesIf(disk, func(name string) bool { return name != datadir.IdentityName })
		})`,
		caughtBy: []string{cluster.VoteKept, cluster.Durability},
	},

	// Elections and the commit rule.
	{
		name:     "old-term-entry-committed-by-count",
		breaks:   "A leader commits an earlier term's entry that a rival could still overwrite (figure 8).",
		file:     "consensus/engine/raft/leader.go",
		old:      " && r.log.id(stored).term == r.term",
		new:      "",
		caughtBy: []string{cluster.LeaderCompleteness},
	},
	{
		name:     "vote-for-stale-log",
		breaks:   "Voters compare the lengths of logs and not their terms, so a leader may lack a committed entry.",
		file:     "consensus/engine/raft/log.go",
		old:      "id.term > other.term || id.term == other.term && id.index >= other.index",
		new:      "id.index >= other.index",
		caughtBy: []string{cluster.LeaderCompleteness},
	},
	{
		name:     "two-votes-in-one-term",
		breaks:   "A member votes for each candidate that asks.",
		file:     "consensus/engine/raft/election.go",
		old:      "(r.vote == 0 || r.vote == e.from) && ",
		new:      "",
		caughtBy: []string{cluster.VoteKept},
	},
	{
		name:     "commit-beyond-matched-entries",
		breaks:   "A follower takes the leader's commit index to cover entries that the append did not vouch for.",
		file:     "consensus/engine/raft/follower.go",
		old:      "min(m.commit, last)",
		new:      "min(m.commit, r.log.lastIndex())",
		caughtBy: []string{cluster.Agreement},
	},
	{
		name:     "log-kept-under-conflicting-snapshot",
		breaks:   "A member keeps a log that reaches past a fetched snapshot, though the two disagree.",
		file:     "consensus/engine/raft/catchup.go",
		old:      "replaced = !r.log.has(last)",
		new:      "replaced = last.index > r.log.lastIndex()",
		caughtBy: []string{cluster.LogMatching, cluster.MembershipInForce},
	},
	{
		name:     "no-check-quorum",
		breaks:   "A leader that cannot commit stays in office, and its followers turn candidates away.",
		file:     "consensus/engine/raft/leader.go",
		old:      "now >= l.HeartbeatAt && !r.quorumIsAlive(now)",
		new:      "false",
		caughtBy: []string{cluster.Liveness},
	},

	// Reads.
	{
		name:     "stale-read-round",
		breaks:   "A read is confirmed by heartbeats that were sent before it arrived, so a deposed leader answers.",
		file:     "consensus/engine/leader/readrounds.go",
		old:      "Round: q.Round + 1",
		new:      "Round: max(q.Round, 1)",
		caughtBy: []string{cluster.FreshReads},
	},
	{
		name:     "read-before-own-term-commit",
		breaks:   "A new leader answers reads from a commit index that trails an acknowledged write.",
		file:     "consensus/engine/raft/reads.go",
		old:      " || !r.committedInTerm()",
		new:      "",
		caughtBy: []string{cluster.FreshReads},
	},
	{
		name:     "read-before-apply",
		breaks:   "A member serves a confirmed read before it has applied the slot that the read must see.",
		file:     "consensus/replica/reads.go",
		old:      ".slot <= q.applied.Slot",
		new:      ".slot <= q.status.Decided",
		caughtBy: []string{cluster.FreshReads},
	},

	// Changes of membership.
	{
		name:     "joint-quorum-of-new-voters-only",
		breaks:   "In a joint membership the new voters decide without the old.",
		file:     "consensus/engine/raft/membership.go",
		old:      "reached = min(reached, engine.MajorityValue(m.Outgoing, value))",
		new:      "",
		caughtBy: []string{cluster.Durability, cluster.ElectionSafety, cluster.LeaderCompleteness, cluster.FreshReads},
	},
	{
		name:     "joint-quorum-of-old-voters-only",
		breaks:   "In a joint membership the old voters decide without the new.",
		file:     "consensus/engine/raft/membership.go",
		old:      "min(reached, engine.MajorityValue(m.Outgoing, value))",
		new:      "engine.MajorityValue(m.Outgoing, value)",
		caughtBy: []string{cluster.Durability, cluster.ElectionSafety, cluster.LeaderCompleteness, cluster.FreshReads},
	},
	{
		name:     "truncated-membership-not-undone",
		breaks:   "A membership stays in force after its entry has been overwritten.",
		file:     "consensus/engine/raft/log.go",
		old:      "return m.Since >= i",
		new:      "return false",
		caughtBy: []string{cluster.MembershipInForce},
	},
	{
		name:     "joint-change-left-unfinished",
		breaks:   "Only the leader that began a change finishes it, so an election leaves the cluster joint.",
		file:     "consensus/engine/raft/membership.go",
		old:      "m.Joint() && m.Since <= r.commit",
		new:      "m.Joint() && m.Since <= r.commit && m.Since > r.log.base.index && r.log.id(m.Since).term == r.term",
		caughtBy: []string{cluster.Termination, cluster.Liveness},
	},

	// Sessions.
	{
		name:     "snapshot-forgets-bundles",
		breaks:   "A restored session does not know which bundles have run, and runs one again.",
		file:     "consensus/replica/apply/snapshot.go",
		old:      "slices.Clone(each.outcomes)",
		new:      "nil",
		caughtBy: []string{cluster.AtMostOnce, cluster.StateMachineSafety, cluster.Termination},
	},
	{
		name:     "bundle-never-resent",
		breaks:   "A member sends each bundle once, so a caller waits for ever if that frame is lost.",
		file:     "consensus/replica/sendqueue.go",
		old:      "resent += b.size()\n\t\tq.toLeader(b.encoded)",
		new:      "resent += b.size()",
		caughtBy: []string{cluster.Termination, cluster.Liveness},
	},

	// Log time and leases.
	{
		name:     "log-time-from-wrong-base",
		breaks:   "A follower does not note the stamps that it stores, and leads from an old one.",
		file:     "consensus/engine/raft/follower.go",
		old:      "r.clock.Observe(now, head.time)",
		new:      "",
		caughtBy: []string{cluster.LogTime},
	},
	{
		name:     "lease-ends-early",
		breaks:   "A lease's start is rounded down to a whole second, so it ends while its holder counts on it.",
		file:     "kv/store/lease.go",
		old:      "l.deadline = v.now +",
		new:      "l.deadline = v.now.Truncate(time.Second) +",
		caughtBy: []string{storesim.LeaseKept},
	},
	{
		name:     "lease-never-ends",
		breaks:   "Leases do not expire.",
		file:     "kv/store/lease.go",
		old:      "work < s.state.limits.ExpiryStep;",
		new:      "work < 0;",
		caughtBy: []string{storesim.LeaseEnds, storesim.LockServed},
	},

	// Frozen views.
	{
		name:     "dropped-view-left-open",
		breaks:   "A member that stops while a view waits to be written never closes it.",
		file:     "consensus/replica/snapshots.go",
		old:      "if held.lane == lane {",
		new:      "if held.lane == lane && lane == process.LaneState {",
		caughtBy: []string{cluster.ViewClosed},
	},
	{
		name:     "outage-counts-in-full",
		breaks:   "Log time runs on while nothing is applied, so a hung disk or a frozen leader ends leases that are being renewed.",
		file:     "consensus/replica/horizon.go",
		old:      "h.engine.LimitTime(h.Now, limit)",
		new:      "h.engine.LimitTime(h.Now, max(limit, engine.NoHorizon))",
		caughtBy: []string{storesim.LeaseOutage, storesim.LeaseHeld},
	},
	{
		name:     "grace-never-ends",
		breaks:   "A member that has restarted holds log time still whenever it leads.",
		file:     "consensus/replica/horizon.go",
		old:      "case h.Now < h.graceEnd:",
		new:      "case h.graceEnd != 0:",
		caughtBy: []string{storesim.LeaseEnds, storesim.LockServed},
	},
	{
		name:     "renewal-rules-out-what-it-overtakes",
		breaks:   "A bundle's floor heeds only its own queue, so a write that a renewal has overtaken is never applied.",
		file:     "consensus/replica/proposals.go",
		old:      "Floor: s.oldest().seq",
		new:      "Floor: q.sent[0].seq",
		caughtBy: []string{cluster.Termination},
	},

	// Replies that are read from history.
	{
		name:     "range-sees-later-writes",
		breaks:   "A range in a transaction sees the writes that follow it there.",
		file:     "kv/store/reply.go",
		old:      "v.history.changes.hidden = v.history.changes.next - serial",
		new:      "",
		caughtBy: []string{storesim.Results},
	},
	{
		name:     "sweep-outruns-reply",
		breaks:   "Compaction frees the history that a waiting caller's reply needs.",
		file:     "kv/store/compact.go",
		old:      "s.holdPresent()",
		new:      "",
		caughtBy: []string{storesim.Results},
	},
	{
		name:     "every-member-builds-replies",
		breaks:   "Applying a command reads all that its reply needs.",
		file:     "kv/store/gather.go",
		old:      "room: maxInlineBytes}",
		new:      "room: maxResultBytes}",
		caughtBy: []string{storesim.Cost},
	},

	// Watches.
	{
		name:     "watch-header-ahead-of-backlog",
		breaks:   "A response that leaves a backlog has the store's revision.",
		file:     "kv/store/deliver.go",
		old:      "append(s.ready, w), w.unread.from-1",
		new:      "append(s.ready, w), s.rev",
		caughtBy: []string{storesim.WatchHeader},
	},
	{
		name:     "watch-header-ahead-of-fragment",
		breaks:   "A fragment has the revision that it is a part of.",
		file:     "kv/store/deliver.go",
		old:      "events[n].KV.ModRevision - 1",
		new:      "events[n].KV.ModRevision",
		caughtBy: []string{storesim.WatchHeader},
	},
	{
		name:     "watch-header-ahead-at-creation",
		breaks:   "A watcher that starts in the past is created with the store's revision.",
		file:     "kv/store/watch.go",
		old:      "before(w.Start, r.rev)",
		new:      "r.rev",
		caughtBy: []string{storesim.WatchHeader},
	},
	{
		name:     "watch-header-ahead-at-cancellation",
		breaks:   "A watcher with a backlog is canceled with the store's revision.",
		file:     "kv/store/watch.go",
		old:      "w.sentThrough(s.router.rev)",
		new:      "s.router.rev",
		caughtBy: []string{storesim.WatchHeader},
	},
	{
		name:     "watch-event-dropped",
		breaks:   "A watcher whose response is full goes on one revision too late.",
		file:     "kv/store/deliver.go",
		old:      "w.unread.from = change.revision()",
		new:      "w.unread.from = change.revision() + 1",
		caughtBy: []string{storesim.WatchEvents, storesim.WatchProgress, storesim.WatchHeader, storesim.WatchComplete},
	},
	{
		name:     "watch-skips-restored-changes",
		breaks:   "Watchers are not told of the changes that a snapshot has jumped over.",
		file:     "kv/store/router.go",
		old:      "r.markAll(r.rev+1, h.rev)",
		new:      "",
		caughtBy: []string{storesim.WatchEvents, storesim.WatchProgress, storesim.WatchHeader, storesim.WatchComplete},
	},
}
