package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// bytes counts the keys as of the last compaction, all changes since, and the leases.
func (m *model) bytes() int64 {
	base := max(m.compacted, 0)
	kvs := m.keys(everything, base)
	for _, events := range m.events[base+1:] {
		kvs = append(kvs, events...)
	}
	n := leaseBytes * len(m.leases)
	for _, kv := range kvs {
		if kv.Version == 0 {
			n += keyOffset + len(kv.Key)
		} else {
			n += len(newVersion(&kv, 0))
		}
	}
	return int64(n)
}

// The model has no quota, and is spared what the stores refuse. So they must refuse
// alike, only for a reason, and without a trace in the keys.
func TestQuotaAgreesWithModel(t *testing.T) {
	raised, cleared := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		x, quota := newTrio(), int64(0)
		both := func(t *rapid.T, req Request) (Result, error) {
			res, err := apply(x.plain, req)
			other, otherErr := apply(x.restored, req)
			same(t, "the other store's answer", []any{other, otherErr}, []any{res, err})
			return res, err
		}
		command := func(t *rapid.T) {
			req, before, wasFull := drawer{t, x.model.rev()}.request(), x.model.bytes(), x.plain.state.Raised(NoSpace)
			got, err := both(t, req)
			if err == ErrNoSpace { //nolint:errorlint // the store wraps nothing
				// A put is reckoned at less than fifteen times the size of its command.
				if !mayGrow(req) || !wasFull && (quota == 0 || before+leaseBytes+15*int64(len(Encode(req))) <= quota) {
					t.Fatalf("%+v was refused at %d bytes of %d", req, before, quota)
				}
			} else {
				want, wantErr := x.model.apply(req)
				same(t, "answer", []any{got, err}, []any{want, wantErr})
				_, isTxn := req.(*Txn) // its tombstones may pass the quota
				if err == nil && mayGrow(req) && (wasFull || !isTxn && quota > 0 && x.model.bytes() > quota) {
					t.Fatalf("%+v was let in at %d bytes of %d", req, before, quota)
				}
			}
			switch full := x.plain.state.Raised(NoSpace); {
			case full && !wasFull:
				raised++
			case wasFull && !full:
				cleared++
				same(t, "room when the alarm cleared", x.model.bytes() <= quota-quota/headroom, true)
			case full && err == nil && x.model.bytes() < before:
				same(t, "room under the alarm", x.model.bytes() <= quota-quota/headroom, false)
			}
		}
		actions := x.actions()
		actions["command"], actions["another command"], actions["a third command"] = command, command, command
		actions["quota"] = func(t *rapid.T) {
			quota = 60 * drawer{T: t}.upTo(8)
			_, err := both(t, &SetQuota{quota})
			same(t, "setting the quota", err, nil)
		}
		actions[""] = func(t *rapid.T) {
			same(t, "bytes", x.plain.state.Bytes(), x.model.bytes())
			same(t, "digests", digestOf(t, x.restored.Peek()), digestOf(t, x.plain.Peek()))
			checkReads(t, x.restored.Peek(), x.model)
		}
		t.Repeat(actions)
	})
	// Under -short, rapid tries a tenth as many steps.
	if !testing.Short() && (raised < 10 || cleared < 10) {
		t.Fatalf("the alarm was raised %d times and cleared %d, too few to tell", raised, cleared)
	}
}

// filled returns a store that has refused a put for lack of space.
func filled(t *testing.T, quota int64, next func(i int) Request) *Store {
	s := New()
	must(t, s, &SetQuota{quota})
	for i := range int(quota) {
		if _, err := apply(s, next(i)); err != nil {
			same(t, "refusal", []any{err, s.state.Alarms()}, []any{ErrNoSpace, []Alarm{quotaAlarm}})
			return s
		}
	}
	t.Fatal("the store never filled")
	return nil
}

func numbered(i int) Request { return put(fmt.Sprintf("%04d", i), "") }

// No write can follow the deletion, so the compaction is at its very revision, which
// the sweep keeps. And with no values, the tombstones are as large as the keys were.
func TestDeletingAndCompactingMakesRoomAtOnce(t *testing.T) {
	s := filled(t, 10_000, numbered)
	rev := must(t, s, &Txn{Then: []Op{&Delete{Span: everything}}, Else: []Op{&Range{Span: everything}}}).Revision
	refused(t, s, put("k", ""), ErrNoSpace)
	must(t, s, &Compact{rev})
	same(t, "bytes and alarms", []any{s.state.Bytes(), s.state.Alarms()}, []any{0, []Alarm{}})
	must(t, s, put("k", ""))
}

func TestALittleRoomDoesNotClearTheAlarm(t *testing.T) {
	s := filled(t, 10_000, numbered)
	must(t, s, &Compact{must(t, s, &Delete{Span: span("0000", "0010")}).Revision})
	refused(t, s, put("k", ""), ErrNoSpace)
	must(t, s, &SetAlarm{quotaAlarm, false})
	must(t, s, put("k", ""))
}

func TestLeasesFillAndFreeTheStore(t *testing.T) {
	s := filled(t, 100*leaseBytes, func(i int) Request { return &Grant{ID: int64(i + 1), TTL: 10} })
	same(t, "leases", len(s.state.Leases()), 100)
	must(t, s, &Renew{[]int64{1}})
	must(t, s, &Revoke{1})
	same(t, "full", s.state.Raised(NoSpace), true)
	settle(s, time.Minute)
	same(t, "full after expiry", s.state.Raised(NoSpace), false)
}

func TestChangingTheQuota(t *testing.T) {
	s := filled(t, 1000, numbered)
	for _, step := range []struct {
		quota int64
		full  bool
	}{{1001, true}, {2000, false}, {500, true}, {-1, false}} {
		must(t, s, &SetQuota{step.quota})
		same(t, fmt.Sprint("full at ", step.quota), s.state.Raised(NoSpace), step.full)
	}
}

func TestWhatTheQuotaLeavesAlone(t *testing.T) {
	s := New()
	must(t, s, &SetQuota{1000})
	refused(t, s, put("larger than the quota", strings.Repeat("x", 1000)), ErrNoSpace)

	must(t, s, &SetAlarm{quotaAlarm, true})
	must(t, s, &Compact{1})
	same(t, "a client's alarm", s.state.Raised(NoSpace), true)
}

func TestAKeptValueCounts(t *testing.T) {
	s := New()
	must(t, s, &SetQuota{1000})
	must(t, s, put("k", strings.Repeat("x", 600)))
	_, err := apply(s, &Put{Key: []byte("k"), IgnoreValue: true})
	same(t, "error", err, ErrNoSpace)
}

func TestKubernetesCompactsAFullStore(t *testing.T) {
	mark := func(value string, otherwise Op) *Txn {
		return &Txn{Then: []Op{put(compactorKey, value)}, Else: []Op{otherwise}}
	}
	get := &Range{Span: key(compactorKey)}
	s := filled(t, 10_000, func(int) Request { return put("hot", "") })
	refused(t, s, put(compactorKey, "1"), ErrNoSpace)
	refused(t, s, mark(strings.Repeat("1", maxCompactorValue+1), get), ErrNoSpace)
	refused(t, s, mark("1", put("k", "")), ErrNoSpace)
	for range maxExcused {
		must(t, s, mark("1", get))
	}
	restore(t, s, snapshotOf(t, s.Peek()))
	refused(t, s, mark("1", get), ErrNoSpace)

	must(t, s, &Compact{s.state.Revision()})
	same(t, "full, and excused", []any{s.state.Raised(NoSpace), s.state.space.excused}, []any{false, 0})
}
