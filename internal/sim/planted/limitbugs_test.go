package planted

import "github.com/synod/synod/internal/sim/cluster"

// limitBugs lie beyond a limit that no simulated workload would reach at its real value.
var limitBugs = []bug{
	{
		name:     "id-forgotten-with-its-result",
		breaks:   "A request whose result does not fit in the table is not remembered at all, so a retry runs it again.",
		file:     "consensus/replica/apply/requests.go",
		old:      "kept = Result{Code: Forgotten}",
		new:      "return result, size",
		caughtBy: []string{cluster.AtMostOnce},
	},
	{
		name:     "bundle-forgotten-with-its-results",
		breaks:   "A bundle whose results do not fit in its session is not remembered at all, so a copy of it runs again.",
		file:     "consensus/replica/apply/session.go",
		old:      "o.Results[i] = r.forgotten()\n\t\t}",
		new:      "o.Results[i] = r.forgotten()\n\t\t}\n\t\treturn o",
		caughtBy: []string{cluster.AtMostOnce, cluster.Termination},
	},
	{
		name:     "full-table-runs-new-ids",
		breaks:   "A full table of request ids lets a new request run unremembered, so a retry runs it again.",
		file:     "consensus/replica/apply/requests.go",
		old:      "return Result{Code: IDsExhausted}, 0",
		new:      "return run(limits.SmallResult)",
		caughtBy: []string{cluster.AtMostOnce},
	},
}
