package chain

import (
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Blocks returns the block of a height, and those that follow until their BlockWeight
// has reached the one given.
func (s *Store) Blocks(height uint64, weight int) (blocks []Block, err error) {
	l, err := s.locate(height)
	for err == nil {
		var b Block
		if b, _, err = s.readBody(l); err != nil {
			break
		}
		blocks = append(blocks, b)
		if weight -= BlockWeight(b); weight <= 0 || b.Height == s.tip.Height {
			return blocks, nil
		}
		l, err = s.readLinks(l.height+1, l.next())
	}
	return nil, err
}

// HashAt returns the hash of a block.
func (s *Store) HashAt(height uint64) (Hash, error) {
	l, err := s.locate(height)
	if err != nil {
		return Hash{}, err
	}
	return Hash(l.roots[0]), nil
}

// rootAt returns the root of the ledger's tree at a head, which must be one of its own.
func (s *Store) rootAt(head Head) (Hash, error) {
	if head.Height > s.tip.Height {
		return Hash{}, fmt.Errorf("the head at height %d is %w, which ends at %d", head.Height, ErrNotFound, s.tip.Height)
	}
	root, err := tlog.TreeHash(int64(head.Height+1), storedTree{s})
	if own := headOf(s.rules.ID, s.rules.Depth, head.Height, Hash(root)); err == nil && own != head {
		err = fmt.Errorf("that head is %w, whose head at that height is %v: it is another ledger's, or history has been rewritten", ErrNotFound, own)
	}
	return Hash(root), err
}

// Extension proves that one of the ledger's heads extends another.
func (s *Store) Extension(from, to Head) (e Extension, err error) {
	e = Extension{Ledger: s.rules.ID, Depth: s.rules.Depth, From: from, To: to}
	if e.FromRoot, err = s.rootAt(from); err != nil {
		return e, err
	}
	if e.ToRoot, err = s.rootAt(to); err != nil {
		return e, err
	}
	if from.Height > to.Height {
		return e, fmt.Errorf("block %d is %w as of the head at height %d", from.Height, ErrNotFound, to.Height)
	}
	path, err := tlog.ProveTree(int64(to.Height+1), int64(from.Height+1), storedTree{s})
	e.Path = joinHashes(path)
	return e, err
}

// A Search finds the receipt of a transaction. It goes back through the blocks that
// hold any of the author's, one at a step, so that the store is never held for long.
type Search struct {
	Author   Author
	Sequence uint64
	// Head is the one that the receipt is to lead to.
	Head Head
	// Height, unless zero, is that of a block which holds this transaction, or a
	// later one by the author.
	Height uint64
}

// Step returns nil if there is further to go.
func (q *Search) Step(s *Store) (*Receipt, error) {
	missing := fmt.Errorf("transaction %d of author %v is %w", q.Sequence, q.Author, ErrNotFound)
	last := s.authors.of(q.Author)
	if q.Sequence == 0 || q.Sequence > last.sequence {
		return nil, missing
	}
	if q.Height == 0 {
		q.Height = last.height
	}
	l, err := s.locate(q.Height)
	if err != nil {
		return nil, err
	}
	b, earlier, err := s.readBody(l)
	if err != nil {
		return nil, err
	}
	sought := func(tx Transaction) bool { return tx.Author == q.Author && tx.Sequence == q.Sequence }
	later := func(tx Transaction) bool { return tx.Author == q.Author && tx.Sequence > q.Sequence }
	if i := slices.IndexFunc(b.Transactions, sought); i >= 0 {
		return s.receipt(b, i, q.Head)
	}
	if i := slices.IndexFunc(b.Transactions, later); i >= 0 {
		q.Height = earlier[i]
		return nil, nil
	}
	return nil, fmt.Errorf("%w at block %d or before", missing, q.Height)
}

func (s *Store) receipt(b Block, index int, head Head) (*Receipt, error) {
	root, err := s.rootAt(head)
	if err != nil {
		return nil, err
	}
	if b.Height > head.Height {
		return nil, fmt.Errorf("block %d is %w as of the head at height %d", b.Height, ErrNotFound, head.Height)
	}
	path, err := tlog.ProveRecord(int64(head.Height+1), int64(b.Height), storedTree{s})
	if err != nil {
		return nil, err
	}
	return new(s.rules.anchor(b.Header, joinHashes(path), head.Height, root).Receipts(b.Transactions)(index)), nil
}
