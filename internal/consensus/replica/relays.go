package replica

import (
	"crypto/sha256"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// A relay tells a member what became of its urgent bundle. The member may be far
// behind the log, on a slow link or in a long command, and a holder that hears
// nothing for a TTL gives its lease up. One that is lost is not sent again, as the
// member will apply the bundle itself.
type relay struct{ apply.Relay }

func (m relay) encode(b []byte) ([]byte, [][]byte) { return m.AppendTo(append(b, kindRelay)), nil }

func (r *Replica) sendRelays(relays []apply.Relay) {
	if len(relays) == 0 || !r.published.Recovered || r.quarantine.cause() != nil || !r.status.Membership.IsVoter(r.identity.ID) {
		return
	}
	for _, each := range relays {
		r.net.send(each.Origin, relay{each})
	}
}

func (s *proposals) takeRelay(m relay, e envelope) {
	q := &s.urgent
	if m.Origin != s.origin() || m.Session != s.session {
		return
	}
	if i := q.find(m.Outcome); i >= 0 && (s.trust.believesPeers || s.corroborate(q.sent[i], m, e.from.NameHash())) {
		s.answerBundle(q, i, m.Results)
	}
}

// corroborate notes a relay, and reports whether an honest voter must have sent the same.
func (s *proposals) corroborate(b *bundle, m relay, from engine.NameHash) bool {
	if _, _, votes := s.identity.Bootstrap.PinnedVoter(from); !votes {
		return false
	}
	if b.relayed == nil {
		b.relayed = map[engine.NameHash][32]byte{}
	}
	digest, agreeing := sha256.Sum256(m.AppendTo(nil)), 0
	b.relayed[from] = digest
	for _, voter := range s.identity.Bootstrap.Founders {
		if b.relayed[voter.ID.NameHash()] == digest {
			agreeing++
		}
	}
	return agreeing >= s.witnesses()
}
