package replica

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/lineage"
	"github.com/synod/synod/internal/consensus/replica/wal"
)

// histories is a member's part in noticing a fork of the log. Package lineage has the
// comparison, and weighConflicts what follows from one that fails.
//
// From cluster version 2 on, two nodes exchange no log, vote, barrier or snapshot until
// they have compared. They compare again at each pulse and each new reign.
type histories struct {
	*core
	net            *network
	health         *health.Monitor
	quarantine     *quarantine
	requireVersion func(version.Number)

	own       *lineage.History
	peers     lineage.Peers
	askAt     process.Time // of the next comparison with every member
	boot      uint64       // tells answers to this boot from those to another
	undecided undecided
	// conflicting names the nodes that are reported, sorted.
	conflicting []string
	// withdrawn says that this member is in quarantine for a conflict.
	withdrawn bool
}

// answerLives is how many lapses an answer may take. One that a partition has held up
// for longer says nothing of the present.
const answerLives = 4

// historyCheck is the frame of a question, and of its answer.
type historyCheck struct {
	// boot and askedAt are the asker's, and come back in the answer.
	boot      uint64
	askedAt   process.Time
	claim     lineage.Claim
	withdrawn bool
	answer    bool
	// conflict is the answer's verdict on the asker's claim.
	conflict bool
}

func (m historyCheck) encode(b []byte) ([]byte, [][]byte) {
	b = m.claim.AppendTo(wire.AppendInt(wire.AppendWord(append(b, kindHistoryCheck), m.boot), m.askedAt))
	return wire.AppendBool(wire.AppendBool(wire.AppendBool(b, m.withdrawn), m.answer), m.conflict), nil
}

func readHistoryCheck(in *wire.Reader) historyCheck {
	return historyCheck{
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

func (h *histories) start(log *wal.Log, snapshot engine.SnapshotMeta, boot uint64) {
	h.own, h.boot, h.askAt = lineage.NewHistory(h.engine, snapshot), boot, h.Now
	h.peers.Lapse, h.undecided = h.cfg.lapse(), undecided{core: h.core, log: log}
}

func (h *histories) peer(id engine.NodeID) *lineage.Peer {
	return h.peers.Find(h.trust.node(id))
}

// isSharedWith reports whether such frames may pass to and from a node. At cluster
// version 1 it may be of the first release, which compares nothing.
func (h *histories) isSharedWith(id engine.NodeID) bool {
	p := h.peer(id)
	if h.identity.Version < version.V2 {
		return !h.withdrawn && !p.Conflicts
	}
	return !h.withdrawn && h.peers.Agrees(h.Now, p)
}

// mayPass is isSharedWith for a frame to be sent. If that may not go, a question does.
func (h *histories) mayPass(addr process.Address, to engine.NodeID) bool {
	shared := h.isSharedWith(to)
	if !shared {
		h.askUnlessAgreed(addr, to)
	}
	return shared
}

// canCompare makes a member wait for its sessions if its engine has no reigns.
func (h *histories) canCompare() bool {
	return h.phase == running && h.cfg.Speaks >= version.V2 && (h.trust.reigns || h.applied.isRecovered())
}

// heardFrom is told of each frame from this cluster, and compares on contact.
func (h *histories) heardFrom(e envelope) {
	if !h.trust.same(e.from, h.identity.ID) {
		h.peers.Hear(h.Now, h.peer(e.from))
		h.askUnlessAgreed(e.addr, e.from)
	}
}

func (h *histories) askUnlessAgreed(addr process.Address, id engine.NodeID) {
	if p := h.peer(id); !h.peers.Agrees(h.Now, p) && h.Now >= p.AskAt && h.canCompare() {
		p.AskAt = h.Now.Add(h.cfg.HeartbeatInterval)
		h.net.sendTo(addr, id, h.question())
	}
}

func (h *histories) question() historyCheck {
	h.follow()
	return historyCheck{boot: h.boot, askedAt: h.Now, claim: h.own.Claim(h.applied.Recent), withdrawn: h.withdrawn}
}

func (h *histories) follow() {
	if h.own.Follow() {
		h.askAt = h.Now
	}
	h.undecided.keepReplaced(h.own)
}

// followSnapshot is called once the engine has been told of one. The records that it
// has let go are still to be had.
func (h *histories) followSnapshot(snapshot engine.SnapshotMeta) {
	h.own = lineage.NewHistory(h.engine, snapshot)
	h.undecided.keepReplaced(h.own)
}

func (h *histories) poll() {
	if h.follow(); !h.canCompare() || !h.Every(h.cfg.pulse(), &h.askAt) {
		return
	}
	h.net.sendToMembers(h.question())
	h.weighConflicts()
}

// Each side judges the other's claim, and one of them is far enough on to tell.
func (h *histories) takeCheck(m historyCheck, e envelope) {
	if !h.canCompare() {
		return
	}
	own := h.question()
	conflict := h.own.Contradicts(m.claim)
	switch age := h.Now.Sub(m.askedAt); {
	case !m.answer:
		own.boot, own.askedAt, own.answer, own.conflict = m.boot, m.askedAt, true, conflict
		h.net.sendTo(e.addr, e.from, own)
		if conflict || m.withdrawn {
			h.settleCheck(e, m, conflict)
		}
	case m.boot == own.boot && age >= 0 && age < answerLives*h.peers.Lapse:
		h.settleCheck(e, m, conflict || m.conflict)
	}
}

func (h *histories) settleCheck(e envelope, m historyCheck, conflict bool) {
	p := h.peer(e.from)
	was := p.Conflicts
	if !h.peers.Agrees(h.Now, p) && !conflict && !m.withdrawn {
		h.undecided.note(h.own)
	}
	p.Name = h.senderOf(e).Name
	if p.Settle(conflict, m.withdrawn); p.Conflicts && !was && h.isReported(p) {
		h.Out.Log(slog.LevelError, "another node's history conflicts with this member's, so some voter has run on an old copy of its data; "+
			"each side may hold writes that the other lacks, so empty no data directory before it is saved",
			"node", p.Name, "its_decided", uint64(m.claim.Slot), "decided", uint64(h.status.Decided))
	}
	if was || p.Conflicts || len(h.conflicting) > 0 {
		h.weighConflicts()
	}
}

// isReported reports whether a conflict is the operator's business: that of a member
// until it is replaced, and that of another node while it is about, unless nodes may lie.
func (h *histories) isReported(p *lineage.Peer) bool {
	member, listed := h.trust.find(h.status.Membership, p.ID)
	p.Name = cmp.Or(member.Name, p.Name)
	return listed || h.trust.believesPeers && h.peers.InContact(h.Now, p)
}

// When histories conflict, the side with a quorum goes on, and nothing says that it is
// the better one. So a member on the other side keeps all that it has.
//
// No one node's word stops a member that has a quorum. It withdraws for good only before so many
// voters that no quorum is left for it, or if voters may lie, before more than may.

var errDisputed = fmt.Errorf("%w: its history conflicts with another node's, and no quorum says which goes on; "+
	"bring back the voters that are down, and empty no data directory before it is saved", ErrQuarantined)

// weighConflicts follows a change in the outcome of the comparisons, or in who is about.
func (h *histories) weighConflicts() {
	var names []string
	disputed := false
	for _, p := range h.peers.All() {
		if p.Conflicts && h.isReported(p) {
			names, disputed = append(names, p.Name), disputed || !p.Withdrawn
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); !slices.Equal(names, h.conflicting) {
		h.conflicting, h.health.Outdated = names, true
	}
	if disputed && !h.withdrawn && h.isOutvoted() {
		h.withdraw()
	}
	h.quarantine.setDispute(disputed && !h.withdrawn && h.trust.believesPeers && !h.isBacked(), h.withdrawn)
}

// anyVoters reports whether holds is true of the voters, or of those that are outgoing.
// It is given their number, and that of the others among them that count.
func (h *histories) anyVoters(counts func(*lineage.Peer) bool, holds func(voters, counted int) bool) bool {
	return slices.ContainsFunc([][]engine.Member{h.status.Membership.Voters, h.status.Membership.Outgoing}, func(voters []engine.Member) bool {
		counted := lists.Count(voters, func(v engine.Member) bool { return !h.trust.same(v.ID, h.identity.ID) && counts(h.peer(v.ID)) })
		return len(voters) > 0 && holds(len(voters), counted)
	})
}

func (h *histories) isOutvoted() bool {
	dissents := func(p *lineage.Peer) bool { return p.Conflicts && !p.Withdrawn }
	return h.anyVoters(dissents, func(voters, dissenters int) bool {
		if !h.trust.believesPeers {
			return dissenters > h.trust.liars(voters)
		}
		return voters-dissenters < h.trust.quorum(voters)
	})
}

// isBacked reports whether this member's history is its leader's, or a quorum's.
func (h *histories) isBacked() bool {
	if leader := h.status.Leader; leader != 0 && !h.leads() && h.peers.Agrees(h.Now, h.peer(leader)) {
		return true
	}
	away := func(p *lineage.Peer) bool { return !h.peers.Agrees(h.Now, p) }
	return !h.anyVoters(away, func(voters, absent int) bool { return voters-absent < h.trust.quorum(voters) })
}

// withdraw takes the member out of its cluster. An empty file keeps that for later boots.
// The first release would pass over that file and serve, so it is shut out.
func (h *histories) withdraw() {
	h.quarantine.save(datadir.ConflictName(h.identity.ID))
	h.requireVersion(version.V2)
	h.condemnConflicting()
}

func (h *histories) condemnConflicting() {
	h.withdrawn, h.askAt = true, h.Now
	h.WakeAt(h.Now)
	h.quarantine.condemn(fmt.Errorf("its history conflicts with the other voters', and it may be the only member that has some acknowledged writes; "+
		"stop it, move %s away and keep it, and start it again to resync; `synod snapshot recover --from DIR --save FILE` saves a store's data", h.cfg.Dir))
}

// keptAsEvidence is why a member halts that would otherwise resync, and then remove its old files.
const keptAsEvidence = "it is kept as it is, since its history conflicts with the other voters'; move it away, and start the member again"
