package store

import (
	"encoding/binary"
)

// DefaultQuota is the quota of a new store. It is etcd's.
const DefaultQuota = 2 << 30

const (
	// leaseBytes is what a lease counts for.
	leaseBytes = 64
	// The alarm clears when one part in headroom of the quota is free, and not at
	// the first free byte, or the next write would raise it again.
	headroom = 20

	// Kubernetes compacts only after it has put a revision, in decimal, under
	// compactorKey. Refusing that put would keep a full store full.
	compactorKey      = "compact_rev_key"
	maxCompactorValue = 20
	// maxExcused bounds such puts until there is room again. They come to 5 MiB at
	// most, and Kubernetes takes 227 days to make them.
	maxExcused = 1 << 16
)

// quotaAlarm names no member, as all are equally full.
var quotaAlarm = Alarm{Kind: NoSpace}

// space is the account of the quota. A version is retired once only history needs
// it, and is released by the compaction that makes it unreadable. That is sooner
// than the sweep frees it, so a write that follows the compaction finds the room.
type space struct {
	quota   int64 // 0 for none
	excused int64 // puts of compactorKey since there was last room
	full    bool  // the store has raised quotaAlarm itself, and so will clear it

	// Running sums of the sizes of versions. Only their differences mean anything.
	total, retired, released int64
}

// retire counts what c leaves to history: a live version that it replaces, and
// itself if it is a tombstone.
func (s *space) retire(c *change) {
	c.retired = s.retired
	if c.replaced != nil && !c.replaced.tombstone() {
		s.retired += int64(len(c.replaced))
	}
	if c.made.tombstone() {
		s.retired += int64(len(c.made))
	}
}

// retiredBy returns space.retired as it was at the end of revision rev.
func (v *View) retiredBy(rev int64) int64 { return v.retiredBefore(v.history.changes.endOf(rev)) }

func (v *View) retiredBefore(serial uint64) int64 {
	if changes := &v.history.changes; serial < changes.next {
		return changes.cell(serial).retired
	}
	return v.space.retired
}

func (v *View) releaseHistory() {
	v.space.released = v.retiredBy(v.history.compacted)
	v.freed()
}

// recount works out the running sums of a view that no other shares history with.
func (v *View) recount() {
	s, changes := &v.space, &v.history.changes
	s.retired = 0
	for serial := changes.first; serial < changes.next; serial++ {
		s.retire(changes.cell(serial))
	}
	s.total, s.released = s.retired, v.retiredBy(v.history.compacted)
	for live := range v.live.All {
		s.total += int64(len(live))
	}
}

// Bytes returns what counts against the quota: the present keys, the history since
// the last compaction, and the leases. Indexes are left out.
func (v *View) Bytes() int64 {
	return v.space.total - v.space.released + leaseBytes*int64(v.leases.Len())
}

// Quota returns the bound on Bytes, or 0 if there is none.
func (v *View) Quota() int64 { return v.space.quota }

func (v *View) setQuota(bytes int64) {
	v.space.quota = max(bytes, 0)
	if bytes > 0 && v.Bytes() > bytes {
		v.fill()
	}
	v.freed()
}

// costOf returns the most that p adds to Bytes.
func (v *View) costOf(p *Put) int64 {
	n := keyOffset + len(p.Key) + 3*binary.MaxVarintLen64 + len(p.Value)
	if p.IgnoreValue {
		n += len(v.get(p.Key, v.Revision()))
	}
	return int64(n)
}

// claim refuses n more bytes unless they fit. A write that not even an empty store
// could take says nothing about this one, and raises no alarm.
func (v *View) claim(n int64) Error {
	quota := v.space.quota
	if n == 0 || quota == 0 || v.Bytes()+n <= quota {
		return 0
	}
	if n <= quota {
		v.fill()
	}
	return ErrNoSpace
}

// fill raises the alarm. If a client has done so, it stays the client's to clear.
func (v *View) fill() {
	if !v.HasAlarm(quotaAlarm) {
		v.space.full = v.raise(quotaAlarm)
	}
}

// freed clears the alarm if there is room. It follows whatever can make some.
func (v *View) freed() {
	if quota := v.space.quota; quota > 0 && v.Bytes() > quota-quota/headroom {
		return
	}
	v.space.excused = 0
	if v.space.full {
		_, _ = v.setAlarm(quotaAlarm, false) // clearing is never refused
	}
}

// excuses reports whether req is the transaction of Kubernetes' compactor, and may
// run without room.
func (v *View) excuses(req Request) bool {
	txn, ok := req.(*Txn)
	if !ok || len(txn.Then) != 1 || v.space.excused >= maxExcused {
		return false
	}
	p, ok := txn.Then[0].(*Put)
	return ok && string(p.Key) == compactorKey && len(p.Value) <= maxCompactorValue && !p.IgnoreValue &&
		!mayGrow(&Txn{Else: txn.Else})
}
