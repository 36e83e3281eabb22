package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// A slot costs the same signatures whatever its size, so small batches are held
// to a short pipeline, and grow while they wait.
const (
	shortPipeline = 2
	longPipeline  = checkpointInterval
)

// primary assigns slots to batches, while this node is the view's primary (§4.2).
type primary struct {
	common
	messages                *messageLog
	journal                 *journal
	timekeeper              *timekeeper
	timer                   *viewTimer
	agreement               *agreement
	batchBytes, windowBytes int64

	pipeline pipeline
}

// pipeline describes the primary's undecided slots.
type pipeline struct {
	// tip is where the log will stand once they are decided.
	tip       engine.Position
	bytes     int64
	lastWrite engine.WriteSeq
	lastFull  bool // the last batch was large, so more is likely to be waiting
	endsEra   bool
}

// measure derives the pipeline from the message log.
func (p *primary) measure() {
	line := pipeline{tip: p.log.tip}
	for _, s := range p.messages.slots.above(p.log.tip.Slot) {
		if !p.view.isPrimary() || s.number != line.tip.Slot+1 || !s.assignedIn(p.view.number) {
			break
		}
		b, _ := s.batch(s.entry.Batch)
		line = pipeline{
			tip: advance(line.tip, s.entry, s.statement.Digest), bytes: line.bytes + b.size + engine.SlotOverhead,
			lastWrite: b.write, lastFull: 2*b.size >= p.batchBytes, endsEra: line.endsEra || s.entry.Readmits.ID != 0,
		}
	}
	p.pipeline = line
}

// accepting reports whether it is time for another batch. The primary stays well
// below the high watermark, so that a backup whose checkpoints trail its own
// need not refuse the slot.
func (p *primary) accepting() bool {
	line, decided, stable := &p.pipeline, p.log.tip.Slot, p.messages.stable.Slot
	next, depth := line.tip.Slot+1, engine.Slot(shortPipeline)
	if line.lastFull {
		depth = longPipeline
	}
	return p.view.isPrimary() && p.view.active && !p.timer.resigning && !line.endsEra &&
		decided+1 >= p.view.firstFree && next > stable && next <= stable+2*checkpointInterval &&
		next <= decided+depth && line.bytes < p.windowBytes && line.lastWrite <= p.journal.durable
}

func (p *primary) propose(e message.Entry, batch []byte) {
	s := p.messages.slots.open(p.pipeline.tip.Slot + 1)
	if !p.accepting() || s.assignedIn(p.view.number) {
		panic("pbft: a proposal out of turn")
	}
	e.Step, e.Parent = p.timekeeper.step(p.now, p.pipeline.tip.Time), parentOf(p.pipeline.tip)
	m := message.PrePrepare{View: p.view.number, Slot: s.number, Entry: e}
	m.Signature = p.certs.sign(m.Statement())
	p.replicas.multicast(m, p.agreement.accept(s, m, batch))
	p.measure()
}

// poll makes the primary's own proposals: the readmission that is due, if any, or an
// empty entry by which the backups see that a new view works.
func (p *primary) poll(due message.Application) {
	if p.accepting() && (due.ID != 0 || p.pipeline.tip.Slot+1 == p.view.firstFree) {
		p.propose(message.Entry{Readmits: due}, nil)
	}
}
