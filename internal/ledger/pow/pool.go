package pow

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/ledger/chain"
)

// MaxPoolWeight bounds the sum of the pool's chain.Weight. What a reorganisation
// returns is taken even so, and is bounded by the depth.
const MaxPoolWeight = 8 * chain.MaxBlockWeight

// A Place is one number of one author's sequence.
type Place struct {
	Author   chain.Author
	Sequence uint64
}

// PlaceOf returns the place that a transaction claims.
func PlaceOf(tx chain.Transaction) Place { return Place{tx.Author, tx.Sequence} }

// pool holds the transactions that wait for a block. Each author's go on from the
// best chain with no gap, so all can be mined.
type pool struct {
	order   []Place // oldest first
	byPlace map[Place]chain.Transaction
	weight  int
	version int // rises with each change
}

func (p *pool) has(place Place) bool {
	_, taken := p.byPlace[place]
	return taken
}

func (p *pool) holds(tx chain.Transaction) bool {
	return p.has(PlaceOf(tx)) && chain.Same(p.byPlace[PlaceOf(tx)], tx)
}

// add copies a transaction, which would otherwise keep its whole frame in memory.
func (p *pool) add(tx chain.Transaction) {
	tx.Payload, tx.Signature = bytes.Clone(tx.Payload), bytes.Clone(tx.Signature)
	p.order, p.byPlace[PlaceOf(tx)] = append(p.order, PlaceOf(tx)), tx
	p.weight += chain.Weight(tx)
	p.version++
}

// follow takes back the transactions of undone blocks, as the oldest, and drops
// those that the new best chain rules out.
func (p *pool) follow(undone []chain.Block, best chain.Authors) {
	waiting := p.order
	if len(undone) > 0 {
		p.order = nil
		for _, b := range undone {
			for _, tx := range b.Transactions {
				p.add(tx)
			}
		}
		waiting = append(p.order, waiting...)
	}
	p.order = slices.DeleteFunc(waiting, func(place Place) bool {
		tx := p.byPlace[place]
		if last := best.Last(tx.Author); last > 0 && tx.Sequence > last || last == 0 && !errors.Is(best.Check(tx), chain.ErrAuthor) {
			return false
		}
		delete(p.byPlace, place)
		p.weight -= chain.Weight(tx)
		return true
	})
	p.version++
}

// choose returns the oldest that fit a block.
func (p *pool) choose(best chain.Authors) (txs []chain.Transaction) {
	authors, weight := best.Copy(), 0
	for _, place := range p.order {
		tx := p.byPlace[place]
		if weight += chain.Weight(tx); weight > chain.MaxBlockWeight {
			break
		}
		if authors.Admit(tx, 0) == nil {
			txs = append(txs, tx)
		}
	}
	return txs
}

// Offer puts a transaction in the pool, and reports whether it is new. With no
// error and nothing new, it or a rival for its place is pooled, or in a block that
// is not yet final. Checked says that it has passed Rules.Check.
func (t *Tree) Offer(tx chain.Transaction, checked bool) (fresh bool, err error) {
	best := t.tip().authors
	switch {
	case tx.Sequence <= t.root().authors.Last(tx.Author):
		return false, t.root().authors.Check(tx)
	case tx.Sequence <= best.Last(tx.Author) || t.pool.has(PlaceOf(tx)):
		return false, nil
	case t.pool.weight+chain.Weight(tx) > MaxPoolWeight:
		return false, fmt.Errorf("%w: %d transactions wait for a block; try again later", chain.ErrPoolFull, len(t.pool.order))
	case !t.pool.has(Place{tx.Author, tx.Sequence - 1}):
		err = best.Check(tx)
	}
	if err == nil && !checked {
		err = t.rules.Check(tx)
	}
	if err == nil {
		t.pool.add(tx)
	}
	return err == nil, err
}
