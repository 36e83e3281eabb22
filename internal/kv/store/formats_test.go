package store

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	cluster "github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

// fixedCommands has every kind and field of the first release, and most of its refusals.
func fixedCommands() []Request {
	a, all := Span{Key: []byte("a")}, Span{Key: []byte("a"), End: []byte("z")}
	return []Request{
		&Grant{ID: 11, TTL: 60},
		&Grant{ID: 12, TTL: 70},
		&Put{Key: []byte("a"), Value: []byte("1"), Lease: 11},
		&Put{Key: []byte("a"), Value: []byte("2"), PrevKV: true, IgnoreLease: true},
		&Put{Key: []byte("b"), Value: []byte("3"), Lease: 12},
		&Put{Key: []byte("b"), Lease: 12, IgnoreValue: true},
		&Put{Key: []byte("c"), Value: []byte("4")},
		&Range{Span: all, Limit: 1, Revision: 5, MinMod: 2, MaxMod: 90, MinCreate: 1, MaxCreate: 80, SortBy: FieldModRevision, Order: Descending, KeysOnly: true},
		&Range{Span: all, CountOnly: true},
		&Txn{
			If:   []Compare{{Span: a, Field: FieldVersion, Relation: Equal, Number: 2}, {Span: a, Field: FieldValue, Relation: Greater, Value: []byte("1")}},
			Then: []Op{&Put{Key: []byte("d")}, &Range{Span: all}, &Txn{Then: []Op{&Delete{Span: Span{Key: []byte("c")}, PrevKV: true}}}},
			Else: []Op{&Put{Key: []byte("never")}},
		},
		&Txn{If: []Compare{{Span: all, Field: FieldLease, Relation: Less}}, Else: []Op{&Range{Span: a}}},
		&Delete{Span: Span{Key: []byte("d"), End: []byte("e")}, PrevKV: true},
		&Renew{IDs: []int64{11, 13}},
		&Revoke{ID: 12},
		&Compact{Revision: 3},
		&Tick{},
		&Range{Span: a, Revision: 2},
		&Range{Span: a, Revision: 99},
		&Put{Key: []byte("e"), IgnoreValue: true},
		&Revoke{ID: 12},
		&Grant{ID: 11, TTL: 60},
		&Grant{ID: 14, TTL: 1 << 62},
		&SetQuota{Bytes: 1 << 20},
		&SetAlarm{Alarm: Alarm{Kind: NoSpace, Member: 7}, Raised: true},
		&Put{Key: []byte("e")},
		&StartCheck{Time: 8, Members: []Participant{{ID: 1, Voter: true}, {ID: 2}}},
		&Report{Slot: 26, Member: 1, Digest: Digest{1}},
	}
}

// historyOf runs commands a second apart, and returns all that members have to agree on.
func historyOf(t *testing.T, s *Store, commands []Request) golden.Set {
	set := golden.Set{}
	for i, req := range commands {
		kind := strings.Replace(reflect.TypeOf(req).Elem().Name(), "StartCheck", "StartAudit", 1) // as the released samples label it
		name, at := fmt.Sprintf("%02d %s", i+1, kind), time.Duration(i)*time.Second
		s.Advance(at)
		set[name] = Encode(req)
		set[name+" result"] = bytes.Clone(s.Apply(machine.Command{Data: set[name], Slot: uint64(i + 1), Time: at}))
	}
	set["malformed result"] = bytes.Clone(s.Apply(machine.Command{Data: []byte{0xff}, Slot: uint64(len(commands))}))
	var frozen bytes.Buffer
	_, err := s.Freeze().WriteTo(&frozen)
	digest, digestErr := s.View().Digest(func() error { return nil })
	testkit.Must(t, err, digestErr)
	set["snapshot"], set["digest"] = frozen.Bytes(), digest[:]
	return set
}

func TestCommandsResultsAndSnapshotsMatchTheirSamples(t *testing.T) {
	golden.Check(t, "store", 1, historyOf(t, New(), fixedCommands()))
	raised := New()
	raised.UseVersion(cluster.V2)
	golden.Check(t, "store", 2, historyOf(t, raised, fixedCommands()))
}
