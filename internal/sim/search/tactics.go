package search

import (
	"time"

	"github.com/synod/synod/internal/sim/cluster"
)

// tactics is what the search knows of one engine: where it is worth striking,
// and how long it may take to recover.
type tactics struct {
	// sizes are drawn from for the number of founders.
	sizes []int
	// triggers are drawn from for an ambush. Each is a result of triggerOf.
	triggers []string
	// triggerOf refines a packet's kind, to tell its rare uses from the rest.
	triggerOf func(c *cluster.Cluster, from *cluster.Member, kind string) string
	// proposal is the kind of packet in which a leader sends a new batch.
	proposal string
	// offer is the kind of packet that shows a snapshot to be wanted.
	offer string
	// changing is the trigger that marks a change of members under way.
	changing string
	// answers has, for a kind of packet, the kinds that its sender then waits for.
	answers map[string][]string
	// progressLimit is the time that the second phase may take.
	progressLimit time.Duration
	// keepsGaps says that a member takes a proposal though it has missed the one before.
	keepsGaps bool
}

// tacticsFor has an entry for each of engines.All.
var tacticsFor = map[string]tactics{
	"raft": {
		sizes: majoritySizes,
		triggers: []string{
			"vote-request", "vote-grant", "vote-grant", "append-refusal", "first-append", "first-append", "first-append",
			"chunk-request", "timeout-now", "read-reply", "joint-append", "joint-append",
		},
		answers: map[string][]string{
			"pre-vote-request": {"pre-vote-grant"}, "vote-request": {"vote-grant"}, "read-request": {"read-reply"},
			"append": {"append-ack", "append-refusal"}, "heartbeat": {"heartbeat-reply"},
			"heartbeat-reply": {"append", "commit-notice", "snapshot-offer", "timeout-now"},
		},
		triggerOf: raftTrigger, proposal: "append", offer: "snapshot-offer", changing: "joint-append", progressLimit: 10 * time.Second,
	},
	"pbft": {
		sizes: []int{4, 4, 4, 4, 5, 5, 6, 7},
		triggers: []string{
			"pre-prepare", "commit", "commit", "complaint", "grounds", "view-change", "view-change", "new-view", "new-view",
			"checkpoint", "decisions", "application", "chunk-request",
		},
		answers: map[string][]string{
			"pre-prepare": {"prepare"}, "prepare": {"pre-prepare", "commit"}, "checkpoint": {"checkpoint", "stable"},
			"complaint": {"complaint", "grounds"}, "view-change": {"view-change", "new-view"}, "ask": {"decisions"},
			"status": {"status", "application"},
		},
		triggerOf: func(_ *cluster.Cluster, _ *cluster.Member, kind string) string { return kind },
		proposal:  "pre-prepare", offer: "chunk", progressLimit: 30 * time.Second,
	},
	"paxos": {
		sizes: majoritySizes,
		triggers: []string{
			"prepare", "promise", "promise", "value-request", "first-accept", "first-accept", "first-accept",
			"chunk-request", "timeout-now", "read-reply", "stop-accept", "stop-accept",
		},
		answers: map[string][]string{
			"pre-vote-request": {"pre-vote-grant"}, "prepare": {"promise"}, "read-request": {"read-reply"},
			"accept": {"accepted"}, "heartbeat": {"heartbeat-reply"}, "value-request": {"values", "snapshot-offer"},
			"heartbeat-reply": {"accept", "chosen", "timeout-now"},
		},
		triggerOf: paxosTrigger, proposal: "accept", offer: "snapshot-offer", changing: "stop-accept", progressLimit: 10 * time.Second, keepsGaps: true,
	},
}

// replicaAnswers is tactics.answers for the packets that are no engine's.
var replicaAnswers = map[string][]string{
	"join-request": {"join-response"}, "chunk-request": {"chunk"}, "forward": {"relay"}, "ping": {"pong"},
	"history-check": {"history-check"}, "announce": {"announce"},
}

var majoritySizes = []int{1, 2, 3, 3, 3, 3, 3, 3, 3, 4, 4, 5, 5, 5, 6, 7}

func raftTrigger(c *cluster.Cluster, from *cluster.Member, kind string) string {
	if kind != "append" {
		return kind
	}
	if all := c.Memberships(); all[len(all)-1].Joint() {
		return "joint-append"
	}
	if from.EpochAt(c.Decided()) != from.EpochAt(from.LastSlot()) {
		return "first-append" // of a leader that has yet to commit
	}
	return kind
}

func paxosTrigger(c *cluster.Cluster, from *cluster.Member, kind string) string {
	if kind != "accept" {
		return kind
	}
	if all := c.Memberships(); all[len(all)-1].Joint() {
		return "stop-accept"
	}
	if from.EpochAt(c.Decided()) != from.Status.Epoch {
		return "first-accept" // of a leader whose chain has not started
	}
	return kind
}
