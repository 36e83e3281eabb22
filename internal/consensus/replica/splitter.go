package replica

import (
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// largeShare is how many times Limits.ProposalBytes the proposals that wait to be split may hold.
const largeShare = 4

var (
	errPiecesLost    = errors.New("the cluster no longer has the pieces of the command")
	errTooLargeForV1 = fmt.Errorf("%w: cluster version 1 takes commands of up to %d bytes", ErrTooLarge, apply.MaxCommandSize)
)

// A splitter proposes large commands in pieces, one command at a time. Each [apply.Piece] is a
// proposal of its own, and is paced and sent again as any other is.
type splitter struct {
	*core
	queue *sendQueue
	// heldBack reports whether some member is known to keep the cluster version down.
	heldBack func() bool

	waiting []*Proposal // the first is being sent
	bytes   int64

	sending *Proposal
	next    apply.Piece
	pieces  []*Proposal // of sending; in the queue
}

// wants leaves a command whole, while the cluster version is 1, if it can go so.
func (s *splitter) wants(p *Proposal) bool {
	return int64(len(p.Command)) > s.cfg.Limits.WholeBytes && s.applied.Version >= version.V2 || len(p.Command) > apply.MaxCommandSize
}

// add reports false if there is no room.
func (s *splitter) add(p *Proposal) bool {
	if len(s.waiting) >= s.cfg.Limits.Calls || s.bytes >= largeShare*s.cfg.Limits.ProposalBytes {
		return false
	}
	s.waiting, s.bytes = append(s.waiting, p), s.bytes+int64(p.Size())
	return true
}

func (s *splitter) poll() {
	if len(s.waiting) == 0 {
		return
	}
	// A new cluster has version 1 for a moment, so a command waits unless that is known to last.
	if s.applied.Version < version.V2 && s.heldBack() {
		cancel(s.core, errTooLargeForV1, s.waiting...)
	}
	s.takeAnswers()
	s.dropAnswered()
	if len(s.waiting) > 0 && s.applied.Version >= version.V2 {
		s.send(s.waiting[0])
	}
}

// takeAnswers begins a command again if one of its pieces has failed, which is safe until the last has run.
func (s *splitter) takeAnswers() {
	for _, piece := range s.pieces {
		switch p := s.sending; {
		case !piece.answered || p.answered:
		case p.sent && !errors.Is(piece.Err, errPiecesLost):
			p.Result = piece.Result
			s.answer(p, piece.Err)
		case piece.Err != nil:
			p.sent = false
			s.abandon()
			return
		}
	}
	s.pieces = unanswered(s.pieces)
}

func (s *splitter) dropAnswered() {
	if s.sending != nil && s.sending.answered {
		s.abandon()
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(p *Proposal) bool {
		if p.answered {
			s.bytes -= int64(p.Size())
		}
		return p.answered
	})
}

func (s *splitter) abandon() {
	cancel(s.core, errPiecesLost, s.pieces...)
	s.queue.dropAnswered()
	s.sending, s.pieces = nil, nil
}

// send keeps a window of pieces in the queue. The last goes alone, and only it can run the command.
func (s *splitter) send(p *Proposal) {
	l := s.cfg.Limits
	size := max(int(min(l.BatchBytes, l.WholeBytes)), len(p.Command)/apply.MaxPieces+1)
	if s.sending == nil {
		p.InPieces = true
		s.sending, s.next = p, apply.Piece{Number: s.next.Number + 1, Count: byte((len(p.Command) + size - 1) / size)}
	}
	for s.next.Index < s.next.Count && int64(len(s.pieces)*size) < l.WindowBytes {
		rest := p.Command[int(s.next.Index)*size:]
		if !s.propose(rest[:min(size, len(rest))]) {
			return
		}
	}
	if s.next.Index == s.next.Count && len(s.pieces) == 0 {
		p.sent = s.propose([]byte(p.ID))
	}
}

func (s *splitter) propose(data []byte) bool {
	piece := &Proposal{ID: s.next.ID(), Command: data}
	if piece.own = true; !s.queue.add(piece) {
		return false
	}
	s.pieces = append(s.pieces, piece)
	s.next.Index++
	return true
}
