// Package synodtest tests a state machine inside "go test", on simulated
// clusters of real Synod members. Each run draws its size, its timing and its
// network, process, disk and operator faults from a seed, while clients propose,
// read, and retry under request ids. No socket is used, and no file but a durable machine's own.
//
//	func TestBank(t *testing.T) {
//		synodtest.Run(t, synodtest.Config[*Bank]{
//			New:       NewBank,
//			Command:   func(r *rand.Rand) []byte { return transfer(r.IntN(5), r.IntN(5), r.IntN(100)) },
//			Invariant: (*Bank).CheckTotal,
//		})
//	}
//
// It catches a machine that reads the clock, depends on the order of a map,
// leaves something out of its snapshot, changes a frozen view, panics, or breaks
// its invariant; and a durable one that keeps more or less than it has committed.
// A failure says which member diverged at which command, names
// the cause, lists the few faults that are needed, and says how to replay it.
//
// A run replays exactly only if the machine is deterministic. If it is not, the
// same seed may fail at another command, or pass.
//
// State is seen only through results and snapshots, so a fault that shows in
// neither, under the given commands, is not found. Nor are data races.
package synodtest
