package synod

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/host"
)

// Limits of a [Pipeline].
const (
	// MaxPipelineCommands bounds the unanswered commands of one pipeline.
	MaxPipelineCommands = 8192
	// MaxPipelineBytes bounds their size. Each counts as 1 KiB at least.
	MaxPipelineBytes = 8 << 20

	leastWeight = MaxPipelineBytes / MaxPipelineCommands
)

// ErrPipelineFailed is the cause for which a command is not applied when an earlier
// one of its [Pipeline] has failed.
var ErrPipelineFailed = replica.ErrPipelineFailed

// A Pipeline proposes commands without waiting for them, and keeps their order.
//
// Its commands are applied in the order of the calls to [Pipeline.Propose], each at most once,
// whatever becomes of leaders and messages. Other callers' commands may come between them. What is
// applied is a prefix: no command is applied unless all before it were. So the success of the last
// proves that all were applied.
//
// The first [ErrNotApplied] or [ErrOutcomeUnknown] ends a pipeline. A command whose outcome is unknown
// may yet be applied, even after those of a new pipeline. [ErrResultLost] does not end it.
//
// Its methods may be called from any goroutine, and calls that overlap take either order.
// It needs no closing.
type Pipeline struct {
	node  *Node
	ctx   context.Context
	order replica.Pipeline // belongs to the replica
	room  *semaphore.Weighted

	mu      sync.Mutex
	pending map[*replica.Proposal]struct{}
	idle    chan struct{} // closed when pending empties
}

// Pipeline returns a new pipeline, which lasts until ctx ends. Its unanswered commands then
// fail, as those of [Node.Propose] do. While there is no leader they wait.
func (n *Node) Pipeline(ctx context.Context) *Pipeline {
	return &Pipeline{node: n, ctx: ctx, room: semaphore.NewWeighted(MaxPipelineBytes), pending: map[*replica.Proposal]struct{}{}}
}

// newPipelineRoom returns what all of a node's pipelines share. They wait for it where the replica would refuse them.
func newPipelineRoom(l replica.Limits) *semaphore.Weighted {
	return semaphore.NewWeighted(min(l.ProposalBytes, int64(l.Calls)*leastWeight))
}

// Propose adds a copy of a command to the pipeline. It waits only for room: while the pipeline
// is at [MaxPipelineCommands] or [MaxPipelineBytes], or the node's pipelines together hold eight
// times that. Room is freed as commands are answered, whether or not anyone looks at their futures.
//
// No command of a pipeline is urgent, whatever an [UrgentMachine] says.
func (p *Pipeline) Propose(cmd []byte) *Future {
	cmd = cmd[:min(len(cmd), MaxCommandSize+1)] // which is enough to be refused in its turn
	f := &Future{pipeline: p, weight: int64(max(len(cmd), leastWeight)), done: make(chan struct{})}
	// A command that does not reach the replica leaves no gap, since what
	// stops it, the end of the context or of the node, stops all later ones too.
	if err := p.reserve(f.weight); err != nil {
		f.err = replica.NotApplied(err)
		close(f.done)
		return f
	}
	proposal := &replica.Proposal{Command: bytes.Clone(cmd), Pipeline: &p.order}
	proposal.Caller = f
	p.enlist(proposal)
	if err := p.node.runner.Submit(p.ctx, proposal); errors.Is(err, host.ErrStopped) {
		p.finish(proposal, replica.NotApplied(p.node.stopped()))
	} else if err != nil {
		p.finish(proposal, replica.NotApplied(err))
	}
	return f
}

func (p *Pipeline) reserve(weight int64) error {
	if err := p.room.Acquire(p.ctx, weight); err != nil {
		return err
	}
	err := p.node.pipelineRoom.Acquire(p.ctx, weight)
	if err != nil {
		p.room.Release(weight)
	}
	return err
}

func (p *Pipeline) enlist(proposal *replica.Proposal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pending) == 0 {
		p.idle = make(chan struct{})
		go p.watch(p.idle)
	}
	p.pending[proposal] = struct{}{}
}

// watch passes on the end of the context, or of the node, for as long as commands are pending.
func (p *Pipeline) watch(idle <-chan struct{}) {
	for ended := p.ctx.Done(); ; ended = nil {
		select {
		case <-idle:
			return
		case <-ended:
			// Only the replica knows which commands have left this member. If it has halted, that is seen next.
			_ = p.node.runner.Submit(context.WithoutCancel(p.ctx), replica.CancelPipeline{Pipeline: &p.order, Cause: p.ctx.Err()})
		case <-p.node.halted:
			p.abandon(p.node.stopped())
			return
		}
	}
}

func (p *Pipeline) abandon(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for proposal := range p.pending {
		p.resolve(proposal, proposal.Abandoned(cause))
	}
}

// finish gives a proposal's future its answer, unless it has one.
func (p *Pipeline) finish(proposal *replica.Proposal, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, pending := p.pending[proposal]; pending {
		p.resolve(proposal, err)
	}
}

// resolve needs the lock.
func (p *Pipeline) resolve(proposal *replica.Proposal, err error) {
	f := proposal.Caller.(*Future)
	if f.err = err; err == nil {
		f.result = proposal.Result
	}
	close(f.done)
	p.node.pipelineRoom.Release(f.weight)
	p.room.Release(f.weight)
	if delete(p.pending, proposal); len(p.pending) == 0 {
		close(p.idle)
	}
}

// A Future is the answer to come for one command of a [Pipeline]. It may be ignored, and its
// methods may be called from any goroutine, any number of times.
type Future struct {
	pipeline *Pipeline
	weight   int64
	done     chan struct{}
	result   []byte // is replicated state
	err      error
}

// Done is closed once [Future.Wait] would not wait.
func (f *Future) Done() <-chan struct{} { return f.done }

// Wait returns what [Node.Propose] would have: the result once this member has applied the command,
// or an error that matches [ErrNotApplied], [ErrOutcomeUnknown] or [ErrResultLost]. The end of the
// pipeline's context, or of the node, ends the wait.
func (f *Future) Wait() ([]byte, error) {
	<-f.done
	return bytes.Clone(f.result), f.err
}

func (f *Future) hear(request replica.Request) {
	f.pipeline.finish(request.(*replica.Proposal), request.Common().Err)
}
