package replica

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/crosscheck"
	"github.com/synod/synod/internal/consensus/replica/lineage"
	"github.com/synod/synod/internal/consensus/replica/upgrade"
	"github.com/synod/synod/internal/testing/golden"
)

var (
	fixedMembership = engine.Membership{
		Since: 3, Voters: []engine.Member{{ID: 0x0102030405060708, Name: "a", Addr: "a:1"}},
		Outgoing: []engine.Member{{ID: 2, Name: "b", Addr: "b:2"}},
		Learners: []engine.Member{{ID: 4, Name: "c", Addr: "c:3", Alias: "d", AutoPromote: true}},
	}
	fixedBootstrap = datadir.Bootstrap{
		Token: 5, Seed: "seed", Founders: fixedMembership.Voters, Keys: [][]byte{[]byte("key")}, Writers: []string{"a", "w"}, SnapshotBytes: 1 << 20,
	}
)

func encodeFrames(frames map[string]frame) golden.Set {
	set := golden.Set{}
	for name, f := range frames {
		set[name] = slices.Concat(encodeFrame(envelope{cluster: 1, from: 2, to: 3}, f)...)
	}
	return set
}

// recordingKeyring keeps what it is asked to sign.
type recordingKeyring struct {
	testKeyring
	signed [][]byte
}

func (k *recordingKeyring) Sign(m []byte) engine.Signature {
	k.signed = append(k.signed, m)
	return engine.Signature{}
}

func TestFramesMatchTheirSamples(t *testing.T) {
	peers := func(name string) []Peer { return []Peer{{Name: name, Addr: "host:1"}} }
	set := encodeFrames(map[string]frame{
		"engine":        enginePacket{head: []byte("head"), batches: [][]byte{[]byte("batch"), nil}},
		"forward":       forward{item: []byte("item")},
		"knock":         joinRequest{name: "a", token: 4, bootstrapKey: 5, founder: 6, version: 7, empty: true},
		"welcome":       joinResponse{bootstrap: fixedBootstrap, decided: fixedMembership, version: 4},
		"chunk-request": chunkRequest{Slot: 300, Offset: 4, Length: 5},
		"chunk":         chunk{Slot: 300, Size: 9, Offset: 4, Data: []byte("data")},
		"bad-snapshot":  badSnapshot{slot: 300},
		"change-request": changeRequest{version: 4, change: Change{
			Voters: peers("v"), Learners: peers("l"), Candidates: peers("c"), Moves: peers("m"), Remove: []string{"r"},
		}},
		"handover-request": leadershipRequest{epoch: 4, to: 5},
		"ping":             ping{number: 4},
		"pong":             pong{Number: 4, Epoch: 5, Applied: 300, Stalled: true, Wall: 6},
	})
	framesOfV1 := slices.Collect(maps.Values(set))
	cluster, keyring := fixedBootstrap.ClusterID(), new(recordingKeyring)
	signer := byzantine.NewSigner(keyring, fixedBootstrap, cluster)
	signer.SignRequest([]byte("item"), false)
	signer.Sign([]byte("vote"))
	signer.SignConsent(version.V2)
	set["a request, as signed"], set["a vote, as signed"] = keyring.signed[0], keyring.signed[1]
	set["ids"] = fmt.Appendf(nil, "cluster %x, member %x, tag %x", cluster, datadir.MemberID(cluster, "a"), engine.HashName("a"))
	golden.Check(t, "member-frames", 1, set)

	later := laterFrames()
	sampled := map[string]bool{}
	for _, frame := range slices.Concat(framesOfV1, slices.Collect(maps.Values(later))) {
		sampled[Peek(frame).Kind] = true
	}
	for _, kind := range frameKinds {
		if kind != "" && !sampled[kind] {
			t.Errorf("the frame %q has no sample; add one to laterFrames", kind)
		}
	}
	later["a consent, as signed"] = keyring.signed[2]
	golden.Check(t, "member-frames", 2, later)
}

// laterFrames has those that came with cluster version 2.
func laterFrames() golden.Set {
	return encodeFrames(map[string]frame{
		"comparison": historyCheck{boot: 1, askedAt: 2, claim: fixedClaim(), withdrawn: true, conflict: true},
		"announce": announce{upgrade.Announcement{
			Release: upgrade.Release{Build: "build", Speaks: 3, Holds: true}, Consent: 2, Signature: engine.Signature{1},
		}},
		"results-question": resultsQuestion{crosscheck.Question{After: 4, Through: 300, Time: 5}},
		"results-answer":   resultsAnswer{crosscheck.Answer{Question: crosscheck.Question{After: 4, Through: 300, Time: 5}, Known: true, Sum: 6, From: 7}},
		"relay": relay{apply.Relay{Origin: 4, Session: 300, Outcome: apply.Outcome{
			Seq: 5, Results: []apply.Result{{Data: []byte("result")}, {Code: apply.IDReused}},
		}}},
	})
}

// fixedLog has two decided slots, and one more.
type fixedLog struct{}

func (fixedLog) Status() engine.Status { return engine.Status{Decided: 2} }

func (fixedLog) Decision(slot engine.Slot) engine.Decision {
	return engine.Decision{Position: engine.Position{Slot: slot, Time: time.Duration(slot), EngineState: [32]byte{1: 4}}, Reign: 4}
}

func (l fixedLog) Held(slot engine.Slot) (engine.Decision, bool) {
	return l.Decision(slot), slot == 3
}

func fixedClaim() lineage.Claim {
	var applied lineage.Lineage
	applied.Touch(5, 2)
	return lineage.NewHistory(fixedLog{}, engine.SnapshotMeta{}).Claim(applied.Recent())
}
