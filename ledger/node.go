package ledger

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/ledger/chain"
)

// A Node is one running node of a ledger. Its methods may be called from any goroutine.
//
// Under an engine, what it returns reflects every receipt that any node has given.
// Under proof of work it may be a little behind.
//
// Once [Node.Done] is closed, every call that asks something of the ledger fails with
// [synod.ErrStopped].
type Node struct{ orderer orderer }

// Start runs a node. It returns without waiting for the others; [Node.Ready] waits
// for them. It closes cfg.Listeners if it fails.
func Start(cfg Config) (*Node, error) {
	rules, err := cfg.rules()
	if err == nil {
		cfg.Dir, err = cfg.ownDir(rules.Ordering)
	}
	if err != nil {
		host.CloseAll(cfg.Listeners)
		return nil, err
	}
	start := startReplicated
	if rules.Ordering == ProofOfWork {
		start = startMined
	}
	o, err := start(cfg, rules)
	if err != nil {
		return nil, err
	}
	return &Node{o}, nil
}

// Ready waits until the ledger is bootstrapped and the node is in touch with the others.
func (n *Node) Ready(ctx context.Context) error {
	if _, err := n.rules(ctx); err != nil {
		return err
	}
	return n.orderer.ready(ctx)
}

// rules is how every call begins, so that all find a stopped node alike.
func (n *Node) rules(ctx context.Context) (*chain.Rules, error) {
	if isClosed(n.Done()) {
		return nil, stopped(n.orderer)
	}
	return n.orderer.rules(ctx)
}

func (n *Node) read(ctx context.Context, fresh bool, fn func(*chain.Store) error) error {
	if _, err := n.rules(ctx); err != nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	return n.orderer.read(ctx, fresh, fn)
}

// Charter waits until the ledger is bootstrapped, and returns its id and its charter.
func (n *Node) Charter(ctx context.Context) (id Hash, charter Charter, err error) {
	rules, err := n.rules(ctx)
	if err != nil {
		return id, charter, err
	}
	charter = rules.Charter
	charter.Authors = append([]Author(nil), charter.Authors...)
	return rules.ID, charter, nil
}

// Next returns the sequence number for an author's next transaction.
func (n *Node) Next(ctx context.Context, author Author) (uint64, error) {
	if _, err := n.rules(ctx); err != nil {
		return 0, err
	}
	last, err := n.orderer.last(ctx, author)
	return last + 1, err
}

// Append adds transactions in order, and returns what became of each once that is
// final. They must not be changed afterwards, as the receipts share them.
//
// After an error any of them may be in the ledger, or may yet get there. It is safe
// to append them again, at any node: those that are there fail with [ErrReplay], and
// [Node.Receipt] then shows whether it was this transaction that took the number.
func (n *Node) Append(ctx context.Context, txs ...Transaction) ([]Outcome, error) {
	rules, err := n.rules(ctx)
	if err != nil {
		return nil, err
	}
	if len(txs) > 1 && chain.Fitting(txs) < len(txs) {
		return nil, fmt.Errorf("%w: one append takes %d bytes, and only %d of these %d transactions fit", ErrTooLarge, MaxBlock, chain.Fitting(txs), len(txs))
	}
	outcomes, sound := make([]Outcome, len(txs)), make([]Transaction, 0, len(txs))
	for i, err := range checkAll(rules, txs) {
		if outcomes[i].Err = err; err == nil {
			sound = append(sound, txs[i])
		}
	}
	if len(sound) == 0 {
		return outcomes, nil
	}
	ordered, err := n.orderer.order(ctx, sound)
	if err != nil {
		return nil, err
	}
	for i := range outcomes {
		if outcomes[i].Err == nil {
			outcomes[i], ordered = ordered[0], ordered[1:]
		}
	}
	return outcomes, nil
}

// Head returns the present head.
func (n *Node) Head(ctx context.Context) (Head, error) { return n.head(ctx, true) }

// LocalHead is Head without asking the other nodes. It may be out of date.
func (n *Node) LocalHead(ctx context.Context) (Head, error) { return n.head(ctx, false) }

func (n *Node) head(ctx context.Context, fresh bool) (head Head, err error) {
	err = n.read(ctx, fresh, func(s *chain.Store) error {
		head = s.Head()
		return nil
	})
	return head, err
}

// readUpTo reads final blocks, and asks the other nodes only if it lacks a height.
func (n *Node) readUpTo(ctx context.Context, height uint64, fn func(*chain.Store) error) error {
	lacking := false
	err := n.read(ctx, false, func(s *chain.Store) error {
		if lacking = s.Tip().Height < height; lacking {
			return nil
		}
		return fn(s)
	})
	if lacking {
		return n.read(ctx, true, fn)
	}
	return err
}

// Block returns a final block.
func (n *Node) Block(ctx context.Context, height uint64) (Block, error) {
	blocks, err := n.blocks(ctx, height, 0)
	if err != nil {
		return Block{}, err
	}
	return blocks[0], nil
}

func (n *Node) blocks(ctx context.Context, height uint64, weight int) (blocks []Block, err error) {
	err = n.readUpTo(ctx, height, func(s *chain.Store) (err error) {
		blocks, err = s.Blocks(height, weight)
		return err
	})
	return blocks, err
}

// Receipt returns one that leads to a head, for the transaction that has a place in
// an author's sequence. If the height of its block is known, pass that. With zero the
// node reads back through every block in which the author has written since.
func (n *Node) Receipt(ctx context.Context, author Author, sequence, height uint64, head Head) (Receipt, error) {
	search := chain.Search{Author: author, Sequence: sequence, Height: height, Head: head}
	var found *Receipt
	for found == nil {
		err := n.readUpTo(ctx, head.Height, func(s *chain.Store) (err error) {
			found, err = search.Step(s)
			return err
		})
		if err != nil {
			return Receipt{}, err
		}
	}
	return *found, nil
}

// Extension proves that one head extends another. If either is not in this node's
// history, the error matches [ErrNotFound].
func (n *Node) Extension(ctx context.Context, from, to Head) (e Extension, err error) {
	err = n.readUpTo(ctx, max(from.Height, to.Height), func(s *chain.Store) (err error) {
		e, err = s.Extension(from, to)
		return err
	})
	return e, err
}

// Export writes the whole ledger up to a head, for [VerifyExport]. Appends go on meanwhile.
func (n *Node) Export(ctx context.Context, w io.Writer, head Head) error {
	if _, err := n.Extension(ctx, head, head); err != nil {
		return err
	}
	rules, err := n.rules(ctx)
	if err != nil {
		return err
	}
	return chain.Export(w, rules, head, func(height uint64) ([]Block, error) { return n.blocks(ctx, height, MaxBlock/4) })
}

// Shutdown stops the node, and returns the value of [Node.Err] once its directory is
// free. It may be called again.
func (n *Node) Shutdown(ctx context.Context) error { return n.orderer.Shutdown(ctx) }

// Done is closed once the node has stopped, by Shutdown or by itself.
func (n *Node) Done() <-chan struct{} { return n.orderer.Done() }

// Err says why the node stopped by itself, as [synod.Node.Err] does. It may also be
// [ErrDeepFork], that the ledger was bootstrapped with other settings, or that the node has
// bootstrapped a ledger in the place of one that still runs.
func (n *Node) Err() error { return n.orderer.Err() }

// An orderer is a node's way of agreeing on blocks.
type orderer interface {
	// ready waits until the node, whose ledger is bootstrapped, can take transactions.
	ready(ctx context.Context) error
	// rules waits until the ledger is bootstrapped.
	rules(ctx context.Context) (*chain.Rules, error)
	// order takes transactions that have been checked, and fit a block.
	order(ctx context.Context, txs []Transaction) ([]Outcome, error)
	// last returns an author's highest sequence number.
	last(ctx context.Context, author Author) (uint64, error)
	// read gives fn the final blocks: if fresh, all that any node has receipted, as
	// far as the ordering can tell.
	read(ctx context.Context, fresh bool, fn func(*chain.Store) error) error

	Shutdown(ctx context.Context) error
	Done() <-chan struct{}
	Err() error
}

// withStore gives fn the final blocks, which are nil if a failure is stopping the node.
func withStore(s *chain.Store, fn func(*chain.Store) error) error {
	if s == nil {
		return synod.ErrStopped
	}
	return fn(s)
}

// await waits for an event. One that has happened counts even if the node has stopped
// since, or ctx has ended, so that a receipt is never dropped by chance.
func await(ctx context.Context, o orderer, event <-chan struct{}) error {
	select {
	case <-event:
	case <-o.Done():
	case <-ctx.Done():
	}
	switch {
	case isClosed(event):
		return nil
	case isClosed(o.Done()):
		return stopped(o)
	}
	return ctx.Err()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// stopped returns the cause to give to a call that the node's end cut short.
func stopped(o orderer) error {
	if err := o.Err(); err != nil {
		return fmt.Errorf("%w: %w", synod.ErrStopped, err)
	}
	return synod.ErrStopped
}
