package pow

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/ledger/chain"
)

const (
	// MaxLead is how far a block's time may be ahead of the clock.
	MaxLead = 15 * time.Second
	// maxSideWeight bounds the blocks off the best chain. It has room for a branch
	// of full blocks, as deep as any ledger allows.
	maxSideWeight = 2 * chain.MaxDepth * chain.MaxBlockWeight
	// maxSideBlocks bounds their number.
	maxSideBlocks = 4096
)

// ErrDeepFork means that a chain with more work leaves out a block that was final.
var ErrDeepFork = errors.New("a chain with more work undoes final blocks")

// A Tree holds the last final block, and all that is known to descend from it.
type Tree struct {
	rules   *chain.Rules
	byHash  map[chain.Hash]*node
	nodes   []*node // each after its parent
	best    []*node // from the last final block to the tip
	weight  int     // of nodes
	orphans orphans
	pool    pool
	// cuts counts the times that the side branches were dropped for lack of room.
	cuts int
}

type node struct {
	chain.Block
	hash    chain.Hash
	authors chain.Authors // after this block
}

// A Change is what new blocks did to a tree.
type Change struct {
	// Undone counts the blocks that left the best chain.
	Undone int
	// Adopted are those that joined it, and Final those that became final, in order.
	Adopted, Final []chain.Block
	// Orphan says that the block's parent is unknown.
	Orphan bool
}

// NewTree returns a tree of one final block. It takes over authors.
func NewTree(rules *chain.Rules, final chain.Header, authors chain.Authors) *Tree {
	t := &Tree{rules: rules, byHash: map[chain.Hash]*node{}, pool: pool{byPlace: map[Place]chain.Transaction{}}}
	t.insert(&node{Block: chain.Block{Header: final}, hash: final.Hash(), authors: authors})
	t.best = slices.Clone(t.nodes)
	return t
}

func (t *Tree) root() *node { return t.best[0] }
func (t *Tree) tip() *node  { return t.best[len(t.best)-1] }

// Tip returns the end of the best chain.
func (t *Tree) Tip() chain.Header { return t.tip().Header }

// Unsettled returns the blocks of the best chain that are not yet final.
func (t *Tree) Unsettled() []chain.Block { return blocksOf(t.best[1:]) }

func blocksOf(nodes []*node) (blocks []chain.Block) {
	return lists.Map(nodes, func(n *node) chain.Block { return n.Block })
}

// Add takes a block, and any orphans that waited for it. An error is the reason
// for refusing it. Now is the time since 1970.
func (t *Tree) Add(b chain.Block, now time.Duration) (change Change, err error) {
	if t.byHash[b.Hash()] != nil {
		return change, nil
	}
	if err := checkAlone(b.Header, now); err != nil {
		return change, err
	}
	if t.byHash[b.Parent] == nil {
		return Change{Orphan: true}, t.orphans.keep(b, t.root().Header)
	}
	if err := t.attach(b, &change); err != nil {
		return change, err
	}
	for waiting := t.orphans.takeChildren(b.Hash()); len(waiting) > 0; waiting = waiting[1:] {
		if orphan := waiting[0]; t.byHash[orphan.Parent] != nil && t.attach(orphan, &change) == nil {
			waiting = append(waiting, t.orphans.takeChildren(orphan.Hash())...)
		}
	}
	return change, nil
}

// checkAlone checks what can be told of a header without its parent.
func checkAlone(h chain.Header, now time.Duration) error {
	if h.Time > now+MaxLead {
		return fmt.Errorf("%w: it is %v ahead of this node's clock, and the limit is %v", chain.ErrTimestamp, (h.Time - now).Round(time.Millisecond), MaxLead)
	}
	return chain.CheckDifficulty(h)
}

func (t *Tree) attach(b chain.Block, change *Change) error {
	parent := t.byHash[b.Parent]
	if err := t.rules.CheckHeader(parent.Header, b.Header); err != nil {
		return err
	}
	n := &node{Block: b, hash: b.Hash(), authors: parent.authors.Copy()}
	if err := t.rules.CheckBody(b, n.authors); err != nil {
		return err
	}
	for i, tx := range b.Transactions {
		if t.pool.holds(tx) {
			continue // it was checked on its way in
		}
		if err := t.rules.Check(tx); err != nil {
			return fmt.Errorf("transaction %d: %w", i, err)
		}
	}
	t.insert(n)
	if n.Work > t.tip().Work {
		t.adopt(n, change)
		t.settle(change)
	}
	t.makeRoom()
	return nil
}

func (t *Tree) insert(n *node) {
	t.byHash[n.hash], t.nodes, t.weight = n, append(t.nodes, n), t.weight+chain.BlockWeight(n.Block)
}

func (t *Tree) onBest(n *node) bool {
	i := n.Height - t.root().Height
	return i < uint64(len(t.best)) && t.best[i] == n
}

// adopt makes n the tip.
func (t *Tree) adopt(n *node, change *Change) {
	var branch []*node
	for ; !t.onBest(n); n = t.byHash[n.Parent] {
		branch = append(branch, n)
	}
	slices.Reverse(branch)
	shared := int(n.Height-t.root().Height) + 1
	undone := blocksOf(t.best[shared:])
	t.best = append(t.best[:shared], branch...)
	t.pool.follow(undone, t.tip().authors)

	// An orphan may undo what the same call adopted.
	own := min(len(undone), len(change.Adopted))
	change.Undone += len(undone) - own
	change.Adopted = append(change.Adopted[:len(change.Adopted)-own], blocksOf(branch)...)
}

// settle makes final the blocks that are deep enough, and drops their rivals.
func (t *Tree) settle(change *Change) {
	deep := len(t.best) - int(t.rules.Depth)
	if deep <= 0 {
		return
	}
	change.Final = append(change.Final, blocksOf(t.best[1:deep+1])...)
	t.best = slices.Delete(t.best, 0, deep)
	t.keep(func(n *node) bool { return n == t.root() || t.byHash[n.Parent] != nil })
}

// makeRoom drops every side branch if there are too many. One that matters gains
// work, and is then fetched again.
func (t *Tree) makeRoom() {
	if len(t.nodes)-len(t.best) > maxSideBlocks || t.weight-len(t.best)*chain.MaxBlockWeight > maxSideWeight {
		t.cuts++
		t.keep(t.onBest)
	}
}

// keep drops the nodes that are not wanted, parents first.
func (t *Tree) keep(wanted func(*node) bool) {
	t.nodes = slices.DeleteFunc(t.nodes, func(n *node) bool {
		if wanted(n) {
			return false
		}
		delete(t.byHash, n.hash)
		t.weight -= chain.BlockWeight(n.Block)
		return true
	})
}

// A Trail is how far one peer's chain has been followed.
type Trail struct {
	last chain.Header
	cuts int
}

// Follow is Add for the blocks of one peer. It also follows, by its headers and in
// constant memory, a chain that runs below the last final block, and returns
// ErrDeepFork once that has more work than the best.
func (t *Tree) Follow(trail *Trail, b chain.Block, now time.Duration) (Change, error) {
	parent := t.rules.Genesis
	if b.Height != 1 && trail.cuts == t.cuts { // or it may be on a branch that was dropped
		parent = trail.last
	}
	if t.byHash[b.Parent] != nil || t.byHash[b.Hash()] != nil || b.Parent != parent.Hash() || parent == (chain.Header{}) {
		cuts := t.cuts
		change, err := t.Add(b, now)
		if err == nil && !change.Orphan {
			*trail = Trail{b.Header, cuts}
		}
		return change, err
	}
	if err := errors.Join(checkAlone(b.Header, now), t.rules.CheckHeader(parent, b.Header)); err != nil {
		return Change{}, err
	}
	if *trail = (Trail{b.Header, t.cuts}); b.Work > t.tip().Work {
		return Change{}, fmt.Errorf("%w: it has work %d at height %d, against %d here, and lacks block %d", ErrDeepFork, b.Work, b.Height, t.tip().Work, t.root().Height)
	}
	return Change{}, nil
}

// Draft returns a block on the tip, full of the pool's oldest, that lacks only a nonce.
func (t *Tree) Draft(now time.Duration) chain.Block {
	tip := t.tip()
	b := chain.NewBlock(tip.Header, 0, t.pool.choose(tip.authors))
	b.Header = t.rules.Stamp(tip.Header, b.Header, now)
	return b
}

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
