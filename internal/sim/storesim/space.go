package storesim

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// What things count for against the quota. That decides refusals, so it never changes.
const (
	bytesPerVersion = 22
	bytesPerLease   = 64
)

// What a snapshot takes besides its versions: for each record, for each member of the latest
// corruption check, and for the counters. An alarm takes less than a member does.
const (
	snapshotRecordBytes  = 4
	snapshotFindingBytes = 42
	snapshotHeaderBytes  = 96
)

func sizeOf(kv store.KeyValue) int64 {
	size := bytesPerVersion + len(kv.Key)
	if kv.Version > 0 {
		var buf [binary.MaxVarintLen64]byte
		size += binary.PutVarint(buf[:], kv.Version) + binary.PutVarint(buf[:], kv.CreateRevision) + binary.PutVarint(buf[:], kv.Lease) + len(kv.Value)
	}
	return int64(size)
}

// needed adds up the versions that it takes to read a revision and all that follow.
func (m *model) needed(from int64) (versions, bytes int64) {
	for _, k := range m.keys {
		for _, kv := range slices.Backward(k.versions) {
			if kv.ModRevision > from || kv.Version > 0 {
				versions, bytes = versions+1, bytes+sizeOf(kv)
			}
			if kv.ModRevision <= from {
				break
			}
		}
	}
	return versions, bytes
}

// bytes returns what counts against the quota.
func (m *model) bytes() int64 {
	_, bytes := m.needed(m.compacted(m.revision()))
	return bytes + bytesPerLease*int64(len(m.leases))
}

// awaitSweeps waits until the members are level, and have freed all that is compacted. If
// told to, it first compacts everything, which leaves a leak little to hide behind.
func (c *client) awaitSweeps(members []*cluster.Member, compactAll bool) {
	if answered := false; compactAll {
		c.ask(members[0], &store.Compact{Revision: serverOf(members[0]).Peek().Revision()}, func(*answer) { answered = true })
		c.Poll(settleLimit, settlePeriod, func() bool { return answered })
	}
	busy := func(m *cluster.Member) bool {
		v := serverOf(m).Peek()
		return m.Status.Applied < c.Decided() || !v.Swept(v.Compacted())
	}
	if !c.Poll(settleLimit, settlePeriod, func() bool { return !slices.ContainsFunc(members, busy) }) {
		c.Violate(Space, "%v after all was healed, %s has not freed what was compacted", settleLimit, members[slices.IndexFunc(members, busy)].Name)
	}
}

// checkSpace follows awaitSweeps. It holds a member's account of its bytes to the naive store's, and
// weighs what the member really keeps by having it written out.
func (c *client) checkSpace(m *cluster.Member, truth *model) {
	v := serverOf(m).Peek()
	if got, want := v.Bytes(), truth.bytes(); got != want {
		c.Violate(Space, "%s counts %d bytes against the quota, and a naive store counts %d", m.Name, got, want)
	}
	// A watcher can still start at the compacted revision, so what that replaced is kept. That
	// may be a tombstone, which no read needs.
	compacted := truth.compacted(truth.revision())
	versions, most := truth.needed(compacted - 1)
	for _, changes := range truth.changes[max(compacted, 0):] {
		for _, e := range changes {
			if e.KV.Version == 1 {
				most += snapshotRecordBytes + sizeOf(store.KeyValue{Key: e.KV.Key})
			}
		}
	}
	most += snapshotHeaderBytes + snapshotFindingBytes*int64(len(v.CorruptionCheck().Findings)+len(v.Alarms())) + 2*snapshotRecordBytes*versions
	most += bytesPerLease * int64(len(truth.leases))   // a grant may have been on its way
	if held, _ := v.WriteTo(io.Discard); held > most { // nothing can fail
		c.Violate(Space, "%s holds %d bytes, and its keys and their history since revision %d need at most %d", m.Name, held, compacted, most)
	}
}

// A watchBatch is the events that a member has read out for one stream at one time. However
// long a backlog is, that is all of it that takes memory.
type watchBatch struct {
	bytes           int
	admitted        int64
	watch, revision int64 // of the last event
}

// A batchingHub begins a batch whenever its stream looks at the store.
type batchingHub struct {
	contendedHub
	batch *watchBatch
}

func (h batchingHub) Local(fn func(*store.Store)) {
	*h.batch = watchBatch{}
	h.contendedHub.Local(fn)
}

// add reports false if the response begins a revision when the budget is spent.
func (b *watchBatch) add(resp *store.WatchResponse, budget int) bool {
	for _, e := range resp.Events {
		if b.bytes >= budget && (resp.ID != b.watch || e.KV.ModRevision != b.revision) {
			return false
		}
		b.bytes += len(e.KV.Key) + len(e.KV.Value) + len(e.Prev.Value)
		b.watch, b.revision = resp.ID, e.KV.ModRevision
	}
	return true
}
