package planted

// pipelineBugs break the order of a pipeline. The store has none, so they are left to the seeded
// runs of TestPipelinesKeepTheirOrderUnderFaults, on the engines that they name.
var pipelineBugs = []bug{
	{
		name:     "pipeline-does-not-wait",
		breaks:   "A pipeline sends a group before the last is applied, and it overtakes one that was lost.",
		file:     "consensus/replica/pipelines.go",
		old:      "len(line.group) == 0 && len(line.waiting) > 0",
		new:      "len(line.waiting) > 0",
		caughtBy: []string{"raft"},
	},
	{
		name:     "pipeline-group-is-split",
		breaks:   "The end of a group goes in another bundle than its start.",
		file:     "consensus/replica/pipelines.go",
		old:      "return p.heads",
		new:      "return extent{1, int64(p.Size())}",
		caughtBy: []string{"raft"},
	},
	{
		name:     "pipeline-outlives-a-refusal",
		breaks:   "The commands after one that was refused are applied.",
		file:     "consensus/replica/pipelines.go",
		old:      "line.refusal = ErrPipelineFailed\n",
		new:      "",
		caughtBy: []string{"raft"},
	},
	{
		name:     "pipeline-outlives-its-cancellation",
		breaks:   "A command that arrives after the cancellation is applied, though some before it were dropped.",
		file:     "consensus/replica/pipelines.go",
		old:      "line.refusal = cause",
		new:      "line.refusal = nil",
		caughtBy: []string{"raft"},
	},
	{
		name:     "pipeline-outlives-a-failed-group",
		breaks:   "The next group is sent though the last has failed.",
		file:     "consensus/replica/pipelines.go",
		old:      "s.cancel(line, ErrPipelineFailed)",
		new:      "_ = err",
		caughtBy: []string{"raft"},
	},
}
