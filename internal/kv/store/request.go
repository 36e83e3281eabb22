package store

import (
	"bytes"

	"github.com/synod/synod/internal/kv/auth"
)

// A Request is a command for the store. [Encode] turns it into bytes to propose.
type Request interface {
	appendTo(b []byte) []byte
}

// An Op is a request that may stand in a transaction: a [*Range], [*Put],
// [*Delete] or [*Txn].
type Op interface {
	Request
	isOp()
}

func (*Range) isOp()  {}
func (*Put) isOp()    {}
func (*Delete) isOp() {}
func (*Txn) isOp()    {}

// A Span is the keys from Key up to but not including End. With no End it is Key
// alone, and with an End of one zero byte it has no upper bound.
type Span struct{ Key, End []byte }

func (s Span) single() bool    { return s.For(auth.Read).Single() }
func (s Span) unbounded() bool { return s.For(auth.Read).Unbounded() }

// reaches reports whether the span holds key, which is known not to be below it.
func (s Span) reaches(key []byte) bool {
	if s.single() {
		return bytes.Equal(key, s.Key)
	}
	return s.unbounded() || bytes.Compare(key, s.End) < 0
}

func (s Span) contains(key []byte) bool { return bytes.Compare(key, s.Key) >= 0 && s.reaches(key) }

// A KeyValue is a key as it was at some revision. Its slices are shared and must
// not be changed.
type KeyValue struct {
	Key, Value                  []byte
	CreateRevision, ModRevision int64
	// Version counts the puts since the key was created. It is 0 for a deletion.
	Version int64
	Lease   int64
}

// size estimates the bytes that kv takes in a reply.
func (kv *KeyValue) size() int { return len(kv.Key) + len(kv.Value) + 64 }

// A Field names a part of a KeyValue, to sort or compare by.
type Field byte

// The fields. Their numbers are part of the command format.
const (
	FieldKey Field = iota
	FieldVersion
	FieldCreateRevision
	FieldModRevision
	FieldValue
	FieldLease
	// FieldNone is equal in all keys.
	FieldNone
)

// An Order is a direction to sort in.
type Order byte

// The orders. Their numbers are part of the command format.
const (
	// Unordered is ascending, but as in etcd the keys are cut to one more than
	// the limit before they are sorted.
	Unordered Order = iota
	Ascending
	Descending
)

// Range reads keys. Its result has KVs, Count and More.
type Range struct {
	Span
	Limit    int64 // none unless positive
	Revision int64 // the present unless positive
	// Keys outside these bounds are left out, but counted. 0 is no bound.
	MinMod, MaxMod, MinCreate, MaxCreate int64
	SortBy                               Field
	Order                                Order
	KeysOnly, CountOnly                  bool
}

// Put sets a key. With PrevKV, its result's KVs has the version it replaced.
type Put struct {
	Key, Value []byte
	Lease      int64
	PrevKV     bool
	// These keep the present value or lease of a key, which must exist.
	IgnoreValue, IgnoreLease bool
}

// Delete removes keys. Its result has their Count and, with PrevKV, their KVs.
type Delete struct {
	Span
	PrevKV bool
}

// A Relation is the set of outcomes that satisfy a comparison.
type Relation byte

// The outcomes of comparing a key's field with an operand.
const (
	Less Relation = 1 << iota
	Equal
	Greater
)

// A Compare holds if the Field of every key in the span stands in the Relation
// to the operand: Value for FieldValue, and otherwise Number.
type Compare struct {
	Span
	Field    Field
	Relation Relation
	Number   int64
	Value    []byte
}

// Txn runs Then if every compare holds, and otherwise Else, all in one revision.
// Its result has Succeeded, and Results for the operations that ran.
type Txn struct {
	If         []Compare
	Then, Else []Op
}

// Compact gives up the revisions before Revision.
type Compact struct{ Revision int64 }

// Grant makes a lease of TTL seconds. The store chooses an ID if it is 0. Its
// result has Lease and TTL.
type Grant struct{ ID, TTL int64 }

// Revoke ends a lease and deletes its keys.
type Revoke struct{ ID int64 }

// Renew restarts leases. Its Results have the Lease and TTL of each, in order;
// the TTL of a lease that does not exist is 0.
type Renew struct{ IDs []int64 }

// Tick changes nothing. It brings log time up to date in an idle cluster.
type Tick struct{}

// SetAlarm raises or clears an alarm. Its result's Count is 1, unless it was to
// clear an alarm that was not raised.
type SetAlarm struct {
	Alarm
	Raised bool
}

// SetQuota bounds [View.Bytes]. Unless Bytes is positive, there is no bound.
type SetQuota struct{ Bytes int64 }

// StartCheck ends the last check, and begins one of the state as it is now.
type StartCheck struct {
	// Time is the proposer's, in Unix milliseconds. The store only keeps it.
	Time    int64
	Members []Participant
}

// Report gives a member's digest for the check that began in Slot. It does nothing
// if that check is over, did not ask the member, or has heard from it.
type Report struct {
	Slot, Member uint64
	Digest       Digest
}
