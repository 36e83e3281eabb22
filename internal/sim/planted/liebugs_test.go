package planted

import "github.com/synod/synod/internal/sim/cluster"

// Each of these drops a check on what a PBFT peer sends.
var lieBugs = []bug{
	{
		name:     "pbft-void-era-proof",
		breaks:   "A node decides a slot that was committed after its era had ended.",
		file:     "consensus/engine/pbft/catchup.go",
		old:      "proof.View.Era() != c.view.era() ||",
		new:      "false ||",
		caughtBy: []string{cluster.Agreement},
	},
	{
		name:     "pbft-unsigned-readmission",
		breaks:   "A primary can take a voter's place away, by readmitting an incarnation that never applied.",
		file:     "consensus/engine/pbft/agreement.go",
		old:      "!a.certs.isSound(e.Readmits, a.view.era())",
		new:      "false",
		caughtBy: []string{cluster.Integrity},
	},
	{
		name:     "pbft-application-for-another",
		breaks:   "One voter's signature is good for another's readmission.",
		file:     "consensus/engine/pbft/readmission.go",
		old:      "a.ID.SameName(holder)",
		new:      "true",
		caughtBy: []string{cluster.Integrity},
	},
	{
		name:     "pbft-wiped-voter-votes",
		breaks:   "A voter that has lost its disk votes at once.",
		file:     "consensus/engine/pbft/replicas.go",
		old:      "m.ID == r.id {",
		new:      "m.ID.SameName(r.id) {",
		caughtBy: []string{cluster.VoteKept, cluster.Termination},
	},
	{
		name:     "pbft-backup-may-order",
		breaks:   "A pre-prepare is taken from any voter.",
		file:     "consensus/engine/pbft/agreement.go",
		old:      "from != a.view.primary() ||",
		new:      "false ||",
		caughtBy: []string{cluster.NoFalseAlarm},
	},
	{
		name:     "pbft-backup-may-begin-a-view",
		breaks:   "A new view is taken from any voter.",
		file:     "consensus/engine/pbft/viewchange.go",
		old:      "|| from != c.view.primary():",
		new:      ":",
		caughtBy: []string{cluster.ElectionSafety},
	},
	{
		name:     "pbft-one-vote-convicts",
		breaks:   "An honest voter's vote, shown twice, passes for an equivocation.",
		file:     "consensus/engine/pbft/certificates.go",
		old:      "first != second &&",
		new:      "true &&",
		caughtBy: []string{cluster.NoFalseAlarm},
	},
	{
		name:     "pbft-certificate-too-short",
		breaks:   "A certificate needs only one vote.",
		file:     "consensus/engine/pbft/certificates.go",
		old:      "len(cert.Votes) != voters",
		new:      "len(cert.Votes) == 0",
		caughtBy: []string{cluster.Durability, cluster.Agreement, cluster.Liveness, cluster.Termination},
	},
	{
		name:     "pbft-ordered-batch-unchecked",
		breaks:   "A backup stores another batch than the one that it votes for.",
		file:     "consensus/engine/pbft/agreement.go",
		old:      "message.BatchDigest(batch) != e.Batch",
		new:      "false",
		caughtBy: []string{cluster.Agreement},
	},
	{
		name:     "pbft-new-view-without-quorum",
		breaks:   "A primary may begin a view on its own word.",
		file:     "consensus/engine/pbft/viewchange.go",
		old:      "len(m.Changes) != c.replicas.quorum()",
		new:      "len(m.Changes) == 0",
		caughtBy: []string{cluster.ElectionSafety},
	},
}

func init() {
	for _, b := range lieBugs {
		b.engine = "pbft"
		bugs = append(bugs, b)
	}
}
