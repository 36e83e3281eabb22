package planted

import "github.com/synod/synod/internal/sim/cluster"

var upgradeBugs = []bug{
	{
		name:     "held-version-rises",
		breaks:   "A member that holds the cluster version consents to the next all the same.",
		file:     "replica/upgrade/announcement.go",
		old:      "r.Speaks >= next && !r.Holds",
		new:      "r.Speaks >= next",
		caughtBy: []string{cluster.VersionHeld},
	},
	{
		name:     "last-release-not-shut-out",
		breaks:   "A member goes on sending its log to the last release once the version has risen.",
		file:     "replica/replica.go",
		old:      "out.Least = r.leastOfPeers()",
		new:      "",
		caughtBy: []string{cluster.NoFalseAlarm},
	},
	{
		name:     "second-cluster-never-yields",
		breaks:   "A wiped founder that has founded a second cluster stays in it.",
		file:     "replica/rival.go",
		flags:    []any{"-nodes", 1, "-faults", "membership,wiped-founder"},
		old:      "v.led && answers > len(voters)/2",
		new:      "v.led && answers == len(voters)",
		caughtBy: []string{cluster.Termination},
	},
}
