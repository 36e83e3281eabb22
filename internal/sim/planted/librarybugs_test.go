package planted

const (
	durableSearch    = "TestDurableMachinesRunEachCommandOnce"
	divergenceSearch = "TestOneResultThatDiffersIsNoticed"
)

// libraryBugs show only with a library user's machine. Package search has tests that run such ones.
var libraryBugs = []bug{
	{
		name:     "bookmarked-slot-applied-again",
		breaks:   "A durable machine is given the last slot that it holds a second time.",
		file:     "consensus/durable/keeper.go",
		old:      "return k.slot <= k.held.slot",
		new:      "return k.slot < k.held.slot",
		caughtBy: []string{durableSearch},
	},
	{
		name:     "time-passes-again-in-a-recall",
		breaks:   "A durable machine is told of log time that it has seen before the restart.",
		file:     "consensus/durable/keeper.go",
		old:      "k.timed != nil && !k.recalls()",
		new:      "k.timed != nil",
		caughtBy: []string{durableSearch},
	},
	{
		name:     "results-not-synced",
		breaks:   "A bookmark names results that a power cut can still take.",
		file:     "consensus/durable/results.go",
		old:      "err = file.Sync()",
		new:      "err = nil",
		caughtBy: []string{durableSearch},
	},
	{
		name:     "results-pruned-before-their-snapshot",
		breaks:   "Results are removed while a database that does not sync can still fall back on them.",
		file:     "consensus/durable/keeper.go",
		old:      "min(snapshot, k.recorder.base)",
		new:      "max(snapshot, k.recorder.base)",
		caughtBy: []string{durableSearch},
	},
	{
		name:     "failed-commit-ignored",
		breaks:   "A member goes on, and answers, after its machine could not commit.",
		file:     "consensus/durable/bookmark.go",
		old:      "m.Commit(at.encode()); err != nil",
		new:      "m.Commit(at.encode()); err != nil && at.slot == 0",
		caughtBy: []string{durableSearch},
	},
	{
		name:     "result-summed-by-length",
		breaks:   "Members compare only the lengths of their results.",
		file:     "consensus/replica/apply/sums.go",
		old:      "crc32.Checksum(result, castagnoli)",
		new:      "crc32.Checksum(nil, castagnoli)",
		caughtBy: []string{divergenceSearch},
	},
	{
		name:     "any-difference-outvotes",
		breaks:   "A sound member goes into quarantine because one peer differs from it.",
		file:     "consensus/replica/crosscheck/crosscheck.go",
		old:      "differs && r.hasMajority(a, members)",
		new:      "differs",
		caughtBy: []string{divergenceSearch},
	},
}

// rareLibraryBugs are left to the tests that they name, in the package of their file.
var rareLibraryBugs = []bug{
	{
		name:     "state-replaced-under-its-bookmark",
		breaks:   "A machine that was cut off in Restore is taken to hold its old state.",
		file:     "consensus/durable/keeper.go",
		old:      "Void(k.machine); err != nil",
		new:      "error(nil); err != nil",
		caughtBy: []string{"TestARebuildingThatIsCutOffIsNotTakenForTheOldState"},
	},
	{
		name:     "result-recalled-for-another-command",
		breaks:   "A database that followed another log is taken to have followed this one.",
		file:     "consensus/durable/results.go",
		old:      "err == nil && check(cmd, result) != le.Uint32(head[4:])",
		new:      "false",
		caughtBy: []string{"TestAMachineThatTheLogDoesNotLeadToIsRefusedAndKept"},
	},
}
