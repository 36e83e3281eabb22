package planted

import "github.com/synod/synod/internal/sim/cluster"

// termBugs leave a Raft member in an earlier term than it has evidence of.
var termBugs = []bug{
	{
		name:     "snapshot-term-ignored",
		breaks:   "A member installs a snapshot of a later term, and goes on obeying the leaders of earlier ones.",
		file:     "consensus/engine/raft/catchup.go",
		old:      "\tr.observeTerm(now, last.term)\n",
		new:      "",
		caughtBy: []string{cluster.VoteKept},
	},
}
