package replica

import (
	"bytes"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

const (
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
	*core
	net      *network
	horizon  *horizon
	ownBytes *int64 // of this member's proposals that are in no bundle yet

	backlogs
	lastAt process.Time // of the last batch
	reader apply.Reader
}

// backlogs is what a change of leader drops.
type backlogs struct {
	ordinary, urgent backlog
	// passedOver says that the first ordinary item was too large to join the last batch.
	passedOver bool
	// undecided has the batches that are not small. On a slow link origins send again what
	// is in one, and the copy would cost the link its time and the origin its share.
	undecided []proposed
	// The last batch has this slot, or a later one if the engine used some itself.
	lastSlot engine.Slot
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

// add keeps an item for the next batch, if there is room.
func (b *batching) add(sender engine.NodeID, item []byte, urgent bool) {
	l, share := b.backlogOf(urgent)
	// Under overload, origins send again what is only waiting here.
	if b.hasRoomFor(sender, l, share) && !holds(l.items, item) && !b.isUndecided(item) {
		l.items, l.senders, l.bytes = append(l.items, item), append(l.senders, sender), l.bytes+int64(len(item))
	}
}

func (b *batching) backlogOf(urgent bool) (l *backlog, share int64) {
	if urgent {
		return &b.urgent, urgentShare
	}
	return &b.ordinary, 1
}

// wouldDrop reports whether this member leads, and has no room for an item of the sender's.
func (b *batching) wouldDrop(sender engine.NodeID, urgent bool) bool {
	l, share := b.backlogOf(urgent)
	return b.leads() && !b.hasRoomFor(sender, l, share)
}

// hasRoomFor gives each sender a share of its own where peers may lie, so that a
// flood from one neither keeps the others out nor holds them up for long.
func (b *batching) hasRoomFor(sender engine.NodeID, l *backlog, share int64) bool {
	if !b.trust.fairShares {
		return l.bytes < b.cfg.Limits.ProposalBytes/share && len(l.items) < b.cfg.Limits.WaitingItems
	}
	count, size := 0, int64(0)
	for i, each := range l.senders {
		if each.SameName(sender) {
			count, size = count+1, size+int64(len(l.items[i]))
		}
	}
	return count < b.cfg.Limits.BatchItems/2 && size < b.cfg.Limits.WindowBytes/share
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
func (b *batching) timeToBatch() bool {
	return b.status.Accepting && (b.status.Decided >= b.lastSlot ||
		b.ordinary.bytes+*b.ownBytes >= b.cfg.Limits.BatchBytes/smallBatchShare ||
		b.Due(b.lastAt.Add(maxGathering)))
}

// toLeader passes a bundle or a session request to the leader, which may be this member.
func (b *batching) toLeader(sender engine.NodeID, item []byte) {
	urgent := b.isUrgentItem(item)
	if !b.leads() {
		b.net.send(b.status.Leader, forward{item: item, urgent: urgent})
		return
	}
	b.add(sender, item, urgent)
}

// isUrgentItem goes by what an item holds. So no sender has to be believed, and the
// items of the first release are judged like any other.
func (b *batching) isUrgentItem(item []byte) bool {
	return len(item) <= maxUrgentItem && b.reader.IsUrgent(item, b.cfg.Urgent)
}

// receive takes an unsigned item that a peer has forwarded.
func (b *batching) receive(from engine.NodeID, item []byte) error {
	// One malformed item would take the rest of its batch with it.
	err := b.reader.Check(item)
	if err == nil && b.leads() {
		b.toLeader(from, item)
	}
	return err
}

// poll proposes what has gathered, whenever the engine will take it.
// With nothing to propose, it keeps log time moving for a machine that waits.
func (b *batching) poll() {
	if !b.leads() {
		return
	}
	b.undecided = slices.DeleteFunc(b.undecided, func(p proposed) bool { return p.slot <= b.status.Decided })
	for b.lookAtEngine(); b.status.Accepting; b.lookAtEngine() {
		switch {
		case len(b.ordinary.items)+len(b.urgent.items) > 0:
			if !b.timeToBatch() {
				return
			}
			b.lastSlot, b.lastAt = max(b.lastSlot, b.status.Decided)+1, b.Now
			b.engine.Propose(b.Now, b.cut(b.cfg.Limits.BatchBytes))
			b.horizon.poll(b.lastSlot)
		case b.horizon.tickIsDue():
			b.engine.Propose(b.Now, nil)
		default:
			return
		}
	}
}

// cut makes a batch of the first urgent items and the first ordinary ones, so that
// neither kind can keep the other out. Where one item is too large for that, they take turns.
func (b *batching) cut(limit int64) []byte {
	urgent, urgentSize := b.urgent.front(b.cfg.Limits.BatchItems/2, limit/urgentShare)
	count, size := b.ordinary.front(b.cfg.Limits.BatchItems-urgent, limit)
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
