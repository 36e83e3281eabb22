package pbft

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// A slot costs the same signatures whatever its size, so small batches are held
// to a short pipeline, and grow while they wait.
const (
	shortPipeline = 2
	longPipeline  = checkpointInterval
)

// pipeline describes the primary's undecided slots.
type pipeline struct {
	// tip is where the log will stand once they are decided.
	tip       engine.Position
	bytes     int64
	lastWrite engine.WriteSeq
	lastFull  bool // the last batch was large, so more is likely to be waiting
	endsEra   bool
}

// measurePipeline derives the pipeline from the window.
func (p *PBFT) measurePipeline() {
	line := pipeline{tip: p.log.tip}
	for _, s := range p.window.above(p.log.tip.Slot) {
		if !p.isPrimary() || s.number != line.tip.Slot+1 || !s.assignedIn(p.view) {
			break
		}
		b, _ := s.batch(s.entry.Batch)
		line = pipeline{
			tip: advance(line.tip, s.entry, s.statement.Digest), bytes: line.bytes + b.size + engine.SlotOverhead,
			lastWrite: b.write, lastFull: 2*b.size >= p.cfg.BatchBytes, endsEra: line.endsEra || s.entry.Readmits.ID != 0,
		}
	}
	p.pipeline = line
}

// accepting reports whether it is time for another batch. The primary stays well
// below the high watermark, so that a backup whose checkpoints trail its own
// need not refuse the slot.
func (p *PBFT) accepting() bool {
	line, decided := &p.pipeline, p.log.tip.Slot
	next, depth := line.tip.Slot+1, engine.Slot(shortPipeline)
	if line.lastFull {
		depth = longPipeline
	}
	return p.isPrimary() && p.active && !p.discontent.resigning && !line.endsEra &&
		decided+1 >= p.firstFree && next > p.stable.Slot && next <= p.stable.Slot+2*checkpointInterval &&
		next <= decided+depth && line.bytes < p.cfg.WindowBytes && line.lastWrite <= p.disk.durable
}

// Propose implements engine.Engine.
func (p *PBFT) Propose(now process.Time, batch []byte) {
	p.now = now
	p.propose(message.Entry{Batch: message.BatchDigest(batch)}, batch)
}

func (p *PBFT) propose(e message.Entry, batch []byte) {
	s := p.window.open(p.pipeline.tip.Slot + 1)
	if !p.accepting() || s.assignedIn(p.view) {
		panic("pbft: a proposal out of turn")
	}
	e.Step, e.Parent = p.timekeeper.step(p.now, p.pipeline.tip.Time), parentOf(p.pipeline.tip)
	m := message.PrePrepare{View: p.view, Slot: s.number, Entry: e}
	m.Signature = p.sign(m.Statement())
	write := p.store(s, m, batch)
	p.prepare(s)
	p.broadcast(m, write)
	p.measurePipeline()
}

// pollPrimary makes the primary's own proposals: a readmission, or an empty
// entry by which the backups see that a new view works.
func (p *PBFT) pollPrimary() {
	if !p.accepting() {
		return
	}
	if a, ok := p.nextApplicant(); ok {
		p.propose(message.Entry{Readmits: a}, nil)
	} else if p.pipeline.tip.Slot+1 == p.firstFree {
		p.propose(message.Entry{}, nil)
	}
}

// Transfer implements engine.Transferrer. A primary can resign, but the order of
// succession is fixed.
func (p *PBFT) Transfer(_ process.Time, to engine.NodeID) bool {
	if to == 0 && p.isPrimary() {
		p.discontent.resigning = true
	}
	return to == 0 && p.isPrimary()
}
