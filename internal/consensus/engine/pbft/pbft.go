package pbft

import (
	"errors"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// The range of the number of voters. With fewer than four, f is zero.
const (
	MinVoters = 4
	MaxVoters = message.MaxVoters
)

// PBFT is one node's share of the protocol. The node need not be a voter.
//
// It gives each event to the part that it concerns, and itself does only what
// concerns them all: to decide a slot, to begin an era, and to recover.
type PBFT struct {
	common
	out        *engine.Output
	journal    *journal
	messages   *messageLog
	timekeeper *timekeeper

	checkpoints   *checkpoints
	readmissions  *readmissions
	timer         *viewTimer
	agreement     *agreement
	primary       *primary
	viewChange    *viewChange
	complaints    *complaints
	catchUp       *catchUp
	snapshots     *snapshots
	retransmitter *retransmitter

	recovered []message.Entry // during replay, those of the log's slots
}

// common is what a sub-protocol needs to take part at all. The view and the log
// are there to be read: only a view change moves the one, and only PBFT the other.
type common struct {
	*clock
	replicas *replicas
	certs    *certifier
	view     *viewState
	log      *log
}

// A clock has the time of the present call, and the periods that timers are made of.
type clock struct {
	now process.Time
	// statusAt is when the next status is due. What the others should hear of soon brings it forward.
	statusAt                   process.Time
	heartbeat, electionTimeout time.Duration
}

// silence is how long a node may go unheard before it is taken to be gone.
func (c *clock) silence() time.Duration { return 2 * c.electionTimeout }

// New returns a node that is ready for Replay and Start. Each part is handed only
// parts that come before it.
func New(cfg engine.Config) engine.Engine {
	c := common{clock: &clock{heartbeat: cfg.HeartbeatInterval, electionTimeout: cfg.ElectionTimeout}, log: new(log)}
	c.replicas = &replicas{clock: c.clock, out: cfg.Out, id: cfg.Self, fullAllowance: max(cfg.WindowBytes, 64<<10)}
	c.certs, c.view = &certifier{signer: cfg.Signer, replicas: c.replicas}, &viewState{replicas: c.replicas}

	p := &PBFT{common: c, out: cfg.Out, messages: &messageLog{decided: c.log}, timekeeper: new(timekeeper)}
	p.journal = &journal{out: cfg.Out, maxBacklog: max(4*cfg.WindowBytes, 256<<10)}
	p.checkpoints = &checkpoints{common: c, messages: p.messages, journal: p.journal}
	p.readmissions = &readmissions{common: c}
	p.timer = &viewTimer{common: c, readmissionDue: p.readmissions.dueAt}
	p.agreement = &agreement{common: c, messages: p.messages, journal: p.journal, timekeeper: p.timekeeper, timer: p.timer}
	p.primary = &primary{
		common: c, messages: p.messages, journal: p.journal, timekeeper: p.timekeeper, timer: p.timer, agreement: p.agreement,
		batchBytes: cfg.BatchBytes, windowBytes: cfg.WindowBytes,
	}
	p.viewChange = &viewChange{
		common: c, messages: p.messages, journal: p.journal, checkpoints: p.checkpoints, timer: p.timer, agreement: p.agreement, primary: p.primary,
	}
	p.complaints = &complaints{common: c, timer: p.timer, leaveView: p.viewChange.leave}
	p.catchUp = &catchUp{common: c, out: cfg.Out, timer: p.timer, batchBytes: cfg.BatchBytes}
	p.snapshots = &snapshots{replicas: c.replicas, log: c.log, out: cfg.Out, retainBytes: cfg.RetainBytes}
	p.retransmitter = &retransmitter{
		common: c, messages: p.messages, journal: p.journal, snapshots: p.snapshots,
		checkpoints: p.checkpoints, agreement: p.agreement, viewChange: p.viewChange,
	}
	return p
}

var errUnexpected = errors.New("pbft: it sent a record as a message, or the wrong number of batches")

// Receive implements engine.Engine.
func (p *PBFT) Receive(now process.Time, id engine.NodeID, head []byte, batches [][]byte) error {
	p.now = now
	m, err := message.Decode(head)
	if err != nil {
		return err
	}
	if !batchesFit(m, len(batches)) {
		return errUnexpected
	}
	from := p.replicas.sender(id)
	if from == nil {
		return nil
	}
	switch m := m.(type) {
	case message.Status:
		p.retransmitter.onStatus(from, m)
	case message.Ask:
		from.wants = m.From
	case message.Grounds:
		if !p.journal.overwhelmed() {
			p.complaints.onGrounds(from, m)
		}
	default:
		if from.votes && !p.journal.overwhelmed() {
			return p.fromVoter(from, m, batches)
		}
	}
	return nil
}

func batchesFit(m message.Message, count int) bool {
	switch m.(type) {
	case message.PrePrepare:
		return count == 1
	case message.Decisions:
		return count%2 == 0 && count <= 2*maxDecisionsPerPacket
	}
	return count == 0
}

func (p *PBFT) fromVoter(from *peer, m message.Message, batches [][]byte) error {
	switch m := m.(type) {
	case message.PrePrepare:
		p.agreement.onPrePrepare(from, m, batches[0])
	case message.Prepare:
		p.agreement.onPrepare(from, m)
	case message.Commit:
		p.agreement.onCommit(from, m)
	case message.Checkpoint:
		p.checkpoints.onCheckpoint(from, m)
	case message.Stable:
		p.checkpoints.onStable(from, m)
	case message.Complaint:
		p.complaints.onComplaint(from, m)
	case message.ViewChange:
		p.viewChange.onViewChange(from, m)
	case message.NewView:
		p.viewChange.onNewView(from, m)
	case message.Decisions:
		return p.catchUp.onDecisions(from, batches, p.decide)
	case message.Application:
		p.readmissions.onApplication(from, m)
	case message.Equivocation:
		p.certs.onEquivocation(from, m, p.view.era())
	default:
		return errUnexpected
	}
	return nil
}

// Poll implements engine.Engine.
func (p *PBFT) Poll(now process.Time) process.Time {
	p.now = now
	beat := now >= p.statusAt
	p.complaints.poll(beat)
	p.agreement.sendCommits()
	for proof, ok := p.agreement.nextCommitted(); ok; proof, ok = p.agreement.nextCommitted() {
		p.decide(proof, nil)
	}
	p.primary.poll(p.readmissions.next())
	if beat {
		p.statusAt = now.Add(p.heartbeat)
		p.replicas.announce(p.retransmitter.status())
		p.checkpoints.poll()
		p.readmissions.apply()
		if mayRelease := p.snapshots.poll(); mayRelease {
			p.releaseLog()
		}
	}
	p.catchUp.ask()
	p.catchUp.answerAsks()
	return p.statusAt
}

// decide is the one place where a slot becomes final. The proof is good, and is
// of the next slot. The batch is needed only if the message log lacks it.
func (p *PBFT) decide(proof message.Proof, batch []byte) {
	s, e := p.messages.slots.open(proof.Slot), proof.Entry
	if s.statement.Digest != proof.Digest {
		p.timekeeper.learn(p.now, e.Step)
	}
	stored, ok := s.batch(e.Batch)
	if !ok {
		stored = storedBatch{write: p.journal.write(message.Learned{Slot: s.number, Batch: e.Batch}, batch), size: int64(len(batch))}
	}
	s.batches = nil
	p.log.extend(e, stored, p.journal.writeDecision(proof))

	if e.Readmits.ID != 0 {
		p.beginEra()
	}
	if p.messages.trim(); s.number%checkpointInterval == 0 {
		p.checkpoints.take()
	}
	p.primary.measure()
}

// beginEra enters the first view of the era that follows the log's tip. All who
// get there have decided the same slots, so it needs no view change.
func (p *PBFT) beginEra() {
	p.replicas.adopt(p.log.membership)
	p.view.enterEra(p.log)
	p.messages.forgetErasBefore(p.view.era())
	p.readmissions.beginEra()
	p.timer.restart()
	p.statusAt = p.now
}

// Snapshotted implements engine.Engine.
func (p *PBFT) Snapshotted(now process.Time, snapshot engine.SnapshotMeta) {
	p.now, p.statusAt = now, now
	if p.snapshots.add(snapshot); snapshot.Slot <= p.log.tip.Slot {
		return
	}
	p.log.decisions, p.log.tip, p.timekeeper.anchor = nil, snapshot.Position, now
	if eraAfter(snapshot.Position) != p.view.era() {
		p.log.membership = snapshot.Membership
		p.beginEra()
	}
	p.messages.trim()
	p.primary.measure()
}

// Propose implements engine.Engine.
func (p *PBFT) Propose(now process.Time, batch []byte) {
	p.now = now
	p.primary.propose(message.Entry{Batch: message.BatchDigest(batch)}, batch)
}

// LimitTime implements engine.Engine.
func (p *PBFT) LimitTime(now process.Time, horizon time.Duration) {
	p.timekeeper.setHorizon(now, p.primary.pipeline.tip.Time, horizon)
}

// Transfer implements engine.Transferrer. A primary can resign, but the order of
// succession is fixed.
func (p *PBFT) Transfer(_ process.Time, to engine.NodeID) bool {
	resigns := to == 0 && p.view.isPrimary()
	p.timer.resigning = p.timer.resigning || resigns
	return resigns
}

// Awaiting implements engine.Skeptic.
func (p *PBFT) Awaiting(since process.Time) { p.timer.awaiting = since }

// Gone implements engine.Engine. The voter is absent until its next status, so a
// primary is complained of at once.
func (p *PBFT) Gone(_ process.Time, id engine.NodeID) {
	if v := named(p.replicas.voters, id); v != nil {
		v.heard = false
	}
}

// Barrier implements engine.Engine. No one node's word on what has been decided
// is good enough.
func (p *PBFT) Barrier(_ process.Time, id uint64) {
	p.out.Barriers = append(p.out.Barriers, engine.Barrier{ID: id, Ordered: true})
}

// Decision implements engine.Engine.
func (p *PBFT) Decision(slot engine.Slot) engine.Decision { return p.log.from(slot)[0].Decision }

// Held implements engine.Engine. A primary may lie, so nothing says that a view makes
// only one value for a slot, and there is no reign. The batch is that of the slot's latest entry.
func (p *PBFT) Held(number engine.Slot) (engine.Decision, bool) {
	s := p.messages.slots.find(number)
	if s == nil {
		return engine.Decision{}, false
	}
	batch, stored := s.batch(s.entry.Batch)
	return engine.Decision{Position: engine.Position{Slot: number}, Write: batch.write}, stored
}

// RecordDecided implements engine.Engine. Each decision has a record from the start.
func (*PBFT) RecordDecided() {}

// Durable implements engine.Engine.
func (p *PBFT) Durable(now process.Time, through engine.WriteSeq) {
	p.now = now
	p.journal.synced(through)
}

// Status implements engine.Engine.
func (p *PBFT) Status() engine.Status {
	s := engine.Status{Epoch: p.view.number.Epoch(), Decided: p.log.tip.Slot, Membership: p.log.membership, Diverged: p.snapshots.diverged}
	s.Clock = p.timekeeper.clock(p.primary.pipeline.tip.Time)
	if p.view.isWorking() && !p.timer.resigning {
		s.Leader, s.Accepting = p.view.primary().id, p.primary.accepting()
	}
	return s
}
