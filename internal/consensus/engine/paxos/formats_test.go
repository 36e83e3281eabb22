package paxos

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/testing/golden"
)

var sampleValues = []Value{
	{Kind: NoOp, Origin: 4}, {Kind: ChainStart, Origin: 5}, {Kind: Batch, Origin: 6, Stamp: time.Second},
	{Kind: Change, Origin: 7, Membership: &engine.Membership{
		Since: 3, Voters: []engine.Member{{ID: 0x0102030405060708, Name: "a", Addr: "a:1"}},
		Outgoing: []engine.Member{{ID: 2, Name: "b", Addr: "b:2"}},
		Learners: []engine.Member{{ID: 4, Name: "c", Addr: "c:3", Alias: "d", AutoPromote: true}},
	}},
}

func TestMessagesMatchTheirSamples(t *testing.T) {
	slots, set := run{first: 301, values: sampleValues}, golden.Set{}
	for name, m := range map[string]message{
		"refusal":          refusal{},
		"value request":    valueRequest{first: 301, last: 302},
		"values":           values{run: slots},
		"snapshot offer":   snapshotOffer{slot: 299},
		"progress":         progress{},
		"pre-vote request": preVoteRequest{},
		"pre-vote grant":   preVoteGrant{},
		"prepare":          prepare{invited: true},
		"promise":          promise{reports: []report{{slot: 301, accepted: 6, origin: 5}}},
		"accept":           accept{pass: 2, run: slots},
		"accepted":         accepted{pass: 2, seen: 305, through: 301, beyond: []span{{first: 303, last: 304}}},
		"chosen":           chosen{},
		"heartbeat":        heartbeat{acknowledged: 299, round: 9},
		"heartbeat reply":  heartbeatReply{round: 9, stalled: true},
		"read request":     readRequest{id: 10},
		"read reply":       readReply{id: 10},
		"timeout now":      timeoutNow{},
	} {
		set[name] = encode(header{ballot: 7, era: 3, decided: 300}, m)
	}
	golden.Check(t, "paxos-messages", 1, set)
}

func TestRecordsMatchTheirSamples(t *testing.T) {
	set := golden.Set{}
	for name, kind := range map[string]RecordKind{
		"state": StateRecord, "accepted": AcceptedRecord, "renewed": RenewedRecord, "learnt": LearntRecord, "chosen": ChosenRecord,
	} {
		set[name] = Record{Kind: kind, Decided: 300, Slot: 301, Ballot: 7, PromisedTo: 8, Value: sampleValues[3]}.encode()
	}
	golden.Check(t, "paxos-records", 1, set)
}
