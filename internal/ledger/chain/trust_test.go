package chain

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

// sparse has a transaction in every seventh block after those of a sample, and none between.
func sparse(c Charter, payload string) *sample {
	s := newSample(c, 2)
	for h := range 30 {
		var txs []Transaction
		if h%7 == 6 {
			txs = append(txs, Sign(bob, s.rules.ID, s.authors.Last(AuthorOf(bob))+1, []byte(payload)))
		}
		s.add(s.next(txs...))
	}
	return s
}

// trustOf returns the trust as it is kept.
func (s *sample) trustOf(head Head) []byte {
	check := ExportCheck{Verify: ed25519.Verify, CheckAll: func(*Rules, []Transaction) []error { return nil }}
	return testkit.Value(json.Marshal(testkit.Value(check.Trust(bytes.NewReader(s.export()), head))))
}

func TestATrustCoversJustTheReceiptsUpToItsHead(t *testing.T) {
	s := sparse(mined, "real")
	for _, head := range s.heads {
		var trust Trust
		testkit.Value(0, json.Unmarshal(s.trustOf(head), &trust))
		for _, b := range s.blocks {
			for _, tx := range b.Transactions {
				err := trust.Verify(*testkit.Value(s.find(tx, s.heads[b.Height])))
				if covered := b.Height <= head.Height; covered && err != nil || !covered && !errors.Is(err, ErrUntrusted) {
					t.Fatalf("block %d under head %d: %v", b.Height, head.Height, err)
				}
			}
		}
		if head == s.Head() && len(trust.subtrees) > 20 {
			t.Errorf("it keeps %d hashes for %d blocks, most of them empty", len(trust.subtrees), len(s.blocks))
		}
	}
}

func TestATrustRefusesMadeUpReceipts(t *testing.T) {
	s, other := sparse(mined, "real"), mined
	var trust Trust
	testkit.Value(0, json.Unmarshal(s.trustOf(s.Head()), &trust))
	other.Name = "other"
	for what, forged := range map[string]*sample{
		"another ledger":                     sparse(other, "real"),
		"another history under the id":       sparse(mined, "made up"),
		"a record where the ledger has none": newSample(mined, 6),
	} {
		last := forged.blocks[len(forged.blocks)-1]
		for len(last.Transactions) == 0 {
			last = forged.blocks[last.Height-1]
		}
		r := testkit.Value(forged.find(last.Transactions[0], forged.Head()))
		if testkit.Value(0, r.Verify(r.Head)); !errors.Is(trust.Verify(*r), ErrProof) {
			t.Errorf("%s: %v", what, trust.Verify(*r))
		}
	}
}

func TestNoByteOfATrustCanChange(t *testing.T) {
	s := sparse(mined, "real")
	kept := s.trustOf(s.Head())
	for i := range kept {
		for _, bit := range []byte{1, 32} {
			changed := bytes.Clone(kept)
			if changed[i] ^= bit; json.Unmarshal(changed, new(Trust)) == nil {
				t.Fatalf("it took %s", changed)
			}
		}
	}
}
