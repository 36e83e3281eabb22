package planted

import (
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/ledgersim"
)

// recoveryBugs spoil a state that is put together from other members' files.
var recoveryBugs = []bug{
	{
		name:     "recovered-tail-stops-the-clock",
		breaks:   "A recovery runs the undecided batches at the log time of the last decided one.",
		file:     "consensus/engine/pbft/tail.go",
		engine:   "pbft",
		flags:    []any{"-faults", "recover"},
		old:      "held.Time, tail.Last = at.Time,",
		new:      "held.Time, tail.Last = p.log.tip.Time,",
		caughtBy: []string{cluster.LogTime},
	},
	{
		name:     "failed-graft-is-installed",
		breaks:   "A fetched snapshot is installed though its part of the archive could not be written.",
		file:     "consensus/transfer/fetcher.go",
		flags:    []any{"-ledger", "-faults", "disk-error,wipe,partition"},
		old:      "if err == nil {\n\t\t\terr = datadir.RemoveFile",
		new:      "if err != nil {\n\t\t\terr = datadir.RemoveFile",
		caughtBy: []string{cluster.ErrorHeeded, cluster.NoFalseAlarm, ledgersim.Receipts},
	},
}

// rareRecoveryBugs are left to the tests that they name, in the package of their file. The search
// finds them, but needs over a hundred seeds even with only the faults recover, lie and transfer.
var rareRecoveryBugs = []bug{
	{
		name:     "recovered-tail-counts-a-void-step",
		breaks:   "A recovery counts the step of log time of an entry that was proposed after another parent.",
		file:     "consensus/engine/pbft/tail.go",
		old:      "at.Slot+1; broken {",
		new:      "at.Slot+1; !broken {",
		caughtBy: []string{"TestARecoveredTailHasTheBatchesThatSurviveAtTheirLogTimes"},
	},
}
