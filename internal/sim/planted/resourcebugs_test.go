package planted

import (
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/storesim"
)

// None of these changes an answer.
var resourceBugs = []bug{
	{
		name:     "cost-compare-ignores-index",
		breaks:   "A compare over a range goes through every key, though the index could settle it.",
		file:     "kv/store/compare.go",
		old:      "keys, charge = v.suspects(&c), 0",
		new:      "charge = 0",
		caughtBy: []string{storesim.Cost},
	},
	{
		name:     "cost-whole-range-weighed",
		breaks:   "Every member adds up a whole range to learn that it is too long to read.",
		file:     "kv/store/gather.go",
		old:      "size += kv.size(); size > most {",
		new:      "size += kv.size(); size < 0 {",
		caughtBy: []string{storesim.Cost},
	},
	{
		name:     "cost-scan-passes-its-end",
		breaks:   "A scan goes on to the last key of the store.",
		file:     "kv/store/scan.go",
		old:      "return span.reaches(v.key()) && yield(v)",
		new:      "return !span.reaches(v.key()) || yield(v)",
		caughtBy: []string{storesim.Cost},
	},
	{
		name:     "held-tombstones-stay",
		breaks:   "Compaction leaves the tombstones of deleted keys in memory.",
		file:     "kv/store/compact.go",
		old:      "v.dead.Delete(last.key())",
		new:      "",
		caughtBy: []string{storesim.Space},
	},
	{
		name:     "held-compaction-in-grace-not-swept",
		breaks:   "A compaction that comes during the grace of another frees nothing.",
		file:     "kv/store/compact.go",
		old:      "v.history.floor = v.sweep.target\n\t\tv.scheduleSweep()",
		new:      "v.history.floor = v.sweep.target",
		caughtBy: []string{storesim.Space},
	},
	{
		name:     "held-tombstones-count-for-ever",
		breaks:   "A tombstone counts against the quota after it is compacted.",
		file:     "kv/store/quota.go",
		old:      "s.retired += int64(len(c.made))",
		new:      "",
		caughtBy: []string{storesim.Space, storesim.Results, cluster.SnapshotFidelity, cluster.Determinism, cluster.NoFalseAlarm},
	},
	{
		name:     "held-budget-for-each-watcher",
		breaks:   "Each watcher of a stream reads a whole budget of its backlog at once.",
		file:     "kv/store/deliver.go",
		old:      "w.read(&d)",
		new:      "w.read(new(d))",
		caughtBy: []string{cluster.Bounded, storesim.ReplyBudget},
	},
	{
		name:     "held-evicted-batch-stays",
		breaks:   "A batch that leaves the cache is taken off its account, and stays in memory.",
		file:     "consensus/replica/wal/log.go",
		old:      "record.batch = nil",
		new:      "",
		caughtBy: []string{cluster.Bounded},
	},
	{
		name:     "held-results-bounded-by-the-bundle",
		breaks:   "A session keeps the results of any bundle that would fit if it were the only one.",
		file:     "consensus/replica/apply/state.go",
		old:      "room := s.limits.SessionBytes - owner.bytes",
		new:      "room := s.limits.SessionBytes",
		caughtBy: []string{cluster.Bounded},
	},
	{
		name:     "held-results-never-released",
		breaks:   "A session remembers the results of bundles that have been acknowledged.",
		file:     "consensus/replica/proposals.go",
		old:      "Floor: s.oldest().seq,",
		new:      "Floor: max(s.oldest().seq, 65) - 64,",
		caughtBy: []string{cluster.Bounded},
	},
}
