package pbft

import (
	"errors"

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
type PBFT struct {
	cfg engine.Config
	out *engine.Output
	now process.Time // of the present call

	// What survives a restart.
	view      message.View
	grounds   message.Certificate // on which the view before ended, if any
	newView   *message.NewView    // that began this view, unless it is an era's first
	stable    message.Certificate // its slot is the low watermark
	window    window
	log       log
	snapshots snapshots

	membership engine.Membership
	voters     []*peer // in the order of membership.Voters, this node included
	observers  []*peer
	self       message.Voter
	// seated says that this incarnation is a voter. Only then is self valid.
	seated bool
	// active says that the view has begun, and firstFree is the first slot that
	// earlier views left to it.
	active    bool
	firstFree engine.Slot

	pipeline   pipeline
	timekeeper timekeeper
	discontent discontent
	catchUp    catchUp
	disk       disk

	statusAt  process.Time
	admitAt   process.Time    // no readmission follows hard on another
	recovered []message.Entry // during replay, those of the log's slots
}

// New returns a node that is ready for Replay and Start.
func New(cfg engine.Config) engine.Engine { return &PBFT{cfg: cfg, out: cfg.Out} }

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
	from := p.peer(id)
	if from == nil {
		return nil
	}
	switch m := m.(type) {
	case message.Status:
		p.onStatus(from, m)
	case message.Ask:
		from.wants = m.From
	default:
		if from.votes && !p.disk.overwhelmed(p.cfg) {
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
		p.onPrePrepare(from, m, batches[0])
	case message.Prepare:
		p.onPrepare(from, m)
	case message.Commit:
		p.onCommit(from, m)
	case message.Checkpoint:
		p.onCheckpoint(from, m)
	case message.Stable:
		p.onStable(from, m)
	case message.Complaint:
		p.onComplaint(from, m)
	case message.Grounds:
		p.onGrounds(from, m)
	case message.ViewChange:
		p.onViewChange(from, m)
	case message.NewView:
		p.onNewView(from, m)
	case message.Decisions:
		return p.onDecisions(from, batches)
	case message.Application:
		p.onApplication(from, m)
	case message.Equivocation:
		p.onEquivocation(from, m)
	default:
		return errUnexpected
	}
	return nil
}

// Barrier implements engine.Engine. No one node's word on what has been decided
// is good enough.
func (p *PBFT) Barrier(_ process.Time, id uint64) {
	p.out.Barriers = append(p.out.Barriers, engine.Barrier{ID: id, Ordered: true})
}

// Pending implements engine.Engine. A primary may lie, so nothing says that a view makes
// only one value for a slot.
func (*PBFT) Pending(engine.Slot) (engine.Decision, bool) { return engine.Decision{}, false }

// RecordDecided implements engine.Engine. Each decision has a record from the start.
func (*PBFT) RecordDecided() {}

// Durable implements engine.Engine.
func (p *PBFT) Durable(now process.Time, through engine.WriteSeq) {
	p.now = now
	p.disk.synced(through)
}

// Poll implements engine.Engine.
func (p *PBFT) Poll(now process.Time) process.Time {
	p.now = now
	beat := now >= p.statusAt
	p.pollComplaints(beat)
	if p.seated && p.active {
		p.sendCommits()
	}
	p.decideCommitted()
	p.pollPrimary()
	if beat {
		p.statusAt = now.Add(p.cfg.HeartbeatInterval)
		p.announce(p.status())
		p.pollCheckpoints()
		p.pollApplication()
		p.pollSnapshots()
	}
	p.pollCatchUp()
	p.answerAsks()
	return p.statusAt
}

// Status implements engine.Engine.
func (p *PBFT) Status() engine.Status {
	s := engine.Status{
		Epoch: p.view.Epoch(), Decided: p.log.tip.Slot, Membership: p.membership, Diverged: p.snapshots.diverged,
	}
	s.Clock = p.timekeeper.clock(p.pipeline.tip.Time)
	if p.viewIsWorking() && !p.discontent.resigning {
		s.Leader, s.Accepting = p.primary().id, p.accepting()
	}
	return s
}

func (p *PBFT) era() message.Era { return p.view.Era() }

func (p *PBFT) primary() *peer { return p.voters[p.view.Primary(len(p.voters))] }

func (p *PBFT) isPrimary() bool { return p.seated && p.primary().place == p.self }

// broadcast sends a vote to the other voters, once all that this node has
// written is durable.
func (p *PBFT) broadcast(m message.Message, batches ...engine.WriteSeq) {
	head := message.Encode(m)
	for _, v := range p.voters {
		if !p.isSelf(v) {
			p.out.Send(v.id, head, batches...)
		}
	}
}

// announce tells them something that binds this node to nothing.
func (p *PBFT) announce(m message.Message) {
	for _, v := range p.voters {
		if !p.isSelf(v) {
			p.tell(v, m)
		}
	}
}

// tell sends a small message that waits for neither the disk nor a slow link.
func (p *PBFT) tell(to *peer, m message.Message) {
	p.out.SendEager(to.id, message.Encode(m))
	p.out.Hurry()
}
