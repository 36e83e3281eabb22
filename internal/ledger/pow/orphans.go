package pow

import (
	"fmt"
	"slices"

	"github.com/synod/synod/internal/ledger/chain"
)

const (
	// MaxOrphans bounds the blocks that wait for their parents. The oldest makes room.
	MaxOrphans = 64
	// orphanDiscount is how much easier than the last final block an orphan may be.
	// Its due difficulty is unknown, and without a floor it would cost nothing.
	orphanDiscount = 64
)

type orphans []chain.Block

func (o *orphans) keep(b chain.Block, final chain.Header) error {
	if b.Height <= final.Height+1 || slices.ContainsFunc(*o, func(kept chain.Block) bool { return kept.Header == b.Header }) {
		return nil
	}
	if b.Difficulty < final.Difficulty/orphanDiscount {
		return fmt.Errorf("%w: its parent is unknown, and its difficulty is %d where the chain's is %d", chain.ErrWork, b.Difficulty, final.Difficulty)
	}
	if err := chain.CheckRoot(b); err != nil {
		return err
	}
	if len(*o) == MaxOrphans {
		*o = slices.Delete(*o, 0, 1)
	}
	*o = append(*o, b)
	return nil
}

func (o *orphans) takeChildren(parent chain.Hash) (children []chain.Block) {
	*o = slices.DeleteFunc(*o, func(b chain.Block) bool {
		if b.Parent == parent {
			children = append(children, b)
		}
		return b.Parent == parent
	})
	return children
}
