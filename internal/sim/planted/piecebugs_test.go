package planted

import (
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/storesim"
)

// pieceBugs are in the commands that are too large to go whole.
var pieceBugs = []bug{
	{
		name:     "pieces-not-restored",
		breaks:   "A member that restores a snapshot lacks its pieces, and skips the command that the others put together.",
		file:     "consensus/replica/apply/snapshot.go",
		old:      "s.assemblies = readAssemblies(in)",
		new:      "s.assemblies = readAssemblies(in)[:0]",
		caughtBy: []string{cluster.StateMachineSafety, cluster.SnapshotFidelity, cluster.Determinism},
	},
	{
		name:     "pieces-lose-their-request-id",
		breaks:   "A command that comes in pieces runs under no request id, so a retry runs it again.",
		file:     "consensus/replica/apply/pieces.go",
		old:      "ID: string(c.Data), Data:",
		new:      "Data:",
		caughtBy: []string{cluster.AtMostOnce, storesim.RunsOnce},
	},
}
