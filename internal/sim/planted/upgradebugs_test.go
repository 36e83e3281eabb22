package planted

import "github.com/synod/synod/internal/sim/cluster"

var upgradeBugs = []bug{
	{
		name:     "held-version-rises",
		breaks:   "A member that holds the cluster version consents to the next all the same.",
		file:     "consensus/replica/upgrade/announcement.go",
		old:      "r.Speaks >= next && !r.Holds",
		new:      "r.Speaks >= next",
		caughtBy: []string{cluster.VersionHeld},
	},
	{
		name:     "directory-not-marked",
		breaks:   "The last release opens a directory whose log has gone on to the next version.",
		file:     "consensus/replica/upgrading.go",
		old:      "u.identity.Save",
		new:      "func(process.Disk) error { return nil }",
		caughtBy: []string{cluster.VersionHeld, cluster.NoFalseAlarm, cluster.ForkNoticed},
	},
}
