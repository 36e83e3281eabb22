package synod

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/consensus/reserved"
	"github.com/synod/synod/internal/host"
)

const (
	// sealTimeout is how long Shutdown waits for the last write to the journal.
	sealTimeout = 5 * time.Second
	// releaseTimeout is how long it waits for the directory once its context has
	// ended. That is ample for a disk operation that is not stuck.
	releaseTimeout = 2 * time.Second
)

var errStillBusy = errors.New("the member has stopped, but its disk or state machine is stuck, and the data directory stays locked until that ends")

// reservedProposer keeps the name of the embedded field unexported.
type reservedProposer = reserved.Proposer

// A Node is one running member. Its methods may be called from any goroutine.
type Node struct {
	reservedProposer

	runner          *host.Runner
	torn            func() bool // see [replica.Replica.Torn]
	board           *board
	waiters         waiters
	pipelineRoom    *semaphore.Weighted
	electionTimeout time.Duration
	exposure        host.Exposure
	halted          chan struct{} // closed once the last status is posted
	released        chan struct{} // closed once the directory is unlocked
}

// Start runs a member on a state machine that must be new and empty, unless it is a
// [DurableMachine]. It returns once the machine holds what the data directory did, without
// waiting for the other members; [Node.Ready] waits for them. Only at another address than the
// directory records does it first ask them, for a few seconds, whether it was moved.
// So does a "pbft" founder without [Config.Writers], whether they have a cluster already.
func Start(cfg Config, sm StateMachine) (*Node, error) {
	n, err := launch(cfg, sm)
	if err != nil {
		host.CloseAll(cfg.Listeners)
		return nil, err
	}
	if n.await(context.Background(), func(s *posted) bool { return s.recovered }) != nil {
		<-n.released
		return nil, n.Err()
	}
	return n, nil
}

func launch(cfg Config, sm StateMachine) (*Node, error) {
	rc, err := cfg.replicaConfig(sm)
	if err != nil {
		return nil, err
	}
	dir, listeners, err := host.Claim(cfg.Dir, string(rc.Self.Addr), cfg.Listeners)
	if err != nil {
		return nil, err
	}

	n := &Node{board: newBoard(rc), electionTimeout: rc.ElectionTimeout, exposure: cfg.exposure(), halted: make(chan struct{}), released: make(chan struct{})}
	n.reservedProposer, n.pipelineRoom = n.proposeReserved, newPipelineRoom(rc.Limits)
	member := replica.New(rc)
	n.torn = member.Torn
	n.runner = host.Start(host.Config{
		Process: member, Disk: dir, Listeners: listeners, Dial: cfg.Dial, Address: rc.Self.Addr,
		Protocol: rc.EngineName, Speaks: rc.Speaks, Logger: cfg.Logger, Output: n.deliver, TLS: cfg.TLS.source(), ReportGone: true,
		Confined: n.exposure.Confines(),
	})
	go func() {
		<-n.runner.Halted()
		n.board.retire()
		close(n.halted)
		n.waiters.halt()
		<-n.runner.Done()
		_ = dir.Close() // all that matters has been synced
		close(n.released)
	}()
	return n, nil
}

// deliver takes the replica's outputs.
func (n *Node) deliver(output any) {
	switch o := output.(type) {
	case *replica.Status:
		n.board.post(o)
	case replica.Request:
		o.Common().Caller.(caller).hear(o)
	}
}

// Shutdown stops the member. A leader first transfers leadership, so that the others
// need not wait for a timeout. If ctx ends, Shutdown stops at once, which loses
// nothing. It returns when the directory is free, with the value of [Node.Err],
// and may be called again.
//
// A hung disk, or a state machine that blocks, keeps the directory in use. Two
// seconds after ctx has ended Shutdown gives up on that, with ctx's error.
func (n *Node) Shutdown(ctx context.Context) error {
	n.stepAside(ctx)
	n.seal(ctx)
	n.runner.Stop()
	<-n.halted
	select {
	case <-n.released:
		return n.Err()
	case <-ctx.Done():
	}
	select {
	case <-n.released:
		return n.Err()
	case <-time.After(releaseTimeout):
		return errors.Join(n.Err(), fmt.Errorf("%w: %w", errStillBusy, ctx.Err()))
	}
}

func (n *Node) stepAside(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, max(4*n.electionTimeout, time.Second))
	defer cancel()
	_ = n.call(ctx, &replica.LeadershipTransfer{}) // failing that, the others hold an election
}

// seal has the replica mark the end of its journal and halt. Recovery can then
// tell damage in the last writes from a write that a crash cut short.
func (n *Node) seal(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, sealTimeout)
	defer cancel()
	if n.runner.Submit(ctx, replica.Stop{}) == nil {
		select {
		case <-n.halted:
		case <-ctx.Done():
		}
	}
}

// Done is closed once the member has stopped, by Shutdown or by itself. The
// directory and the state machine may be in use until [Node.Shutdown] returns.
func (n *Node) Done() <-chan struct{} { return n.halted }

// Err says why the member stopped by itself: a disk's or a machine's error, [ErrDamaged],
// [ErrDataLost], [ErrSecondCluster], [ErrForeignState] or [ErrRemoved]. It is nil while the member runs,
// and after a clean Shutdown.
func (n *Node) Err() error {
	if err := n.runner.Err(); !errors.Is(err, ErrStopped) {
		return err
	}
	return nil
}

// stopped returns the cause to give to a request that the stop cut short.
func (n *Node) stopped() error {
	<-n.halted
	if err := n.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrStopped, err)
	}
	return ErrStopped
}
