package planted

import (
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/storesim"
)

// storeBugs need a client or an operator that does something unusual.
var storeBugs = []bug{
	{
		name:     "dispute-puts-nobody-in-doubt",
		breaks:   "Members whose digests differ go on serving if no majority says which is right.",
		file:     "kv/store/doubt.go",
		old:      "case verdict == Unjudged && slices",
		new:      "case verdict == Unjudged && s.state.check.Began.Slot == 0 && slices",
		caughtBy: []string{storesim.Corruption},
	},
	{
		name:     "index-takes-leases-for-positive",
		breaks:   "A compare for another lease skips a node of keys whose lease ids lie on both sides of the operand.",
		file:     "kv/store/compare.go",
		old:      "c.Field != FieldLease && ",
		new:      "",
		caughtBy: []string{storesim.Results, cluster.SnapshotFidelity},
	},
	{
		name:     "full-alarm-table-cannot-be-loaded",
		breaks:   "A snapshot with as many alarms as may be raised is taken for damaged.",
		file:     "kv/store/snapshot.go",
		old:      "<= v.limits.Alarms",
		new:      "< v.limits.Alarms",
		caughtBy: []string{cluster.SnapshotFidelity, cluster.NoFalseAlarm},
	},
	{
		name:     "long-id-taken-for-a-turn",
		breaks:   "A request id that only begins with a turn is refused as a second use of it.",
		file:     "consensus/replica/apply/turns.go",
		old:      "len(id) == turnSize",
		new:      "len(id) >= turnSize",
		caughtBy: []string{storesim.RunsOnce},
	},
	{
		name:     "malformed-batch-goes-unvetted",
		breaks:   "A voter that cannot decode a batch checks none of its signatures, and votes for it.",
		file:     "consensus/byzantine/signer.go",
		engine:   "pbft",
		old:      "items, err := s.reader.ReadSigned(batch, MaxBatchItems)",
		new:      "items, _ := s.reader.ReadSigned(batch, MaxBatchItems)\n\tvar err error",
		caughtBy: []string{cluster.Integrity},
	},
	{
		name:     "founder-ignores-an-unset-clock",
		breaks:   "A restored store is founded though the clock gives no revision that is new.",
		file:     "kv/store/successor.go",
		old:      "rev, err := RevisionAt(at, h.rev)\n\t\tif err != nil {\n\t\t\treturn err\n\t\t}",
		new:      "rev, _ := RevisionAt(at, h.rev)",
		caughtBy: []string{storesim.Restored},
	},
	{
		name:     "founder-ignores-its-machine",
		breaks:   "A cluster is founded on what a machine had written when it failed.",
		file:     "consensus/datadir/seed.go",
		old:      "if err == nil {\n\t\t\t_, err = io.Copy(digest, body)\n\t\t}",
		new:      "_, err = io.Copy(digest, body)",
		caughtBy: []string{storesim.Restored},
	},
}
