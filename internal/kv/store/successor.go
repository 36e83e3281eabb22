package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
)

// A Successor is a store that is ready to found a cluster, as the state of a dated seed.
// That is one byte, which says what becomes of the revision, and then a snapshot.
//
// Clusters that are restored from one backup know nothing of each other, so they take
// their numbers from the time of their bootstrap. Lease ids go on from its nanoseconds.
// The revision, if it is by the clock, goes on from its microseconds: no cluster makes a
// million revisions a second, and that stays below 2^53 until the year 2255.
type Successor struct {
	*View
	// ByClock says that the revision is yet to be set. All before it must be compacted.
	ByClock bool
}

// The first byte of a Successor is none that a snapshot could begin with.
const (
	revisionAsSaved byte = 0x80 + iota
	revisionByClock
)

var _ machine.FoundingMachine = (*Store)(nil)

// WriteTo writes what [Store.Found] reads.
func (s Successor) WriteTo(w io.Writer) (int64, error) {
	plan := revisionAsSaved
	if s.ByClock {
		plan = revisionByClock
	}
	if _, err := w.Write([]byte{plan}); err != nil {
		return 0, err
	}
	n, err := s.View.WriteTo(w)
	return 1 + n, err
}

// RevisionAt returns the first revision of a cluster that is founded at a time, from a
// state of the given revision. It fails if that would not be new.
func RevisionAt(at time.Time, saved int64) (int64, error) {
	const earliest = 2025 // a clock that has never been set shows less
	if at.Year() < earliest || at.UnixMicro() < saved {
		return 0, fmt.Errorf("the clock says %s, which gives no revision that is sure to be new after %d; "+
			"set the clock, or restore with a --bump-revision that passes every revision that a client has seen", at.UTC().Format(time.RFC3339), saved)
	}
	return at.UnixMicro(), nil
}

// Found turns a [Successor] into a snapshot. Only the header changes, so the rest is
// copied and not loaded.
func (*Store) Found(at time.Time, saved io.Reader, first io.Writer) error {
	l := loader{in: bufio.NewReaderSize(saved, bufferSize), view: emptyView()}
	var start [2]byte
	if _, err := io.ReadFull(l.in, start[:]); err != nil {
		return err
	}
	plan, format := start[0], start[1]
	if plan != revisionAsSaved && plan != revisionByClock || format != snapshotFormat && format != sectionedFormat {
		return errors.New("the restored state is not a store of this release; restore again")
	}
	if l.each(1, l.readHeader); l.err != nil {
		return l.err
	}
	v, h := &l.view, &l.view.history
	v.lastLease = max(v.lastLease, firstLeaseID+at.UnixNano())
	if plan == revisionByClock {
		rev, err := RevisionAt(at, h.rev)
		if err != nil {
			return err
		}
		h.rev, h.compacted, h.floor, v.sweep.target = rev, rev, rev, rev
	}
	out := recordWriter{w: first, buf: []byte{format}}
	out.write(v.appendHeader(nil, l.sizes))
	if out.flush(); out.err != nil {
		return out.err
	}
	_, err := io.Copy(first, l.in)
	return err
}

// maxRevision leaves room below the bound that a snapshot's revision must keep to.
const maxRevision = math.MaxInt64 / 4

// Succeed makes the store fit to found a new cluster with. It drops the logins and what names
// the old members, and gives each lease its whole TTL, as nobody could renew it since.
//
// Clients may have seen revisions that this state has not. A bump above zero moves
// the revision on by that much and compacts everything before it, so that they are
// told to read again, and never see a revision twice.
func (s *Store) Succeed(bump int64) error {
	v := &s.state
	if bump < 0 || bump > maxRevision-v.Revision() {
		return fmt.Errorf("revision %d cannot be moved on by %d, as the highest is %d", v.Revision(), bump, int64(maxRevision))
	}
	s.frozen, s.checked, s.rulings = nil, nil, nil
	v.alarms, v.check, v.space.full = nil, CorruptionCheck{}, false
	v.agenda = agenda{}
	s.UseAuth(v.auth)
	s.renew(v.Leases())
	if bump > 0 {
		v.history.rev += bump
		s.compactAtOnce(v.Revision())
	}
	return nil
}

// Successor changes the store as [Store.Succeed] does, and returns it as the state of a seed. If the
// revision is to go by the clock, the bump is not used.
func (s *Store) Successor(bump int64, byClock bool) (Successor, error) {
	if byClock {
		bump = 1 // which compacts; the founders move it on from there
	}
	err := s.Succeed(bump)
	return Successor{View: s.View(), ByClock: byClock}, err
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
