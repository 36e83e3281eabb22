package cluster

import (
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/paxos"
)

// paxosAcceptor mirrors one boot of one member, from the records that it writes.
type paxosAcceptor struct {
	*paxosWatch
	name string
	self engine.NodeID

	promise  paxosPromise
	held     map[engine.Slot]*paxosValue
	votes    map[engine.Slot]*paxosProposal
	highest  engine.Slot
	unsynced []unsyncedVote
}

type unsyncedVote struct {
	write    engine.WriteSeq
	proposal *paxosProposal
}

func (a *paxosAcceptor) last() engine.Slot { return a.highest }

// epochAt returns the ballot in which the slot's value was first proposed.
func (a *paxosAcceptor) epochAt(slot engine.Slot) uint64 {
	if v := a.held[slot]; v != nil {
		return uint64(v.Origin)
	}
	return 0
}

func (a *paxosAcceptor) read(head []byte) paxos.Record {
	r, err := paxos.ReadRecord(head)
	if err != nil {
		a.cluster.Violate(NoFalseAlarm, "%s has a malformed record", a.name)
		return paxos.Record{}
	}
	if r.Kind == paxos.StateRecord {
		a.promise = paxosPromise{r.Ballot, r.PromisedTo}
	}
	return r
}

func (a *paxosAcceptor) hold(v *paxosValue) {
	a.held[v.slot], a.highest = v, max(a.highest, v.slot)
}

func isVote(r paxos.Record) bool {
	return r.Kind == paxos.AcceptedRecord || r.Kind == paxos.RenewedRecord
}

func hasValue(r paxos.Record) bool {
	return r.Kind == paxos.AcceptedRecord || r.Kind == paxos.LearntRecord
}

func (a *paxosAcceptor) replayed(_ engine.WriteSeq, head []byte) {
	r := a.read(head)
	if hasValue(r) {
		v, isNew := a.value(r, nil)
		if a.hold(v); isNew {
			a.cluster.Violate(Integrity, "%s recovered a value for slot %d that nobody wrote", a.name, r.Slot)
		}
	}
	if v := a.held[r.Slot]; isVote(r) && v != nil {
		a.votes[r.Slot], _ = a.proposal(a.name, r.Ballot, v)
	}
}

// recovered checks that a restart has kept the promises and votes of earlier boots.
func (a *paxosAcceptor) recovered(snapshot engine.Slot) {
	c := a.cluster
	if len(a.stops) == 0 {
		a.stops = []paxosEra{{voters: c.decided.membership.Voters}}
	}
	if sent := a.promises[a.self]; a.promise.contradicts(sent) {
		c.Violate(VoteKept, "%s restarted with no record of its promise of ballot %d", a.name, sent.epoch)
	}
	kept := a.kept[a.self]
	for _, slot := range slices.Sorted(maps.Keys(kept)) {
		was, now := kept[slot], a.votes[slot]
		if slot <= snapshot || was.value.era < a.eraAfter(slot-1).stop {
			delete(kept, slot) // it is covered, or void
		} else if learnt := int(slot) <= len(a.log) && a.held[slot] == a.log[slot-1]; !learnt && (now == nil || now.ballot < was.ballot) {
			c.Violate(Durability, "%s restarted without its vote for slot %d in ballot %d, which it had on disk", a.name, slot, was.ballot)
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(a.votes)) {
		a.vote(a.self, a.votes[slot])
	}
}

func (a *paxosAcceptor) appended(write engine.WriteSeq, record engine.Record) {
	c, before := a.cluster, a.promise
	r := a.read(record.Head)
	if a.promise.epoch < before.epoch {
		c.Violate(PromiseKept, "%s lowered its promise from ballot %d to %d", a.name, before.epoch, a.promise.epoch)
	}
	old := a.held[r.Slot]
	if hasValue(r) {
		v, isNew := a.value(r, record.Batch)
		switch {
		case isNew && (r.Kind == paxos.LearntRecord || r.Ballot != v.Origin):
			c.Violate(Integrity, "%s has a value for slot %d that ballot %d never proposed", a.name, r.Slot, v.Origin)
		case v.batch != crc32.ChecksumIEEE(record.Batch) || v.Stamp != r.Value.Stamp || v.Kind != r.Value.Kind:
			c.Violate(OneValuePerBallot, "%s has a second value for slot %d from ballot %d", a.name, r.Slot, v.Origin)
		}
		a.hold(v)
	}
	if !isVote(r) {
		return
	}
	if r.Ballot != a.promise.epoch {
		c.Violate(PromiseKept, "%s accepted slot %d in ballot %d, with a promise of ballot %d", a.name, r.Slot, r.Ballot, a.promise.epoch)
	}
	p, isNew := a.proposal(a.name, r.Ballot, a.held[r.Slot])
	a.unsynced = append(a.unsynced, unsyncedVote{write, p})
	a.countPaths(r, old, isNew)
}

func (a *paxosAcceptor) countPaths(r paxos.Record, old *paxosValue, proposes bool) {
	v := a.held[r.Slot]
	for _, path := range []struct {
		name  string
		taken bool
	}{
		{PathOutOfOrder, r.Slot > r.Decided+1 && a.held[r.Slot-1] == nil},
		{PathValueReplaced, old != nil && old != v && old.era == v.era},
		{PathGapFilled, proposes && v.Kind == paxos.NoOp && v.Origin == r.Ballot},
		{PathValueAdopted, proposes && v.Origin < r.Ballot && old != v && int(r.Slot) > len(a.log)},
		{PathStopRecovered, proposes && v.Origin < r.Ballot && v.Membership != nil && v.Membership.Joint()},
	} {
		if path.taken {
			a.cluster.Count(path.name)
		}
	}
}

func (a *paxosAcceptor) durable(through engine.WriteSeq) {
	for ; len(a.unsynced) > 0 && a.unsynced[0].write <= through; a.unsynced = a.unsynced[1:] {
		a.vote(a.self, a.unsynced[0].proposal)
	}
}

func (a *paxosAcceptor) covered(snapshot engine.Slot) {
	if snapshot > 0 {
		a.hold(a.log[snapshot-1])
	}
}

func (a *paxosAcceptor) moved(old, status *engine.Status) {
	if !becameLeader(a.self, old, status) {
		return
	}
	c, term := a.cluster, paxosTerm{a.eraAfter(status.Decided).stop, paxos.Ballot(status.Epoch)}
	if _, taken := a.leaders[term]; taken {
		c.Violate(ElectionSafety, "%s leads in ballot %d, which has had a leader already", a.name, term.ballot)
	}
	a.leaders[term] = a.self
	// A promise may be for a later ballot by now, and then it binds all the more.
	if !isMajority(engine.Membership{Voters: status.Membership.Voters}, func(m engine.Member) bool {
		sent := a.promises[m.ID]
		return m.ID == a.self || sent.epoch > term.ballot || sent == paxosPromise{term.ballot, a.self}
	}) {
		c.Violate(ElectionSafety, "%s leads in ballot %d, which no quorum has promised it", a.name, term.ballot)
	}
}

// decided requires the member's value to be the chosen one of the right era.
func (a *paxosAcceptor) decided(d engine.Decision, first bool, _, _ engine.Status) time.Duration {
	c, v := a.cluster, a.held[d.Slot]
	switch chosen := a.instance(paxosInstance{a.eraAfter(d.Slot - 1).stop, d.Slot}).chosen; {
	case chosen == nil:
		c.Violate(Durability, "%s decided slot %d before a quorum had accepted it in one ballot, on disk", a.name, d.Slot)
	case chosen.value != v:
		c.Violate(Agreement, "%s decided another value for slot %d than ballot %d chose", a.name, d.Slot, chosen.ballot)
	case first:
		a.extend(v, d)
	}
	return a.stampedAt
}

// extend adds a value to the decided log.
func (w *paxosWatch) extend(v *paxosValue, d engine.Decision) {
	w.log, w.stampedAt = append(w.log, v), max(w.stampedAt, v.madeAt)
	switch {
	case v.Kind == paxos.ChainStart:
		w.opened = v.Origin
	case v.Kind == paxos.NoOp:
		w.opened = 0
	case v.Origin != w.opened:
		w.opened = 0
		w.cluster.Count(PathBrokenChain)
	}
	if want := v.Membership != nil && w.opened != 0; want != (d.Membership != nil) {
		w.cluster.Violate(MembershipInForce, "slot %d must change the membership if, and only if, it has one and is in a chain", d.Slot)
	}
	if m := d.Membership; m != nil && m.Joint() {
		w.stops, w.opened = append(w.stops, paxosEra{d.Slot, m.Voters}), 0
		w.cluster.Count(PathStop)
	}
}
