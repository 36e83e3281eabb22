package replica

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/lineage"
)

// histories is a member's part in noticing a fork of the log. Package lineage has the
// comparison, and conflict.go what follows from one that fails.
//
// From cluster version 2 on, two nodes exchange no log, vote, barrier or snapshot until
// they have compared. They compare again at each pulse and each new reign.
type histories struct {
	own    *lineage.History
	recent lineage.Recent // of the applied state
	peers  lineage.Peers
	askAt  process.Time // of the next comparison with every member
	boot   uint64       // tells answers to this boot from those to another
	// undecided is what this member held as it last let a node in, until that is decided.
	undecided []engine.Decision
	// conflicting names the nodes that are reported, sorted.
	conflicting []string
	// withdrawn says that this member is in quarantine for a conflict.
	withdrawn bool
}

// answerLives is how many lapses an answer may take. One that a partition has held up
// for longer says nothing of the present.
const answerLives = 4

// comparison is the frame of a question, and of its answer.
type comparison struct {
	// boot and askedAt are the asker's, and come back in the answer.
	boot      uint64
	askedAt   process.Time
	claim     lineage.Claim
	withdrawn bool
	answer    bool
	// conflict is the answer's verdict on the asker's claim.
	conflict bool
}

func (comparison) since() version.Number { return version.V2 }

func (m comparison) encode(b []byte) ([]byte, [][]byte) {
	b = m.claim.AppendTo(wire.AppendInt(wire.AppendWord(append(b, kindComparison), m.boot), m.askedAt))
	return wire.AppendBool(wire.AppendBool(wire.AppendBool(b, m.withdrawn), m.answer), m.conflict), nil
}

func readComparison(in *wire.Reader) comparison {
	return comparison{
		boot: in.Word(), askedAt: process.Time(in.Int()), claim: lineage.ReadClaim(in), withdrawn: in.Bool(), answer: in.Bool(), conflict: in.Bool(),
	}
}

// presumesHistory reports whether a frame makes sense only between nodes with one history.
func presumesHistory(f frame) bool {
	switch f.(type) {
	case enginePacket, forward, relay, chunkRequest, chunk, badSnapshot, changeRequest, leadershipRequest:
		return true
	}
	return false
}

func (r *Replica) startHistories(snapshot engine.SnapshotMeta) {
	r.histories = histories{
		own: lineage.NewHistory(r.engine, snapshot), boot: r.proposals.nonce, askAt: r.Now,
		peers: lineage.Peers{Lapse: health.MissedPulses * r.cfg.pulse()},
	}
}

func (r *Replica) peerHistory(id engine.NodeID) *lineage.Peer {
	return r.histories.peers.Find(r.trust.node(id))
}

// sharesHistory reports whether such frames may pass to and from a node. At cluster
// version 1 it may be of the first release, which compares nothing.
func (r *Replica) sharesHistory(id engine.NodeID) bool {
	h, p := &r.histories, r.peerHistory(id)
	if r.identity.Version < version.V2 {
		return !h.withdrawn && !p.Conflicts
	}
	return !h.withdrawn && h.peers.Agrees(r.Now, p)
}

// canCompare makes a member wait for its sessions if its engine has no reigns.
func (r *Replica) canCompare() bool {
	return r.phase == running && r.cfg.Speaks >= version.V2 && (r.trust.reigns || r.applying.applied >= r.applying.recovered)
}

// heardFrom is told of each frame from this cluster, and compares on contact.
func (r *Replica) heardFrom(e envelope) {
	if r.phase == running && !r.trust.same(e.from, r.identity.ID) {
		r.histories.peers.Hear(r.Now, r.peerHistory(e.from))
		r.askUnlessAgreed(e.addr, e.from)
	}
}

func (r *Replica) askUnlessAgreed(addr process.Address, id engine.NodeID) {
	if p := r.peerHistory(id); !r.histories.peers.Agrees(r.Now, p) && r.Now >= p.AskAt && r.canCompare() {
		p.AskAt = r.Now.Add(r.cfg.HeartbeatInterval)
		r.sendTo(addr, id, r.question())
	}
}

func (r *Replica) question() comparison {
	h := &r.histories
	r.followHistory()
	return comparison{boot: h.boot, askedAt: r.Now, claim: h.own.Claim(h.recent), withdrawn: h.withdrawn}
}

func (r *Replica) followHistory() {
	if h := &r.histories; h.own.Follow() {
		h.askAt = r.Now
	}
	r.keepReplaced()
}

// followSnapshot is called once the engine has been told of one. The records that it
// has let go are still to be had.
func (r *Replica) followSnapshot(snapshot engine.SnapshotMeta) {
	r.histories.own = lineage.NewHistory(r.engine, snapshot)
	r.keepReplaced()
}

func (r *Replica) pollHistories() {
	h := &r.histories
	if r.followHistory(); !r.canCompare() || !r.Every(r.cfg.pulse(), &h.askAt) {
		return
	}
	r.sendToMembers(r.question())
	r.weighConflicts()
}

// Each side judges the other's claim, and one of them is far enough on to tell.
func (m comparison) handle(r *Replica, e envelope) error {
	if !r.canCompare() {
		return nil
	}
	h, own := &r.histories, r.question()
	conflict := h.own.Contradicts(m.claim)
	switch age := r.Now.Sub(m.askedAt); {
	case !m.answer:
		own.boot, own.askedAt, own.answer, own.conflict = m.boot, m.askedAt, true, conflict
		r.sendTo(e.addr, e.from, own)
		if conflict || m.withdrawn {
			r.settleComparison(e, m, conflict)
		}
	case m.boot == own.boot && age >= 0 && age < answerLives*h.peers.Lapse:
		r.settleComparison(e, m, conflict || m.conflict)
	}
	return nil
}

func (r *Replica) settleComparison(e envelope, m comparison, conflict bool) {
	h, p := &r.histories, r.peerHistory(e.from)
	was := p.Conflicts
	if !h.peers.Agrees(r.Now, p) && !conflict && !m.withdrawn {
		r.noteUndecided()
	}
	p.Name = r.senderOf(e).Name
	if p.Settle(conflict, m.withdrawn); p.Conflicts && !was && r.isReported(p) {
		r.Out.Log(slog.LevelError, "another node's history conflicts with this member's, so some voter has run on an old copy of its data; "+
			"each side may hold writes that the other lacks, so empty no data directory before it is saved",
			"node", p.Name, "its_decided", uint64(m.claim.Slot), "decided", uint64(r.status.Decided))
	}
	if was || p.Conflicts || len(h.conflicting) > 0 {
		r.weighConflicts()
	}
}

// memberOf returns the member that a node is, if it is one.
func (r *Replica) memberOf(p *lineage.Peer) (engine.Member, bool) {
	members := slices.Collect(r.status.Membership.All())
	if i := slices.IndexFunc(members, func(m engine.Member) bool { return m.ID != 0 && r.trust.node(m.ID) == p.ID }); i >= 0 {
		return members[i], true
	}
	return engine.Member{}, false
}

// isReported reports whether a conflict is the operator's business: that of a member
// until it is replaced, and that of another node while it is about, unless nodes may lie.
func (r *Replica) isReported(p *lineage.Peer) bool {
	member, listed := r.memberOf(p)
	p.Name = cmp.Or(member.Name, p.Name)
	return listed || r.trust.believesPeers && r.histories.peers.InContact(r.Now, p)
}
