package ledger

import (
	"context"
	"fmt"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/ledger/chain"
)

// An orderer is a node's way of agreeing on blocks.
type orderer interface {
	// ready waits until the node, whose ledger is founded, can take transactions.
	ready(ctx context.Context) error
	// rules waits until the ledger is founded.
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
