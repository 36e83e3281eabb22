package chain

import (
	"crypto/ed25519"
	"fmt"
	"slices"
)

// A Verifier checks a signature. It is ed25519.Verify, other than in the simulator.
type Verifier func(key ed25519.PublicKey, message, signature []byte) bool

// Rules say what one ledger accepts. They never change.
type Rules struct {
	Charter
	ID      Hash
	Genesis Header
	verify  Verifier
}

// NewRules checks a charter.
func NewRules(c Charter, verify Verifier) (*Rules, error) {
	c.Authors = slices.Compact(slices.SortedFunc(slices.Values(c.Authors), compareAuthors))
	if err := c.check(); err != nil {
		return nil, err
	}
	return &Rules{Charter: c, ID: c.id(), Genesis: Header{Root: c.id(), Difficulty: c.Difficulty}, verify: verify}, nil
}

// CheckForm checks what depends neither on the chain nor on cryptography.
func (r *Rules) CheckForm(tx Transaction) error {
	_, named := slices.BinarySearchFunc(r.Authors, tx.Author, compareAuthors)
	switch {
	case len(tx.Payload) > MaxPayload:
		return fmt.Errorf("%w: the payload has %d bytes, and the limit is %d", ErrTooLarge, len(tx.Payload), MaxPayload)
	case len(r.Authors) > 0 && !named:
		return fmt.Errorf("%w: this ledger is limited to named authors, and %v is not one", ErrAuthor, tx.Author)
	case len(tx.Signature) != ed25519.SignatureSize:
		return fmt.Errorf("%w: it has %d bytes, and not %d", ErrSignature, len(tx.Signature), ed25519.SignatureSize)
	}
	return nil
}

// Check checks all that does not depend on the chain.
func (r *Rules) Check(tx Transaction) error {
	if err := r.CheckForm(tx); err != nil {
		return err
	}
	return checkSignature(r.verify, r.ID, tx)
}

func checkSignature(verify Verifier, ledger Hash, tx Transaction) error {
	if !verify(tx.Author[:], Statement(ledger, tx), tx.Signature) {
		return fmt.Errorf("%w: the author did not sign this for this ledger", ErrSignature)
	}
	return nil
}

// CheckHeader checks that h may follow parent.
func (r *Rules) CheckHeader(parent, h Header) error {
	switch {
	case h.Height != parent.Height+1:
		return fmt.Errorf("%w: it gives its height as %d", ErrMalformed, h.Height)
	case h.Parent != parent.Hash():
		return fmt.Errorf("%w: it does not follow block %d", ErrMalformed, parent.Height)
	case h.Time < parent.Time || h.Time == parent.Time && r.Ordering == ProofOfWork:
		return fmt.Errorf("%w: it is not later than its parent", ErrTimestamp)
	case r.Ordering == ProofOfWork:
		return r.checkWork(parent, h)
	case h.Difficulty != 0 || h.Work != 0 || h.Nonce != 0:
		return fmt.Errorf("%w: it bears work, on a ledger that is ordered by %q", ErrMalformed, r.Ordering)
	}
	return nil
}

// CheckBody checks that a block's transactions are those of its header, and that
// each may come next, and adds them to authors. It leaves Check to the caller.
func (r *Rules) CheckBody(b Block, authors Authors) error {
	if err := CheckRoot(b); err != nil {
		return err
	}
	for i, tx := range b.Transactions {
		if err := authors.Admit(tx, b.Height); err != nil {
			return fmt.Errorf("transaction %d: %w", i, err)
		}
	}
	return nil
}

// CheckRoot checks that a block's transactions are those of its header.
func CheckRoot(b Block) error {
	switch n := len(b.Transactions); {
	case Fitting(b.Transactions) < n:
		return fmt.Errorf("%w: a block holds %d bytes", ErrTooLarge, MaxBlockWeight)
	case b.Count != uint64(n) || b.Root != treeOf(b.Transactions).root(n):
		return fmt.Errorf("%w: its transactions do not match its Merkle root", ErrMalformed)
	}
	return nil
}
