package planted

import "github.com/synod/synod/internal/sim/cluster"

// quarantineBugs wrong the callers that are waiting as a member enters quarantine.
var quarantineBugs = []bug{
	{
		name:     "condemned-member-leaves-calls-waiting",
		breaks:   "A member that is condemned goes on with the calls that it has, and may answer them from an unsound state.",
		file:     "consensus/replica/quarantine.go",
		engine:   "pbft",
		old:      "q.refuseWaiting(q.verdict)",
		new:      "",
		caughtBy: []string{cluster.Quarantined},
	},
	{
		name:     "refusal-comes-before-the-status",
		breaks:   "A caller is refused for a quarantine that the member's status does not show.",
		file:     "consensus/replica/calls.go",
		old:      "r.publish()",
		new:      "",
		caughtBy: []string{cluster.Quarantined},
	},
}
