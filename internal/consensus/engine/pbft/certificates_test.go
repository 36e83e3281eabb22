package pbft

import (
	"slices"
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

func TestAnAccusationConvictsOnlyWithProof(t *testing.T) {
	accusation := func(claim message.Claim, view message.View, other message.Digest, signers ...message.Voter) message.Equivocation {
		m := message.Equivocation{Voter: 3, First: message.Statement{Claim: claim, View: view, Slot: 16}, Other: other}
		m.Signatures = [2]engine.Signature{signatureOf(signers[0], m.First), signatureOf(signers[1], m.Second())}
		return m
	}
	rival := message.Digest{1}
	for name, c := range map[string]struct {
		message.Equivocation
		convicts, forged bool
	}{
		"two prepares":            {accusation(message.Prepares, 0, rival, 3, 3), true, false},
		"two commits":             {accusation(message.Commits, 0, rival, 3, 3), true, false},
		"two checkpoints":         {accusation(message.Reached, 0, rival, 3, 3), true, false},
		"votes of another era":    {accusation(message.Commits, message.Era(1).FirstView(), rival, 3, 3), false, false},
		"two view changes":        {accusation(message.Moves, 0, rival, 3, 3), false, true}, // as after a restart
		"one vote twice":          {accusation(message.Commits, 0, message.Digest{}, 3, 3), false, true},
		"a first vote by others":  {accusation(message.Commits, 0, rival, 2, 3), false, true},
		"a second vote by others": {accusation(message.Commits, 0, rival, 3, 2), false, true},
	} {
		g := newRig(t, -1)
		forged := slices.Equal(g.say(2, 1, c.Equivocation), forgery)
		if convicted := g.nodes[1].replicas.voters[3].equivocated; convicted != c.convicts || forged != c.forged {
			t.Errorf("%s: the accused was convicted: %t, and the accuser blamed: %t", name, convicted, forged)
		}
	}
}

type countingSigner struct {
	engine.Signer
	checks int
}

func (s *countingSigner) Verify(voter string, m []byte, signature engine.Signature) bool {
	s.checks++
	return s.Signer.Verify(voter, m, signature)
}

func TestSignaturesAreCheckedOnlyToCompleteAQuorum(t *testing.T) {
	g := newRig(t, -1)
	p := g.nodes[1]
	signer := &countingSigner{Signer: p.certs.signer}
	p.certs.signer = signer
	m := message.Checkpoint{Slot: checkpointInterval}
	for _, step := range []struct {
		from   message.Voter
		checks int
	}{{0, 0}, {2, 0}, {3, 3}, {3, 3}} {
		m.Signature = signatureOf(step.from, m.Statement())
		if g.say(int(step.from), 1, m); signer.checks != step.checks {
			t.Fatalf("after the vote of %d it has checked %d signatures, want %d", step.from, signer.checks, step.checks)
		}
	}
	if p.messages.stable.Slot != m.Slot {
		t.Error("the checkpoint is not stable")
	}
}
