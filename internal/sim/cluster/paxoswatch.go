package cluster

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/paxos"
	"github.com/synod/synod/internal/consensus/replica"
)

// The properties of Paxos, beside ElectionSafety, VoteKept and Durability.
const (
	// OneValuePerBallot: a ballot proposes at most one value for a slot.
	OneValuePerBallot = "one-value-per-ballot"
	// ChosenStays: once a quorum has accepted a value, every later ballot
	// proposes that value. This is P2b in "Paxos Made Simple".
	ChosenStays = "chosen-stays"
	// PromiseKept: nothing is accepted in a ballot below the acceptor's promise.
	PromiseKept = "promise-kept"
)

// Rare paths of Paxos.
const (
	PathOutOfOrder    = "accepted-out-of-order"
	PathGapFilled     = "gap-filled"
	PathValueAdopted  = "value-adopted-from-a-promise"
	PathValueReplaced = "accepted-value-replaced"
	PathBrokenChain   = "value-outlived-its-predecessor"
	PathStop          = "stop-decided"
	PathStopRecovered = "stop-proposed-again"
)

var paxosPaths = []string{PathOutOfOrder, PathGapFilled, PathValueAdopted, PathValueReplaced, PathBrokenChain, PathStop, PathStopRecovered}

// paxosWatch is what all members together have ever done, in the terms of Paxos.
// It is built from their records and messages alone.
type paxosWatch struct {
	cluster   *Cluster
	instances map[paxosInstance]*paxosSlot
	log       []*paxosValue // the decided ones
	stops     []paxosEra
	changes   []*paxosValue // those with a membership
	opened    paxos.Ballot  // the ballot whose chain started last
	stampedAt time.Duration // when the newest decided value was made
	leaders   map[paxosTerm]engine.NodeID
	promises  map[engine.NodeID]paxosPromise // the latest that each has sent
	// kept has, for each node, its votes that are on its disk, by slot.
	kept map[engine.NodeID]map[engine.Slot]*paxosProposal
}

// A paxosInstance is one run of the single-decree protocol.
type paxosInstance struct{ era, slot engine.Slot }

type paxosTerm struct {
	era    engine.Slot
	ballot paxos.Ballot
}

type paxosEra struct {
	stop   engine.Slot
	voters []engine.Member // of the slots after it
}

type paxosPromise = vote[paxos.Ballot]

type paxosSlot struct {
	values    []*paxosValue
	proposals []*paxosProposal
	chosen    *paxosProposal // the lowest that a quorum has accepted
}

type paxosValue struct {
	paxos.Value
	paxosInstance
	batch  uint32        // a checksum
	madeAt time.Duration // by the world's bound on clocks
}

type paxosProposal struct {
	ballot    paxos.Ballot
	value     *paxosValue
	acceptors []engine.NodeID // who has had it on disk
}

func newPaxosWatch(c *Cluster) protocolWatch {
	return &paxosWatch{
		cluster: c, instances: map[paxosInstance]*paxosSlot{}, leaders: map[paxosTerm]engine.NodeID{},
		promises: map[engine.NodeID]paxosPromise{}, kept: map[engine.NodeID]map[engine.Slot]*paxosProposal{},
	}
}

func (w *paxosWatch) boot(name string, self engine.NodeID) bootWatch {
	if w.kept[self] == nil {
		w.kept[self] = map[engine.Slot]*paxosProposal{}
	}
	return &paxosAcceptor{paxosWatch: w, name: name, self: self, held: map[engine.Slot]*paxosValue{}, votes: map[engine.Slot]*paxosProposal{}}
}

// eraAfter returns the era of a node that has decided so much.
func (w *paxosWatch) eraAfter(decided engine.Slot) paxosEra {
	for _, era := range slices.Backward(w.stops) {
		if era.stop <= decided {
			return era
		}
	}
	return paxosEra{}
}

func (w *paxosWatch) instance(at paxosInstance) *paxosSlot {
	if w.instances[at] == nil {
		w.instances[at] = new(paxosSlot)
	}
	return w.instances[at]
}

// value returns the value of a record, and notes it if it is new.
func (w *paxosWatch) value(r paxos.Record, batch []byte) (_ *paxosValue, isNew bool) {
	at := paxosInstance{w.eraAfter(r.Decided).stop, r.Slot}
	s := w.instance(at)
	if i := slices.IndexFunc(s.values, func(v *paxosValue) bool { return v.Origin == r.Value.Origin }); i >= 0 {
		return s.values[i], false
	}
	v := &paxosValue{Value: r.Value, paxosInstance: at, batch: crc32.ChecksumIEEE(batch), madeAt: w.cluster.ClockBound()}
	w.cluster.decided.addRival(r.Slot, batch)
	if s.values = append(s.values, v); v.Membership != nil {
		w.changes = append(w.changes, v)
	}
	return v, true
}

// proposal returns that of a value in a ballot, and checks it if it is new.
func (w *paxosWatch) proposal(by string, ballot paxos.Ballot, v *paxosValue) (_ *paxosProposal, isNew bool) {
	s := w.instance(v.paxosInstance)
	for _, p := range s.proposals {
		if p.ballot == ballot && p.value == v {
			return p, false
		}
		// A leader also passes on chosen values, which a later ballot may have chosen.
		if p.ballot == ballot && (s.chosen == nil || s.chosen.value != v) {
			w.cluster.Violate(OneValuePerBallot, "%s accepted a second value for slot %d in ballot %d", by, v.slot, ballot)
		}
	}
	p := &paxosProposal{ballot: ballot, value: v}
	s.proposals = append(s.proposals, p)
	w.checkChosenStays(s)
	return p, true
}

// vote counts an acceptance that is on disk. A value is chosen as soon as a quorum
// has it there, whether or not anyone knows.
func (w *paxosWatch) vote(acceptor engine.NodeID, p *paxosProposal) {
	w.kept[acceptor][p.value.slot] = p
	if slices.Contains(p.acceptors, acceptor) {
		return
	}
	p.acceptors = append(p.acceptors, acceptor)
	s, voters := w.instance(p.value.paxosInstance), engine.Membership{Voters: w.eraAfter(p.value.era).voters}
	if (s.chosen == nil || p.ballot < s.chosen.ballot) && isMajority(voters, func(m engine.Member) bool { return slices.Contains(p.acceptors, m.ID) }) {
		s.chosen = p
		w.checkChosenStays(s)
	}
}

func (w *paxosWatch) checkChosenStays(s *paxosSlot) {
	for _, p := range s.proposals {
		if s.chosen != nil && p.ballot > s.chosen.ballot && p.value != s.chosen.value {
			w.cluster.Violate(ChosenStays, "ballot %d has proposed another value for slot %d than ballot %d chose", p.ballot, p.value.slot, s.chosen.ballot)
		}
	}
}

// undecidedMemberships returns those that could still come into force. One whose
// leader has been succeeded cannot.
func (w *paxosWatch) undecidedMemberships() []engine.Membership {
	decided := engine.Slot(len(w.log))
	var found []engine.Membership
	for _, v := range w.changes {
		if v.slot <= decided || v.era != w.eraAfter(decided).stop {
			continue
		}
		if v.Origin == w.opened || slices.ContainsFunc(w.startsBefore(v), func(o *paxosValue) bool { return o.Origin == v.Origin }) {
			found = append(found, *v.Membership)
		}
	}
	return found
}

// startsBefore returns the starts of chains that could be the next decided value. No
// leader makes one for a later slot than that.
func (w *paxosWatch) startsBefore(v *paxosValue) []*paxosValue {
	next := w.instance(paxosInstance{v.era, engine.Slot(len(w.log)) + 1})
	return slices.DeleteFunc(slices.Clone(next.values), func(o *paxosValue) bool { return o.Kind != paxos.ChainStart })
}

// Stranded reports whether a Paxos cluster has met the limit on voting without a snapshot: too
// few members can take the next slot, and all that can are in quarantine, so they give out no state.
func (c *Cluster) Stranded() bool {
	w, ok := c.watch.(*paxosWatch)
	if !ok {
		return false
	}
	stop := w.eraAfter(c.Decided()).stop
	canVote := func(m *Member) bool {
		return m != nil && m.Status.Decided >= stop && m.Status.Decided+c.Limits.OpenSlots > c.Decided()
	}
	able := lists.Filter(c.Present(), canVote)
	return len(able) > 0 && !slices.ContainsFunc(able, func(m *Member) bool { return m.Status.Quarantine == nil }) &&
		!isMajority(engine.Membership{Voters: c.decided.membership.Voters}, func(entry engine.Member) bool { return canVote(c.Member(entry.Name)) })
}

// sent picks out the promises. To prepare is to make one.
func (w *paxosWatch) sent(name string, frame replica.FrameInfo) {
	kind, ballot := paxos.PeekMessage(frame.EngineHead)
	made := paxosPromise{paxos.Ballot(ballot), frame.To}
	if kind == "prepare" {
		made.to = frame.From
	} else if kind != "promise" {
		return
	}
	if old := w.promises[frame.From]; made.contradicts(old) {
		w.cluster.Violate(VoteKept, "%s promised ballot %d, after promising otherwise in ballot %d", name, made.epoch, old.epoch)
	}
	w.promises[frame.From] = made
}
