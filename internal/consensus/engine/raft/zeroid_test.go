package raft

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A peer's bytes can list a voter that has no incarnation, and so no state at the leader.
func TestAVoterWithoutAnIncarnationCountsAsSilent(t *testing.T) {
	out := new(engine.Output)
	r := New(engine.Config{Self: 1, Out: out, Rand: rand.New(rand.NewPCG(1, 1)), ElectionTimeout: time.Second, HeartbeatInterval: time.Second, StallTimeout: time.Minute, WindowBytes: 1 << 20})
	if err := r.Start(0, engine.SnapshotMeta{Membership: engine.Membership{Voters: []engine.Member{{ID: 1}, {ID: 2}, {ID: 0}}}}); err != nil {
		t.Fatal(err)
	}
	now := process.Time(0).Add(time.Minute)
	r.Poll(now)
	for _, m := range []message{preVoteGrant{}, voteGrant{}, appendAck{entryID{1, 1}}} {
		if err := r.Receive(now, 2, encode(1, m), nil); err != nil {
			t.Fatal(err)
		}
		r.Durable(now, out.LastWrite)
		r.Poll(now)
	}
	if s := r.Status(); s.Leader != 1 || s.Decided != 1 {
		t.Errorf("status is %+v, want a leader that has committed its first entry", s)
	}
}
