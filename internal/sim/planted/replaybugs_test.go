package planted

import "github.com/synod/synod/internal/sim/cluster"

// replayBugs need a frame from long ago, or a partition at one moment of a change of voters.
var replayBugs = []bug{
	{
		name:     "old-vote-counted",
		breaks:   "A vote of an earlier term completes the quorum of a later one.",
		file:     "consensus/engine/raft/election.go",
		old:      "!r.candidate.pre && e.term == r.term",
		new:      "!r.candidate.pre",
		caughtBy: []string{cluster.ElectionSafety},
	},
	{
		name:     "joint-read-ignores-outgoing-voters",
		breaks:   "In a joint membership the new voters confirm a read without the old, who may have another leader.",
		file:     "consensus/engine/raft/reads.go",
		old:      "quorumValue(r.log.membership(), r.leading.RoundOf)",
		new:      "engine.MajorityValue(r.log.membership().Voters, r.leading.RoundOf)",
		caughtBy: []string{cluster.FreshReads},
	},
	{
		name:   "paxos-read-ignores-outgoing-voters",
		breaks: "The voters of a stop that is not decided confirm a read without the old, who may have another leader.",
		file:   "consensus/engine/paxos/reads.go",
		engine: "paxos",
		old:    "q.Answer(&p.cfg, engine.MajorityValue(p.log.membership.Voters,",
		new: `voters := p.log.membership.Voters
		if next := p.leading.change; next != nil && next.Joint() {
			voters = next.Voters
		}
		q.Answer(&p.cfg, engine.MajorityValue(voters,`,
		caughtBy: []string{cluster.FreshReads},
	},
	readIDsStartAtZero("read-ids-start-at-zero", "raft"),
	readIDsStartAtZero("paxos-read-ids-start-at-zero", "paxos"),
}

func readIDsStartAtZero(name, engine string) bug {
	return bug{
		name:     name,
		breaks:   "Each boot numbers its reads from zero, so an answer to an earlier boot releases a read of this one.",
		file:     "consensus/replica/boot.go",
		engine:   engine,
		old:      "r.reads.id = r.cfg.Rand.Uint64(), r.cfg.Rand.Uint64()",
		new:      "r.reads.id = r.cfg.Rand.Uint64(), 0",
		caughtBy: []string{cluster.FreshReads},
	}
}
