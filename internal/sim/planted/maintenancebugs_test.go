package planted

import (
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/storesim"
)

var maintenanceBugs = []bug{
	{
		name:     "compactor-takes-a-sample-too-many",
		breaks:   "Automatic compaction goes to the first revision that is too young, and not the last that is old enough.",
		file:     "kv/maintenance/compactor.go",
		old:      "\t\t\tbreak\n",
		new:      "\t\t\treturn s.revision\n",
		caughtBy: []string{storesim.Retention},
	},
	{
		name:     "compactor-ends-without-leader",
		breaks:   "A member that finds no leader gives up compacting for good.",
		file:     "kv/maintenance/compactor.go",
		old:      "return !ok || corrupt || !w.member.Status().HasLeader || w.compactTo(revision)",
		new:      "return w.member.Status().HasLeader && (!ok || corrupt || w.compactTo(revision))",
		caughtBy: []string{storesim.Retention},
	},
	{
		name:     "quota-alarm-outlasts-compaction",
		breaks:   "A compaction that makes room leaves the store refusing puts.",
		file:     "kv/store/quota.go",
		old:      "v.retiredBy(v.history.compacted)\n\tv.freed()",
		new:      "v.retiredBy(v.history.compacted)",
		caughtBy: []string{storesim.Results},
	},
	{
		name:     "quota-counts-one-put-of-many",
		breaks:   "A transaction is admitted if its last put fits the quota.",
		file:     "kv/store/txn.go",
		old:      "t.adds += v.costOf(p)",
		new:      "t.adds = v.costOf(p)",
		caughtBy: []string{storesim.Results},
	},
	{
		name:     "corruption-check-hashes-a-later-state",
		breaks:   "A member hashes its store as it is when it gets round to it.",
		file:     "kv/store/corruption.go",
		old:      "s.checked = s.View()",
		new:      "s.checked = s.Peek()",
		caughtBy: []string{cluster.NoFalseAlarm},
	},
	{
		name:     "corruption-check-skips-old-values",
		breaks:   "A digest leaves out the values that were written before the last compaction.",
		file:     "kv/store/digest.go",
		old:      " && out.write(kv.Key) && out.write(kv.Value)",
		new:      " && out.write(kv.Key)",
		caughtBy: []string{storesim.Corruption},
	},
	{
		name:     "corruption-blames-the-wrong-member",
		breaks:   "The alarm names the last member of the list, whoever differs.",
		file:     "kv/store/corruption.go",
		old:      "v.raise(Alarm{Kind: Corrupt, Member: f.ID})",
		new:      "v.raise(Alarm{Kind: Corrupt, Member: c.Findings[len(c.Findings)-1].ID})",
		caughtBy: []string{storesim.Results},
	},
	{
		name:     "corruption-disarming-acquits",
		breaks:   "A member that was outvoted serves again as soon as its alarm is disarmed.",
		file:     "kv/store/doubt.go",
		old:      "case verdict == Differs:",
		new:      "case verdict == Differs && s.state.Raised(Corrupt):",
		caughtBy: []string{storesim.Corruption},
	},
	{
		name:     "corruption-dispute-acquits",
		breaks:   "A member that was outvoted serves again while the next check waits for a majority.",
		file:     "kv/store/doubt.go",
		old:      " && known.verdict != Differs",
		new:      "",
		caughtBy: []string{storesim.Corruption},
	},
	{
		name:     "corruption-gate-ignores-quarantine",
		breaks:   "A member in quarantine admits calls.",
		file:     "kv/admission/gate.go",
		old:      "case member.Quarantine != nil && !r.Diagnostic:",
		new:      "case member.Quarantine != nil && !r.Diagnostic && r.Class != Call:",
		caughtBy: []string{storesim.Admission},
	},
}
