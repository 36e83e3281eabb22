package replica

import (
	"errors"
	"slices"
)

// ErrPipelineFailed is why a proposal is refused when an earlier one of its Pipeline has failed.
var ErrPipelineFailed = errors.New("an earlier command of the pipeline has failed")

// A Pipeline orders the proposals that name it. They are applied in the order of their arrival, and
// none is applied unless all before it were. Its zero value is ready for use, and belongs to one Replica.
type Pipeline struct {
	waiting []*Proposal // not yet released
	group   []*Proposal // released, and not known to be applied
	refusal error       // for those that arrive from now on
	listed  bool        // in sequencer.active
}

// CancelPipeline is an event that does as Cancel does, for all the present and future proposals of a
// Pipeline. They must not be cancelled singly, which would leave a gap.
type CancelPipeline struct {
	Pipeline *Pipeline
	Cause    error
}

// A sequencer keeps the order of pipelines.
//
// A session runs each bundle at most once, whole, and in the order of its commands. It does not order
// the bundles: one that is lost and sent again runs after those that followed it. So a pipeline
// releases a group of proposals that goes in one bundle, and the next once that has been applied.
type sequencer struct {
	*core
	queue    *sendQueue
	splitter *splitter

	active []*Pipeline // those that hold proposals
	// These are of all that wait.
	count int
	bytes int64
}

// extent is the room that some proposals take in a bundle.
type extent struct {
	count int
	bytes int64
}

// extent returns what has to fit in a bundle for p to join it.
func (p *Proposal) extent() extent {
	if p.heads.count > 0 {
		return p.heads
	}
	return extent{1, int64(p.Size())}
}

// add takes a proposal, unless there is a cause to refuse it. Those before it go on either way.
func (s *sequencer) add(p *Proposal, refusal error) {
	line := p.Pipeline
	if refusal == nil && (s.count >= s.cfg.Limits.Calls || s.bytes >= s.cfg.Limits.ProposalBytes) {
		refusal = ErrBusy
	}
	switch {
	case line.refusal != nil:
		s.answer(p, NotApplied(line.refusal))
	case refusal != nil:
		line.refusal = ErrPipelineFailed
		s.answer(p, NotApplied(refusal))
	default:
		line.waiting, s.count, s.bytes = append(line.waiting, p), s.count+1, s.bytes+int64(p.Size())
		if !line.listed {
			line.listed, s.active = true, append(s.active, line)
		}
	}
}

func (s *sequencer) poll() {
	s.active = slices.DeleteFunc(s.active, func(line *Pipeline) bool {
		if s.settle(line); len(line.group) == 0 && len(line.waiting) > 0 {
			s.release(line)
		}
		line.listed = len(line.group)+len(line.waiting) > 0
		return !line.listed
	})
}

// settle forgets a group that has been answered. Its proposals share a bundle, and so their fate.
func (s *sequencer) settle(line *Pipeline) {
	if len(line.group) == 0 || !line.group[0].answered {
		return
	}
	if err := line.group[0].Err; err != nil && !errors.Is(err, ErrResultLost) {
		s.cancel(line, ErrPipelineFailed)
	}
	line.group = nil
}

// release queues as many of the first proposals as one bundle holds, and the queue has room for.
// None of them is urgent, since that would part it from the rest.
func (s *sequencer) release(line *Pipeline) {
	first := line.waiting[0]
	if s.splitter.wants(first) {
		if s.splitter.add(first) {
			line.group = s.take(line, 1)
			s.WakeAt(s.Now) // the splitter has had its turn
		}
		return
	}
	var group extent
	for _, p := range line.waiting {
		with := extent{group.count + 1, group.bytes + int64(p.Size())}
		joins := s.queue.fitsBundle(with) && s.canShare(first) && s.canShare(p)
		if p != first && !joins || !s.queue.add(p) {
			break
		}
		group = with
	}
	first.heads, line.group = group, s.take(line, group.count)
}

// canShare reports whether p is sure to run if its bundle does. One with a request id may be refused by itself.
func (s *sequencer) canShare(p *Proposal) bool { return p.ID == "" && !s.splitter.wants(p) }

// take removes the first proposals that wait.
func (s *sequencer) take(line *Pipeline, count int) []*Proposal {
	taken := slices.Clone(line.waiting[:count])
	line.waiting = slices.Delete(line.waiting, 0, count)
	for _, p := range taken {
		s.count, s.bytes = s.count-1, s.bytes-int64(p.Size())
	}
	return taken
}

// cancel ends a pipeline.
func (s *sequencer) cancel(line *Pipeline, cause error) {
	cancel(s.core, cause, line.group...)
	cancel(s.core, cause, s.take(line, len(line.waiting))...)
	if line.refusal == nil {
		line.refusal = cause
	}
}

func (s *sequencer) cancelAll(cause error) {
	for _, line := range s.active {
		s.cancel(line, cause)
	}
}
