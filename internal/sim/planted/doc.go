// Package planted tests the simulator: it breaks Synod on purpose, one way at a
// time, and requires the random search to notice.
//
// A bug is a replacement of some text in one source file. The test hands it to
// the compiler as an overlay, so neither the work tree nor the shipped code ever
// holds it. The search is that of "synod sim store" or "synod sim gear", with its
// default settings, from seed 1. It is told nothing of the bug. A few bugs have flags,
// which choose the ledger's search, or leave out the kinds of fault that would make them rare.
//
// A plain "go test" checks only that each replacement still applies. To search:
//
//	go test -tags planted -v ./internal/sim/planted
//
// The bugs that need a fork must also be found by the scripts that they name. Those in
// rareForkBugs are left to their scripts, those in rareRecoveryBugs, pipelineBugs and diskBugs to a test,
// and those in fuzzBugs to the seed inputs of fuzz targets.
//
// Any change to the code deals the seeds anew, so what matters is how often a bug
// is found, and not where first. Add "-finds 10" to measure that. If a bug is
// found too seldom, make the faults or the checkers stronger; leave the limit.
//
//rules:class simulated
package planted
