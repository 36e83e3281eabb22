package store

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// maxRevision leaves room below the bound that a snapshot's revision must keep to.
const maxRevision = math.MaxInt64 / 4

// Keys returns the number of keys that exist now.
func (v *View) Keys() int { return v.live.Len() }

// LogTime returns the log time of the last batch.
func (v *View) LogTime() time.Duration { return v.now }

// Succeed makes the store fit to found a new cluster with. It drops what names the
// old members, and gives each lease its whole TTL, as nobody could renew it since.
//
// Clients may have seen revisions that this state has not. A bump above zero moves
// the revision on by that much and compacts everything before it, so that they are
// told to read again, and never see a revision twice.
func (s *Store) Succeed(bump int64) error {
	v := &s.state
	if bump < 0 || bump > maxRevision-v.Revision() {
		return fmt.Errorf("revision %d cannot be moved on by %d, as the highest is %d", v.Revision(), bump, int64(maxRevision))
	}
	s.frozen, s.checked, s.verdicts = nil, nil, nil
	v.alarms, v.check, v.space.full = nil, CorruptionCheck{}, false
	s.renew(v.Leases())
	if bump > 0 {
		v.history.rev += bump
		s.compactAtOnce(v.Revision())
	}
	return nil
}

// compactAtOnce needs no grace and no steps, as nobody is using the store.
func (s *Store) compactAtOnce(rev int64) {
	v := &s.state
	v.history.compacted, v.history.floor, v.sweep = rev, rev, sweep{target: rev, mark: v.history.changes.first}
	v.releaseHistory()
	s.sweepSome()
}

// A Builder makes a store out of another's leases and then its changes, oldest
// first. The changes keep their revisions, and need not begin at the beginning.
type Builder struct{ store *Store }

// NewBuilder returns a builder that holds nothing.
func NewBuilder() *Builder { return &Builder{New()} }

var errOutOfOrder = errors.New("a change has a revision that is out of order or out of range")

// AddLease adds a lease, with the nearest TTL that is allowed.
func (b *Builder) AddLease(id, ttl int64) error {
	if id == 0 || b.store.state.hasLease(id) {
		return fmt.Errorf("lease %x is listed twice, or has no id", id)
	}
	b.store.start(lease{id: id, ttl: min(max(ttl, minTTL), maxTTL)})
	return nil
}

// Put adds a version of a key. It keeps none of kv's memory.
func (b *Builder) Put(kv *KeyValue) error {
	if kv.Version <= 0 || !ascending(1, kv.CreateRevision, kv.ModRevision) {
		return fmt.Errorf("a key of revision %d has version %d and was created at revision %d", kv.ModRevision, kv.Version, kv.CreateRevision)
	}
	return b.add(newVersion(kv, b.store.state.history.changes.next))
}

// Delete adds the deletion of a key, whose earlier versions may have been compacted.
func (b *Builder) Delete(key []byte, rev int64) error {
	return b.add(newHead(key, rev, b.store.state.history.changes.next))
}

func (b *Builder) add(made version) error {
	w, v := writer{b.store, made.revision()}, &b.store.state
	if !ascending(v.Revision(), w.rev, maxRevision) {
		return errOutOfOrder
	}
	into, from := v.live, v.dead
	if made.tombstone() {
		into, from = from, into
	}
	replaced, found := into.Set(made)
	if !found {
		replaced, _ = from.Delete(made.key())
	}
	if replaced != nil {
		w.detach(replaced)
	}
	if id := made.keyValue().Lease; id != 0 {
		v.attached.Set(attachment{id, made})
	}
	w.record(change{made: made, replaced: replaced})
	return nil
}

// Finish returns the store, compacted at the given revision if that is positive.
// The builder must not be used again.
//
// A key whose lease is missing would never have expired. It is kept so, by a lease
// with the longest TTL, and invented lists such leases.
func (b *Builder) Finish(compacted int64) (s *Store, invented []int64, err error) {
	s, v := b.store, &b.store.state
	if compacted > maxRevision {
		return nil, nil, errOutOfOrder
	}
	for a := range v.attached.Scan {
		if !v.hasLease(a.lease) {
			s.start(lease{id: a.lease, ttl: maxTTL})
			invented = append(invented, a.lease)
		}
	}
	if compacted > 0 {
		v.history.rev = max(v.Revision(), compacted)
		s.compactAtOnce(compacted)
	}
	return s, invented, nil
}
