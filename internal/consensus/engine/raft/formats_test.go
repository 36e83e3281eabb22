package raft

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/testing/golden"
)

var sampleMembership = engine.Membership{
	Since: 3, Voters: []engine.Member{{ID: 0x0102030405060708, Name: "a", Addr: "a:1"}},
	Outgoing: []engine.Member{{ID: 2, Name: "b", Addr: "b:2"}},
	Learners: []engine.Member{{ID: 4, Name: "c", Addr: "c:3", Alias: "d", AutoPromote: true}},
}

func TestMessagesMatchTheirSamples(t *testing.T) {
	id, set := entryID{index: 300, term: 5}, golden.Set{}
	for name, m := range map[string]message{
		"pre-vote request": preVoteRequest{last: id},
		"pre-vote grant":   preVoteGrant{},
		"vote request":     voteRequest{last: id, invited: true},
		"vote grant":       voteGrant{},
		"stale term":       staleTerm{},
		"append request":   appendRequest{prev: id, commit: 299, entries: []entryHead{{term: 6, time: time.Second}, {term: 7, membership: &sampleMembership}}},
		"append ack":       appendAck{last: id},
		"append refusal":   appendRefusal{prev: 301, hint: id},
		"commit notice":    commitNotice{committed: id},
		"heartbeat":        heartbeat{commit: id, round: 9},
		"heartbeat reply":  heartbeatReply{round: 9, stalled: true},
		"read request":     readRequest{id: 10},
		"read reply":       readReply{id: 10, commit: 299},
		"snapshot offer":   snapshotOffer{last: id},
		"timeout now":      timeoutNow{},
	} {
		set[name] = encode(7, m)
	}
	golden.Check(t, "raft-messages", 1, set)
}

func TestRecordsMatchTheirSamples(t *testing.T) {
	out := new(engine.Output)
	r := &Raft{out: out, term: 7, vote: 8, commit: 299}
	r.saveState()
	r.resetLog(entryID{index: 300, term: 5})
	r.appendEntry(entryHead{term: 6, time: time.Second}, nil)
	r.appendEntry(entryHead{term: 7, membership: &sampleMembership}, nil)
	mark := engineStateOf(7)
	set := golden.Set{"mark": mark[:]}
	for i, name := range []string{"state", "reset", "entry", "entry with a membership"} {
		set[name] = out.Records[i].Head
	}
	golden.Check(t, "raft-records", 1, set)
}
