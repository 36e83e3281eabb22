package store

import (
	"bytes"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/base/trees"
)

func randomStore(t *rapid.T) *Store {
	s := New()
	for range (drawer{T: t}).upTo(60) {
		_, _ = apply(s, drawer{t, s.state.Revision()}.request()) // a refusal is as good
		s.Advance(s.state.now + time.Duration(drawer{T: t}.upTo(2))*200*time.Millisecond)
	}
	return s
}

// reloaded shows that a state keeps to all that a snapshot is checked for.
func reloaded(t failer, s *Store) *Store {
	again := New()
	restore(t, again, snapshotOf(t, s.View()))
	same(t, "bytes", s.state.Bytes(), again.state.Bytes())
	return again
}

func keysAt(t failer, s *Store, rev int64) []KeyValue {
	return must(t, s, &Range{Span: everything, Revision: rev}).KVs
}

// rebuilt gives a builder every version that a store still has, as etcd's database would.
func rebuilt(t failer, v *View) *Store {
	b, changes := NewBuilder(), &v.history.changes
	for l := range v.leases.Scan {
		same(t, "lease", b.AddLease(l.id, l.ttl), nil)
	}
	versions := trees.New(func(a, b version) bool { return a.serial() < b.serial() })
	for live := range v.live.All {
		versions.Set(live)
	}
	for serial := changes.first; serial < changes.next; serial++ {
		if c := changes.cell(serial); c.replaced != nil {
			versions.Set(c.replaced)
		}
		versions.Set(changes.at(serial))
	}
	for each := range versions.Scan {
		if kv := each.keyValue(); each.tombstone() {
			same(t, "deletion", b.Delete(kv.Key, kv.ModRevision), nil)
		} else {
			same(t, "put", b.Put(&kv), nil)
		}
	}
	s, invented, err := b.Finish(v.Compacted())
	same(t, "finish", []any{len(invented), err}, []any{0, nil})
	return s
}

func TestABuiltStoreReadsLikeItsSource(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := randomStore(t)
		v := source.View()
		s := reloaded(t, rebuilt(t, v))
		same(t, "revision and bytes", []int64{s.state.Revision(), s.state.Bytes()}, []int64{v.Revision(), v.Bytes()})
		for rev := max(v.Compacted(), 1); rev <= v.Revision(); rev++ {
			same(t, "keys", keysAt(t, s, rev), keysAt(t, source, rev))
		}
		for _, id := range v.Leases() {
			same(t, "a lease's keys", s.state.LeaseKeys(id), v.LeaseKeys(id))
		}
	})
}

func TestAKeyOutlivesItsMissingLease(t *testing.T) {
	b := NewBuilder()
	for i, kv := range []KeyValue{{Key: []byte("a"), Lease: 7}, {Key: []byte("b"), Lease: 8}, {Key: []byte("a")}} {
		kv.CreateRevision, kv.ModRevision, kv.Version = 2, int64(2+i), 1
		same(t, "put", b.Put(&kv), nil)
	}
	same(t, "a change from the past", b.Delete([]byte("a"), 3), errOutOfOrder)
	s, invented, err := b.Finish(0)
	same(t, "invented", []any{invented, err}, []any{[]int64{8}, nil})
	s = reloaded(t, s)
	settle(s, 10*365*24*time.Hour)
	same(t, "keys", len(keysAt(t, s, 0)), 2)
}

func TestASuccessorHasThePresentAndNoPast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomStore(t)
		keys, leases, rev := keysAt(t, s, 0), s.state.leases.Len(), s.state.Revision()
		must(t, s, &StartCheck{Members: []Participant{{ID: 1, Voter: true}}})
		must(t, s, &SetAlarm{Alarm: Alarm{Kind: Corrupt, Member: 1}, Raised: true})
		same(t, "succeeding", s.Succeed(1000), nil)

		s = reloaded(t, s)
		v := s.View()
		same(t, "keys", keysAt(t, s, 0), keys)
		same(t, "what is left", []any{v.Revision(), v.dead.Len(), v.history.changes.next - v.history.changes.first, v.Alarms(), v.CorruptionCheck(), len(v.Leases())},
			[]any{rev + 1000, 0, 0, []Alarm{}, CorruptionCheck{}, leases})
		for _, id := range v.Leases() {
			granted, left, _ := v.TimeToLive(id)
			same(t, "time to live", left, time.Duration(granted)*time.Second)
		}
		_, err := apply(s, &Range{Span: everything, Revision: rev + 999})
		same(t, "the past", err, ErrCompacted)
		same(t, "the next revision", must(t, s, put("k", "v")).Revision, rev+1001)
	})
	if New().Succeed(maxRevision) == nil {
		t.Error("the revision was moved past its limit")
	}
}

func TestAClockThatGivesNoNewRevisionFoundsNoCluster(t *testing.T) {
	set := time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		at     time.Time
		saved  int64
		founds bool
	}{
		"a clock that has been set":       {set, 100, true},
		"one that never was":              {set.Add(-time.Second), 100, false},
		"one behind the backup's cluster": {set, set.UnixMicro(), false},
	} {
		s := New()
		s.state.history.rev = c.saved
		successor, err := s.Successor(0, true)
		same(t, "succeeding", err, nil)
		var saved, first bytes.Buffer
		_, err = successor.WriteTo(&saved)
		same(t, "writing", err, nil)
		if same(t, name+" founds a cluster", s.Found(c.at, &saved, &first) == nil, c.founds); c.founds {
			restore(t, s, first.Bytes())
			same(t, "its revision", s.Peek().Revision(), c.at.UnixMicro())
		}
	}
}
