package chain

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/testing/testkit"
)

var alice, bob = ed25519.NewKeyFromSeed(make([]byte, 32)), ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, 32))

var (
	decided = Charter{Name: "test", Ordering: "raft", Authors: []Author{AuthorOf(alice), AuthorOf(bob)}}
	mined   = Charter{Name: "test", Ordering: ProofOfWork, Depth: 3, Interval: time.Second, Difficulty: 20}
)

// A sample is a ledger in memory, with each of its blocks and heads.
type sample struct {
	*Store
	blocks []Block
	heads  []Head
}

// newSample has blocks of one to three transactions. Bob writes in every third.
func newSample(c Charter, height int) *sample {
	rules := testkit.Value(NewRules(c, ed25519.Verify))
	s := &sample{Store: NewStore(rules, archive.New(nil)), blocks: []Block{{Header: rules.Genesis}}}
	s.heads = []Head{s.Head()}
	for h := range height {
		var txs []Transaction
		for i := range uint64(h%2 + 1) {
			txs = append(txs, Sign(alice, rules.ID, s.authors.Last(AuthorOf(alice))+1+i, fmt.Append(nil, "a", h)))
		}
		if h%3 == 0 {
			txs = append(txs, Sign(bob, rules.ID, s.authors.Last(AuthorOf(bob))+1, nil))
		}
		s.add(s.next(txs...))
	}
	return s
}

func (s *sample) next(txs ...Transaction) Block {
	b := NewBlock(s.tip, s.tip.Time+time.Second, txs)
	if s.rules.Ordering == ProofOfWork {
		b.Header, _ = Mine(s.rules.Stamp(s.tip, b.Header, b.Time), 1<<20)
	}
	return b
}

func (s *sample) add(b Block) {
	s.Append(b)
	s.blocks, s.heads = append(s.blocks, b), append(s.heads, s.Head())
}

func (s *sample) export() []byte {
	var b bytes.Buffer
	return testkit.Value(&b, Export(&b, s.rules, s.Head(), func(height uint64) ([]Block, error) { return s.Blocks(height, 1000) })).Bytes()
}

func (s *sample) find(tx Transaction, head Head) (r *Receipt, err error) {
	for q := (Search{Author: tx.Author, Sequence: tx.Sequence, Head: head}); r == nil && err == nil; {
		r, err = q.Step(s.Store)
	}
	return r, err
}

func checkExport(export []byte, trusted ...Head) (Summary, error) {
	checkAll := func(r *Rules, txs []Transaction) (errs []error) {
		for _, tx := range txs {
			errs = append(errs, r.Check(tx))
		}
		return errs
	}
	return ExportCheck{Verify: ed25519.Verify, CheckAll: checkAll, Trusted: trusted}.Run(bytes.NewReader(export))
}

func bothOrderings(t *testing.T, test func(*testing.T, Charter)) {
	for _, c := range []Charter{decided, mined} {
		t.Run(c.Ordering, func(t *testing.T) { test(t, c) })
	}
}
