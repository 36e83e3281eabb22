package planted

import "github.com/synod/synod/internal/sim/cluster"

var damageBugs = []bug{
	{
		name:     "recovery-ignores-a-failed-sync",
		breaks:   "Recovery goes on when the sync of the journal's tail fails, and so vouches for records that the disk may lack.",
		file:     "consensus/journal/recovery.go",
		old:      "return writeAndSync(file, r.data[r.synced:], r.synced)",
		new:      "_ = writeAndSync(file, r.data[r.synced:], r.synced)\n\treturn nil",
		caughtBy: []string{cluster.Durability, cluster.ErrorHeeded},
	},
	{
		name:     "seals-only-in-a-pause",
		breaks:   "Under steady load nothing says how long the journal is, so it may lose its end unnoticed.",
		file:     "consensus/journal/journal.go",
		old:      "unsealed == 0 || unsealed < cmp.Or(j.options.SealLag, DefaultSealLag) && !j.sealDue",
		new:      "unsealed >= 0",
		caughtBy: []string{cluster.LossNoticed, cluster.Durability, cluster.VoteKept},
	},
	{
		name:     "dropped-write-not-kept",
		breaks:   "Recovery erases an unfinished write, and keeps no copy.",
		file:     "consensus/journal/dropped.go",
		old:      "len(dropped) == 0",
		new:      "len(dropped) >= 0",
		caughtBy: []string{cluster.KeptAside},
	},
	{
		name:     "first-founder-looks-for-its-name",
		breaks:   "Where the founders go by their addresses, none takes itself for the first.",
		file:     "consensus/replica/bootstrap.go",
		old:      "b.founders[0].Name == b.self() &&",
		new:      "b.founders[0].Name == b.identity.Name &&",
		caughtBy: []string{cluster.Termination},
	},
	{
		name:     "first-state-on-one-founder",
		breaks:   "Only the first founder writes the state that has the root password.",
		file:     "consensus/datadir/first.go",
		old:      "engine.Includes(c.Founders, self)",
		new:      "c.Founders[0].ID == self",
		caughtBy: []string{cluster.NoFalseAlarm, cluster.Termination},
	},
	{
		name:     "second-cluster-never-yields",
		breaks:   "A wiped founder that has bootstrapped a second cluster refuses the first for ever.",
		file:     "consensus/replica/rivals.go",
		old:      "!q.mayBeSecond() ||",
		new:      "true ||",
		caughtBy: []string{cluster.OneCluster, cluster.Termination},
	},
	{
		name:     "second-cluster-not-kept",
		breaks:   "A member that yields deletes what the second cluster took.",
		file:     "consensus/datadir/aside.go",
		old:      "owner == yielded {",
		new:      "owner == yielded && false {",
		caughtBy: []string{cluster.KeptAside},
	},
}
