package replica

import (
	"bytes"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

const (
	// maxWaitingItems bounds the bundles at the leader by number, as
	// Limits.ProposalBytes does by size.
	maxWaitingItems = 1024
	// maxGathering is the longest that a small batch waits for the one before it
	// to be decided. Over a longer round trip, batches follow at this interval.
	maxGathering = 2 * time.Millisecond
	// smallBatchShare is the part of Limits.BatchBytes below which a batch is small.
	smallBatchShare = 8
	// urgentShare is the part of a limit on bytes that urgent items get on top of it.
	urgentShare = 4
)

// batching holds, at the leader, the bundles that wait for the next batch.
// Dropping one is harmless, as its origin sends it again.
type batching struct {
	limits     Limits
	fairShares bool

	ordinary, urgent backlog
	// passedOver says that the first ordinary item was too large to join the last batch.
	passedOver bool
	// undecided has the batches that are not small. On a slow link origins send again what
	// is in one, and the copy would cost the link its time and the origin its share.
	undecided []proposed
	reader    apply.Reader

	// The last batch has this slot, or a later one if the engine used some itself.
	lastSlot engine.Slot
	lastAt   process.Time
}

// proposed is the ordinary items of a batch, whose slot is this or a later one.
type proposed struct {
	slot  engine.Slot
	items [][]byte
}

func holds(items [][]byte, item []byte) bool {
	return slices.ContainsFunc(items, func(old []byte) bool { return bytes.Equal(old, item) })
}

func (b *batching) isUndecided(item []byte) bool {
	return slices.ContainsFunc(b.undecided, func(p proposed) bool { return holds(p.items, item) })
}

func (b *batching) clear() {
	*b = batching{limits: b.limits, fairShares: b.fairShares, reader: b.reader, lastAt: b.lastAt}
}

// add keeps an item for the next batch, if there is room.
func (b *batching) add(sender engine.NodeID, item []byte, urgent bool) {
	l, share := &b.ordinary, int64(1)
	if urgent {
		l, share = &b.urgent, urgentShare
	}
	// Under overload, origins send again what is only waiting here.
	if b.hasRoomFor(sender, l, share) && !holds(l.items, item) && !b.isUndecided(item) {
		l.items, l.senders, l.bytes = append(l.items, item), append(l.senders, sender), l.bytes+int64(len(item))
	}
}

// hasRoomFor gives each sender a share of its own where peers may lie, so that a
// flood from one neither keeps the others out nor holds them up for long.
func (b *batching) hasRoomFor(sender engine.NodeID, l *backlog, share int64) bool {
	if !b.fairShares {
		return l.bytes < b.limits.ProposalBytes/share && len(l.items) < maxWaitingItems
	}
	count, size := 0, int64(0)
	for i, each := range l.senders {
		if each.Tag() == sender.Tag() {
			count, size = count+1, size+int64(len(l.items[i]))
		}
	}
	return count < byzantine.MaxBatchItems/2 && size < b.limits.WindowBytes/share
}

// A backlog is items in the order of their arrival.
type backlog struct {
	items   [][]byte
	senders []engine.NodeID // of each
	bytes   int64
}

// front returns how many items, and bytes, fit within the limits. The first always does.
func (l *backlog) front(most int, limit int64) (count int, size int64) {
	for count < min(len(l.items), most) && (count == 0 || size+int64(len(l.items[count])) <= limit) {
		size += int64(len(l.items[count]))
		count++
	}
	return count, size
}

func (l *backlog) drop(count int, size int64) {
	l.items, l.senders, l.bytes = slices.Delete(l.items, 0, count), slices.Delete(l.senders, 0, count), l.bytes-size
}

// timeToBatch reports whether the leader should propose now. A batch costs every
// member a sync whatever its size, so a small one gathers while the last is undecided.
// It then also carries the news of that decision, which saves a message to each.
func (r *Replica) timeToBatch() bool {
	b := &r.batching
	return r.status.Accepting && (r.status.Decided >= b.lastSlot ||
		b.ordinary.bytes+r.proposals.ordinary.queuedBytes >= r.cfg.Limits.BatchBytes/smallBatchShare ||
		r.Due(b.lastAt.Add(maxGathering)))
}

// toLeader passes a bundle or a session request to the leader, which may be this member.
func (r *Replica) toLeader(sender engine.NodeID, item []byte) {
	urgent := r.isUrgentItem(item)
	if !r.leads() {
		r.send(r.status.Leader, forward{item: item, urgent: urgent})
		return
	}
	r.batching.add(sender, item, urgent)
}

// isUrgentItem goes by what an item holds. So no sender has to be believed, and the
// items of the first release are judged like any other.
func (r *Replica) isUrgentItem(item []byte) bool {
	return len(item) <= maxUrgentItem && r.batching.reader.IsUrgent(item, r.cfg.Urgent)
}

func (m forward) handle(r *Replica, e envelope) error {
	if r.lookAtEngine(); r.trust.signs {
		r.takeSigned(m.item, e)
		return nil
	}
	// One malformed item would take the rest of its batch with it.
	err := r.batching.reader.Check(m.item)
	if err == nil && r.leads() {
		r.toLeader(e.from, m.item)
	}
	return err
}

// takeSigned takes an item for the next batch, or else as one that is overdue.
func (r *Replica) takeSigned(encoded []byte, e envelope) {
	origin, err := r.signer.VetRequest(encoded)
	switch {
	case err != nil:
		r.suspects.Blame(e.name, engine.Forgery, "a bad request: "+err.Error())
	case r.leads():
		r.toLeader(e.from, encoded)
	case origin.Tag() == e.from.Tag():
		r.overdue.Add(origin, encoded, r.isUrgentItem(encoded))
	}
}

// pollBatching proposes what has gathered, whenever the engine will take it.
// With nothing to propose, it keeps log time moving for a machine that waits.
func (r *Replica) pollBatching() {
	if !r.leads() {
		return
	}
	b := &r.batching
	b.undecided = slices.DeleteFunc(b.undecided, func(p proposed) bool { return p.slot <= r.status.Decided })
	for r.lookAtEngine(); r.status.Accepting; r.lookAtEngine() {
		switch {
		case len(b.ordinary.items)+len(b.urgent.items) > 0:
			if !r.timeToBatch() {
				return
			}
			b.lastSlot, b.lastAt = max(b.lastSlot, r.status.Decided)+1, r.Now
			r.engine.Propose(r.Now, b.cut(r.cfg.Limits.BatchBytes))
			r.pollHorizon()
		case r.tickIsDue():
			r.engine.Propose(r.Now, nil)
		default:
			return
		}
	}
}

// cut makes a batch of the first urgent items and the first ordinary ones, so that
// neither kind can keep the other out. Where one item is too large for that, they take turns.
func (b *batching) cut(limit int64) []byte {
	urgent, urgentSize := b.urgent.front(byzantine.MaxBatchItems/2, limit/urgentShare)
	count, size := b.ordinary.front(byzantine.MaxBatchItems-urgent, limit)
	switch tooLarge := urgentSize+size > maxBatch; {
	case tooLarge && b.passedOver:
		urgent, urgentSize = 0, 0
	case tooLarge:
		count, size = 0, 0
	}
	b.passedOver = count == 0 && len(b.ordinary.items) > 0
	items := b.ordinary.items[:count]
	if size >= limit/smallBatchShare {
		b.undecided = append(b.undecided, proposed{slot: b.lastSlot, items: slices.Clone(items)})
	}
	if urgent > 0 {
		items = slices.Concat(b.urgent.items[:urgent], items)
	}
	batch := items[0]
	if len(items) > 1 {
		batch = slices.Concat(items...)
	}
	b.urgent.drop(urgent, urgentSize)
	b.ordinary.drop(count, size)
	return batch
}
