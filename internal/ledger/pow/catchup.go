package pow

import (
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/ledger/chain"
)

const (
	// replyWeight is how much of the chain one request gets, give or take a block.
	replyWeight = chain.MaxBlockWeight / 4
	maxFrame    = 2 * chain.MaxBlockWeight
)

// pollCatchUp asks a peer that has more work for the blocks after those that this
// node has. If the two share none but the first, the peer starts from there.
func (n *Node) pollCatchUp(p *peer) {
	if p.work <= n.tree.Tip().Work || !n.hears(p) || n.saving.behind() || !n.due(p.askAt) {
		return
	}
	landmarks := lists.Map(n.tree.best, func(each *node) landmark { return landmark{each.Height, each.hash} })
	if p.trail.cuts == n.tree.cuts {
		landmarks = append(landmarks, landmark{p.trail.last.Height, p.trail.last.Hash()})
	}
	n.send(frame{kind: kindWant, landmarks: landmarks}, p)
	p.askAt = n.now.Add(2 * n.beat())
}

func (n *Node) serve(p *peer, landmarks []landmark) {
	if p.serving {
		return
	}
	p.serving = true
	recent := slices.Concat(n.saving.unsaved, n.tree.Unsettled())
	n.onVault(func(_ process.Disk, v *vault) (completion, error) {
		blocks, err := bestChain{v.store, recent}.after(landmarks)
		return func() {
			if p.serving = false; len(blocks) > 0 {
				n.send(frame{kind: kindBlocks, blocks: blocks}, p)
			}
		}, err
	})
}

// bestChain is the store, and then the blocks that it may lack.
type bestChain struct {
	store  *chain.Store
	recent []chain.Block
}

func (c bestChain) holds(l landmark) (bool, error) {
	if l.height <= c.store.Tip().Height {
		hash, err := c.store.HashAt(l.height)
		return hash == l.hash, err
	}
	return slices.ContainsFunc(c.recent, func(b chain.Block) bool { return b.Height == l.height && b.Hash() == l.hash }), nil
}

// after returns some blocks from the highest landmark on that the chain holds.
func (c bestChain) after(landmarks []landmark) (blocks []chain.Block, err error) {
	var shared uint64
	for _, l := range slices.Backward(landmarks) {
		if l.height <= shared {
			continue
		}
		if held, err := c.holds(l); err != nil {
			return nil, err
		} else if held {
			shared = l.height
		}
	}
	if shared < c.store.Tip().Height {
		if blocks, err = c.store.Blocks(shared+1, replyWeight); err != nil {
			return nil, err
		}
	}
	weight := 0
	for _, b := range blocks {
		weight += chain.BlockWeight(b)
	}
	for _, b := range c.recent {
		if b.Height == shared+uint64(len(blocks))+1 && weight < replyWeight {
			blocks, weight = append(blocks, b), weight+chain.BlockWeight(b)
		}
	}
	return blocks, nil
}
