package ledger

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/ledger/chain"
)

const (
	// maxQueued bounds the appends that wait for the block before to be decided.
	maxQueued = 4096
	// bootstrapPause is the time between tries to bootstrap the ledger.
	bootstrapPause = 100 * time.Millisecond
)

// replicated orders a ledger by an engine, through the public API of package synod.
type replicated struct {
	*synod.Node
	machine *chain.Machine // only to be touched inside the node's reads

	bootstrapped chan struct{} // closed once agreed is set
	agreed       *chain.Rules
	mismatch     atomic.Pointer[error]

	queue   chan *appending
	running sync.WaitGroup
}

// appending is one call of Append.
type appending struct {
	ctx      context.Context
	txs      []Transaction
	done     chan struct{}
	outcomes []Outcome
	err      error
}

func startReplicated(cfg Config, wanted *chain.Rules) (orderer, error) {
	kind, _ := engines.Find(wanted.Ordering) // the rules have checked it
	r := &replicated{
		machine:      chain.NewMachine(ed25519.Verify, kind.Byzantine),
		bootstrapped: make(chan struct{}), queue: make(chan *appending, maxQueued),
	}
	// Founders refuse each other unless they want the same ledger. So none with a wrong
	// setting can fix the charter, and no other machine's members can take part.
	cfg.Token = "ledger " + wanted.ID.String()
	var err error
	if r.Node, err = synod.Start(cfg.Config, r.machine); err != nil {
		return nil, err
	}
	r.running.Go(func() {
		if r.bootstrap(wanted) {
			r.proposeBlocks()
		}
	})
	return r, nil
}

func (r *replicated) ownRules() (rules *chain.Rules) {
	r.ReadLocal(func() {
		if s := r.machine.Store(); s != nil {
			rules = s.Rules()
		}
	})
	return rules
}

// bootstrap offers a charter until one has been agreed. The first counts, and the founders'
// differ only in salt. A node that comes later and wants another ledger stops.
func (r *replicated) bootstrap(wanted *chain.Rules) bool {
	charter := wanted.Charter
	_, _ = rand.Read(charter.Salt[:])                     // documented never to fail
	offered, _ := chain.NewRules(charter, ed25519.Verify) // salt breaks no rule
	for r.agreed = r.ownRules(); r.agreed == nil; r.agreed = r.ownRules() {
		if _, err := r.Propose(context.Background(), chain.BootstrapCommand(offered)); err != nil {
			select { // this node may not be one that can write
			case <-r.Done():
				return false
			case <-time.After(bootstrapPause):
			}
		}
	}
	if err := chain.Differs(r.agreed, wanted); err != nil {
		r.mismatch.Store(&err)
		_ = r.Node.Shutdown(context.Background()) // Err has the cause
		return false
	}
	close(r.bootstrapped)
	return true
}

func (r *replicated) rules(ctx context.Context) (*chain.Rules, error) {
	if err := await(ctx, r, r.bootstrapped); err != nil {
		return nil, err
	}
	return r.agreed, nil
}

func (r *replicated) ready(ctx context.Context) error { return r.Ready(ctx) }

func (r *replicated) order(ctx context.Context, txs []Transaction) ([]Outcome, error) {
	call := &appending{ctx: ctx, txs: txs, done: make(chan struct{})}
	select {
	case r.queue <- call:
	default:
		return nil, synod.ErrBusy
	}
	if err := await(ctx, r, call.done); err != nil {
		return nil, err
	}
	return call.outcomes, call.err
}

// proposeBlocks makes one block of the calls that came while the last was being decided.
func (r *replicated) proposeBlocks() {
	var next *appending // taken from the queue, and not yet in a block
	for {
		if next == nil {
			select {
			case next = <-r.queue:
			case <-r.Done():
				return
			}
		}
		var calls []*appending
		var txs []Transaction
		for room := MaxBlock; next != nil; next = r.poll() {
			if next.ctx.Err() != nil {
				continue
			}
			for _, tx := range next.txs {
				room -= chain.Weight(tx)
			}
			if room < 0 {
				break
			}
			calls, txs = append(calls, next), append(txs, next.txs...)
		}
		if len(calls) > 0 {
			r.propose(calls, txs)
		}
	}
}

func (r *replicated) poll() *appending {
	select {
	case call := <-r.queue:
		return call
	default:
		return nil
	}
}

func (r *replicated) propose(calls []*appending, txs []Transaction) {
	var outcomes []Outcome
	result, err := r.Propose(context.Background(), chain.AppendCommand(txs))
	if err == nil {
		outcomes, err = r.agreed.Outcomes(txs, result)
	}
	for _, call := range calls {
		if call.err = err; err == nil {
			call.outcomes, outcomes = outcomes[:len(call.txs)], outcomes[len(call.txs):]
		}
		close(call.done)
	}
}

func (r *replicated) last(ctx context.Context, author Author) (last uint64, err error) {
	err = r.read(ctx, true, func(s *chain.Store) error {
		last = s.Authors().Last(author)
		return nil
	})
	return last, err
}

func (r *replicated) read(ctx context.Context, fresh bool, fn func(*chain.Store) error) error {
	var failure error
	look := func() { failure = withStore(r.machine.Store(), fn) }
	if err := context.Cause(r.Serving()); err != nil {
		return err
	} else if !fresh {
		r.ReadLocal(look)
	} else if err := r.Read(ctx, look); err != nil {
		return err
	}
	return failure
}

func (r *replicated) Shutdown(ctx context.Context) error {
	if err := r.Node.Shutdown(ctx); err != nil {
		return err
	}
	r.running.Wait()
	return r.Err()
}

func (r *replicated) Err() error {
	if err := r.mismatch.Load(); err != nil {
		return *err
	}
	return r.Node.Err()
}
