package planted

import "github.com/synod/synod/internal/sim/cluster"

var pbftBugs = []bug{
	{
		name:     "pbft-quorum-is-2f-plus-1",
		breaks:   "Two quorums of five or six voters need not share an honest one.",
		file:     "consensus/engine/pbft/replicas.go",
		old:      "return engine.ByzantineQuorum(len(r.voters))",
		new:      "return 2*engine.Tolerated(len(r.voters)) + 1",
		caughtBy: []string{cluster.Durability, cluster.Agreement},
	},
	{
		name:     "pbft-votes-sent-before-sync",
		breaks:   "A vote leaves while a power cut could still take its record.",
		file:     "consensus/engine/pbft/replicas.go",
		old:      "r.out.Send(v.id, head, batches...)",
		new:      "r.out.SendEager(v.id, head, batches...)",
		caughtBy: []string{cluster.Durability, cluster.VoteKept},
	},
	{
		name:     "pbft-proofs-forgotten-in-a-restart",
		breaks:   "After a restart, a view change leaves out what its sender had committed.",
		file:     "consensus/engine/pbft/recovery.go",
		old:      "p.messages.slots.open(m.Slot).prepared = &m.Proof",
		new:      "",
		caughtBy: []string{cluster.VoteKept},
	},
	{
		name:     "pbft-new-view-inherits-nothing",
		breaks:   "A new view fills with null entries the slots that earlier ones had prepared.",
		file:     "consensus/engine/pbft/viewchange.go",
		old:      "h.entries[i] = proof.Entry",
		new:      "h.entries[i] = message.Entry{}",
		caughtBy: []string{cluster.Agreement},
	},
	{
		name:     "pbft-certificate-counts-repeats",
		breaks:   "One traitor's vote, repeated, passes for a quorum's.",
		file:     "consensus/engine/pbft/certificates.go",
		old:      "i > 0 && v.Voter <= cert.Votes[i-1].Voter ||",
		new:      "i > 0 && v.Voter < cert.Votes[i-1].Voter ||",
		caughtBy: []string{cluster.Liveness, cluster.Termination, cluster.Agreement},
	},
	{
		name:     "pbft-requests-unchecked",
		breaks:   "Backups vote for a batch in which the primary has altered a request.",
		file:     "consensus/engine/pbft/agreement.go",
		old:      "a.certs.signer.Vet(batch)",
		new:      "a.certs.signer.Vet(nil)",
		caughtBy: []string{cluster.Integrity},
	},
	{
		name:     "pbft-one-relay-believed",
		breaks:   "A node takes one voter's word for the result of a renewal.",
		file:     "consensus/replica/proposals.go",
		old:      "return agreeing >= s.witnesses()",
		new:      "return agreeing >= 1",
		caughtBy: []string{cluster.Integrity},
	},
	{
		name:     "pbft-log-time-unbounded",
		breaks:   "A primary can run log time ahead, and so end every lease.",
		file:     "consensus/engine/pbft/logtime.go",
		old:      "return step <= t.credit",
		new:      "return step <= MaxLead",
		caughtBy: []string{cluster.LogTime},
	},
	{
		name:     "pbft-fetched-batch-unchecked",
		breaks:   "A laggard takes any batch that comes with a real proof.",
		file:     "consensus/engine/pbft/catchup.go",
		old:      " || message.BatchDigest(batches[1]) != proof.Entry.Batch",
		new:      "",
		caughtBy: []string{cluster.Agreement},
	},
}

func init() {
	for _, b := range pbftBugs {
		b.engine = "pbft"
		bugs = append(bugs, b)
	}
}
