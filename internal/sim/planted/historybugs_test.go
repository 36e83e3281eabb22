package planted

import (
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/storesim"
)

// unnoticed are the ways in which a fork that nobody has noticed shows: a member takes the other
// history, serves its own, stops the rest, or never says anything.
var unnoticed = []string{cluster.ForkNoticed, cluster.Agreement, cluster.NoFalseAlarm, cluster.FreshReads, cluster.Integrity, cluster.Termination}

// searchedFor returns a bug that scripts catch, for the search to find as well.
func searchedFor(b bug) bug {
	b.caughtBy = unnoticed
	return b
}

// historyBugs show only under a rollback, or in an operator's procedure.
var historyBugs = append(lists.Map(forkBugs, searchedFor), []bug{
	{
		name:     "histories-not-compared",
		breaks:   "Members take it for granted that they have one history.",
		file:     "consensus/replica/histories.go",
		old:      "conflict := h.own.Contradicts(m.claim)",
		new:      "conflict := false",
		caughtBy: unnoticed,
	},
	{
		name:     "quarantine-ends-with-a-restart",
		breaks:   "A member that has withdrawn forgets that at its next boot.",
		file:     "consensus/replica/boot.go",
		old:      "r.histories.condemnConflicting()",
		new:      "",
		caughtBy: []string{cluster.ForkNoticed},
	},
	{
		name:     "replaced-writes-not-kept",
		breaks:   "A member gives up writes that may have been acknowledged, and keeps no copy.",
		file:     "consensus/replica/histories.go",
		old:      "h.undecided.note(h.own)",
		new:      "",
		caughtBy: []string{cluster.ForkNoticed},
	},
	{
		name:     "recovery-merges-a-fork",
		breaks:   "A recovery does not compare the survivors' histories.",
		file:     "consensus/offline/recover.go",
		old:      "if len(all) == 1 {",
		new:      "if len(all) >= 1 {",
		caughtBy: []string{cluster.ForkNoticed, cluster.Durability, cluster.AtMostOnce},
	},
	{
		name:     "recovery-drops-the-undecided",
		breaks:   "A recovery keeps only what a survivor knew to be decided.",
		file:     "consensus/offline/recover.go",
		old:      "all.each(tail.Kept, rest.Apply)",
		new:      "all.each(nil, rest.Apply)",
		caughtBy: []string{cluster.Durability},
	},
	{
		name:     "recovery-trusts-the-first-survivor",
		breaks:   "A recovery goes by one survivor, which may be a deposed leader.",
		file:     "consensus/offline/recover.go",
		old:      "return all.run(m)",
		new:      "return all[:1].run(m)",
		caughtBy: []string{cluster.Durability},
	},
	{
		name:     "recovery-runs-a-dead-ballot",
		breaks:   "What a deposed leader had accepted runs after its successor's writes.",
		file:     "consensus/engine/paxos/tail.go",
		engine:   "paxos",
		flags:    []any{"-faults", "recover,succession"},
		old:      " || v.accepted < opened",
		new:      "",
		caughtBy: []string{cluster.Durability},
	},
	{
		name:     "recovery-forgets-request-ids",
		breaks:   "A request that is repeated to a recovered cluster runs again.",
		file:     "consensus/offline/recover.go",
		old:      "report.Time, rest.Requests()",
		new:      "report.Time, nil",
		caughtBy: []string{cluster.AtMostOnce},
	},
	{
		name:     "backup-without-a-leader",
		breaks:   "A member that hears from no leader gives what it has, and calls it confirmed.",
		file:     "kv/calls/backup.go",
		old:      "timedOut && mayBeStale() {\n\t\treturn LocalView(m), false, nil",
		new:      "timedOut {\n\t\treturn LocalView(m), true, nil",
		caughtBy: []string{storesim.BackupFresh},
	},
	{
		name:     "restore-bumps-by-a-constant",
		breaks:   "Two clusters that are restored from one backup have the same revisions.",
		file:     "kv/store/successor.go",
		old:      "return at.UnixMicro(), nil",
		new:      "return saved + 1e9, nil",
		caughtBy: []string{storesim.Restored},
	},
	{
		name:     "restore-repeats-lease-ids",
		breaks:   "A restored cluster grants ids that the old one gave out after the backup.",
		file:     "kv/store/successor.go",
		old:      "v.lastLease = max(v.lastLease, firstLeaseID+at.UnixNano())",
		new:      "",
		caughtBy: []string{storesim.Restored},
	},
	{
		name:     "restore-renews-no-lease",
		breaks:   "A restored lease has only the time that it had left in the backup.",
		file:     "kv/store/successor.go",
		old:      "s.renew(v.Leases())",
		new:      "",
		caughtBy: []string{storesim.Restored},
	},
	{
		name:     "promotion-waits-for-the-dead",
		breaks:   "The voters change only while all are up, so a dead one cannot be replaced by adding first.",
		file:     "consensus/engine/leader/state.go",
		old:      "return !engine.Includes(current, v.ID) && !ready(v.ID)",
		new:      "return !ready(v.ID)",
		caughtBy: []string{cluster.Termination},
	},
}...)
