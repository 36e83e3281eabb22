package store

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
)

func refused(t *testing.T, s *Store, req Request, want Error) {
	t.Helper()
	before := snapshotOf(t, s.Peek())
	_, err := apply(s, req)
	if same(t, fmt.Sprintf("%T", req), err, want); !bytes.Equal(snapshotOf(t, s.Peek()), before) {
		t.Fatalf("%+v was refused, yet changed the store", req)
	}
}

// sample has something of every kind in it.
func sample(t failer) *Store {
	s := New()
	for _, req := range []Request{
		&Grant{ID: 7, TTL: 60}, put("a", "1"), &Put{Key: []byte("b"), Lease: 7}, put("a", "2"),
		&Delete{Span: key("a")}, &Compact{Revision: 3}, &SetAlarm{Alarm{Kind: 9, Member: 1}, true},
	} {
		must(t, s, req)
	}
	return s
}

// Journals and snapshots outlive releases, so these bytes must never change.
func TestFormatsAreStable(t *testing.T) {
	for want, req := range map[string]Request{
		"01016b01760e05":                   &Put{[]byte("k"), []byte("v"), 7, true, false, true},
		"020161016201":                     &Delete{span("a", "b"), true},
		"03016100020406080a0c030201":       &Range{key("a"), 1, 2, 3, 4, 5, 6, FieldModRevision, Descending, true, false},
		"04010161000102020001020161000000": &Txn{If: []Compare{{key("a"), FieldVersion, Equal, 1, nil}}, Then: []Op{&Delete{Span: key("a")}}},
		"0506":                             &Compact{3},
		"06020a":                           &Grant{1, 5},
		"0702":                             &Revoke{1},
		"08020204":                         &Renew{[]int64{1, 2}},
		"09":                               &Tick{},
		"0a02090000000000000001":           &SetAlarm{Alarm{NoSpace, 9}, true},
		"0b0a":                             &SetQuota{5},
		"0c0601090000000000000001":         &StartCheck{3, []Participant{{9, true}}},
		"0d04090000000000000007" + strings.Repeat("00", 31): &Report{4, 9, Digest{7}},
	} {
		same(t, fmt.Sprintf("%T", req), fmt.Sprintf("%x", Encode(req)), want)
	}
	s := New()
	same(t, "result", fmt.Sprintf("%x", s.Apply(machine.Command{Data: Encode(put("k", "v"))})), "000401")
	same(t, "snapshot", fmt.Sprintf("%x", snapshotOf(t, s.Peek())), "01"+
		"1c000000"+"04010101000000"+"000100"+"00010000"+"80808080100000"+"00000000000000"+
		"1b000000"+"0200000000000000"+"0000000000000000"+"0000"+"01000000"+"6b"+"020400"+"76"+
		"00000000")
}

func TestNestingIsBounded(t *testing.T) {
	txn := &Txn{}
	for range MaxDepth - 1 {
		txn = &Txn{Then: []Op{txn}}
	}
	must(t, New(), txn)
	refused(t, New(), &Txn{Then: []Op{txn}}, ErrMalformed)
}

func TestHugeResultIsDroppedButTheWriteStands(t *testing.T) {
	s := New()
	must(t, s, put("big", strings.Repeat("x", 4<<20)))
	txn := &Txn{}
	for range 100 {
		txn.Then = append(txn.Then, &Range{Span: key("big")})
	}
	txn.Then = append(txn.Then, put("after", ""))
	_, err := apply(s, txn)
	same(t, "error", err, ErrResultTooLarge)
	same(t, "keys", must(t, s, &Range{Span: everything, CountOnly: true}).Count, 2)
}

func TestSortedRangeOverManyKeys(t *testing.T) {
	s, m := New(), newModel()
	for i := range 5 * sortSlack {
		p := put(fmt.Sprint(i*7919%1000), fmt.Sprint(i%10))
		want, _ := m.apply(p)
		same(t, "put", must(t, s, p), want)
	}
	for by := range FieldValue + 1 {
		for order := range Descending + 1 {
			for _, limit := range []int64{1, 40, math.MaxInt32} {
				q := &Range{Span: everything, SortBy: by, Order: order, Limit: limit, MinMod: 3}
				same(t, fmt.Sprintf("%+v", q), must(t, s, q), m.read(q))
			}
		}
	}
}

func TestAlarms(t *testing.T) {
	s := sample(t)
	raise := func(kind AlarmKind, raised bool) int64 { return must(t, s, &SetAlarm{Alarm{kind, 5}, raised}).Count }
	raise(NoSpace, true)
	for _, req := range []Request{put("a", ""), &Grant{}, &Txn{Else: []Op{&Txn{Then: []Op{put("a", "")}}}}} {
		refused(t, s, req, ErrNoSpace)
	}
	must(t, s, &Txn{Then: []Op{&Delete{Span: key("a")}}})
	must(t, s, &Compact{Revision: 4})

	raise(Corrupt, true)
	for _, req := range []Request{put("a", ""), &Delete{Span: key("b")}, &Compact{5}, &Revoke{7}, &Txn{}} {
		refused(t, s, req, ErrCorrupt)
	}
	s.Advance(time.Hour)
	same(t, "leases while corrupt", s.Peek().Leases(), []int64{7})
	same(t, "clearing twice", []int64{raise(Corrupt, false), raise(Corrupt, false), raise(NoSpace, false)}, []int64{1, 0, 1})
	settle(s, 2*time.Hour)
	same(t, "leases afterwards", s.Peek().Leases(), []int64{})

	for member := range uint64(maxAlarms - 1) {
		must(t, s, &SetAlarm{Alarm{3, member}, true})
	}
	refused(t, s, &SetAlarm{Alarm{4, 0}, true}, ErrTooManyAlarms)
	same(t, "alarms after a snapshot", len(reloaded(t, s).Peek().Alarms()), maxAlarms)
}

func TestLeaseLimitsAndIDs(t *testing.T) {
	s := New()
	s.Advance(20 * 365 * 24 * time.Hour)
	refused(t, s, &Grant{TTL: maxTTL + 1}, ErrTTLTooLarge)
	first := must(t, s, &Grant{TTL: maxTTL}).Lease
	at, _ := s.NextWake()
	same(t, "a deadline past the end of time", at, time.Duration(math.MaxInt64))
	must(t, s, &Revoke{first})
	must(t, s, &Grant{ID: first + 1})
	same(t, "the next id", must(t, s, &Grant{}).Lease, first+2)
}

func TestMassExpiryIsSpreadOverBatches(t *testing.T) {
	s := New()
	for id := int64(1); id <= 3*expiryStep/2; id++ {
		must(t, s, &Grant{ID: id, TTL: 5})
		must(t, s, &Put{Key: fmt.Append(nil, id), Lease: id})
	}
	s.Advance(5*time.Second - 1)
	same(t, "keys just before the deadline", s.state.live.Len(), 3*expiryStep/2)
	same(t, "batches", settle(s, time.Minute), 3)
	same(t, "keys", s.state.live.Len(), 0)
}

func TestSweepIsSpreadOverBatchesAndSurvivesRestore(t *testing.T) {
	s := New()
	for i := range 3*int(DefaultLimits().SweepStep) + 10 {
		must(t, s, put(fmt.Sprint(i%100), "value"))
	}
	s.Advance(0)
	must(t, s, &Compact{Revision: s.state.Revision()})
	frozen := s.View()
	whole := snapshotOf(t, frozen)
	s.Advance(sweepGrace)
	same(t, "swept by one batch", s.state.history.changes.first, DefaultLimits().SweepStep)

	other := New()
	restore(t, other, snapshotOf(t, s.Peek()))
	same(t, "batches", []int{settle(s, time.Hour), settle(other, time.Hour)}, []int{3, 3})
	same(t, "changes left", s.state.history.changes.next-s.state.history.changes.first, 1)
	if !bytes.Equal(snapshotOf(t, s.Peek()), snapshotOf(t, other.Peek())) {
		t.Fatal("a store restored during a sweep has parted from the original")
	}
	if !bytes.Equal(snapshotOf(t, frozen), whole) || frozen.history.changes.at(DefaultLimits().SweepStep).serial() != DefaultLimits().SweepStep {
		t.Fatal("the sweep changed a frozen view")
	}
}

func TestFrequentCompactionsDoNotPutOffTheSweep(t *testing.T) {
	s := New()
	for i := range 1000 {
		s.Advance(time.Duration(i) * sweepGrace / 10)
		must(t, s, &Compact{Revision: must(t, s, put("k", "")).Revision})
	}
	if n := s.state.history.changes.next - s.state.history.changes.first; n > 21 {
		t.Fatalf("%d old versions are left, more than two graces' worth", n)
	}
}

func TestViewIsReusedUntilAChange(t *testing.T) {
	s := sample(t)
	first := s.View()
	same(t, "reused", s.View() == first, true)
	must(t, s, put("a", ""))
	same(t, "revisions", []int64{first.Revision(), s.View().Revision()}, []int64{5, 6})
}

func TestDamagedSnapshotChangesNothing(t *testing.T) {
	source := sample(t)
	must(t, source, put("large", strings.Repeat("x", 2*bufferSize)))
	good, s := snapshotOf(t, source.Peek()), sample(t)
	before := snapshotOf(t, s.Peek())
	bad := [][]byte{append(bytes.Clone(good), 0), append([]byte{2}, good[1:]...), good[:len(good)/2], good[:len(good)-1]}
	for n := range before {
		bad = append(bad, before[:n])
	}
	for _, snapshot := range bad {
		if s.Restore(bytes.NewReader(snapshot)) == nil || !bytes.Equal(snapshotOf(t, s.Peek()), before) {
			t.Fatalf("a damaged snapshot of %d bytes was accepted, or changed the store", len(snapshot))
		}
	}
	if restore(t, s, good); !bytes.Equal(snapshotOf(t, s.Peek()), good) {
		t.Fatal("the whole snapshot did not survive")
	}
}

// snapshotWithKey returns one with a single key, whose numbers need not be possible.
func snapshotWithKey(t failer, version, created int64) []byte {
	s := New()
	must(t, s, put("k", "v"))
	copy(s.state.get([]byte("k"), 2), newVersion(&KeyValue{Key: []byte("k"), ModRevision: 2, Version: version, CreateRevision: created}, 0))
	return snapshotOf(t, s.Peek())
}

func TestASnapshotWithAnImpossibleKeyIsRefused(t *testing.T) {
	for _, c := range []struct {
		version, created int64
		possible         bool
	}{{1, 2, true}, {0, 2, false}, {-1, 2, false}, {1, 0, false}, {1, -2, false}} {
		same(t, fmt.Sprintf("restored with %+v", c), New().Restore(bytes.NewReader(snapshotWithKey(t, c.version, c.created))) == nil, c.possible)
	}
}

// The two versions lie further apart than a skip can say.
func TestAnOldVersionOfAColdKeyIsFound(t *testing.T) {
	s := New()
	rev := must(t, s, put("cold", "old")).Revision
	for range math.MaxUint16/(64*64) + 1 {
		must(t, s, nest(put("hot", "")))
	}
	must(t, s, put("hot", ""))
	must(t, s, put("cold", "new"))
	same(t, "the old value", string(s.state.get([]byte("cold"), rev).keyValue().Value), "old")
}

func TestEveryOldVersionOfAHotKeyIsFound(t *testing.T) {
	s := New()
	want := map[int64]string{}
	for i := range 5 * blockLen {
		value := fmt.Sprint(i)
		if i%7 == 0 {
			must(t, s, put("other", ""))
		}
		if i%11 == 10 {
			want[must(t, s, &Delete{Span: Span{Key: []byte("hot")}}).Revision] = "deleted"
		}
		want[must(t, s, put("hot", value)).Revision] = value
	}
	restored := New()
	restore(t, restored, snapshotOf(t, s.Peek()))
	for rev, value := range want {
		got := "deleted"
		if v := restored.state.get([]byte("hot"), rev); v != nil {
			got = string(v.keyValue().Value)
		}
		same(t, fmt.Sprint("revision ", rev), got, value)
	}
}

func TestAnOldRevisionHasAllTheKeysThatWereDeletedSince(t *testing.T) {
	s := New()
	for i := range 5 * backlogLen {
		must(t, s, put(fmt.Sprintf("%04d", i), "v"))
	}
	want := must(t, s, &Range{Span: span("0003", "0300")})
	for i := range 5 * backlogLen {
		if i%100 != 50 {
			must(t, s, &Delete{Span: key(fmt.Sprintf("%04d", i))})
		}
	}
	got := must(t, s, &Range{Span: span("0003", "0300"), Revision: want.Revision})
	same(t, "the keys", []any{got.Count, got.KVs}, []any{297, want.KVs})
}
