package etcdapi

import (
	"maps"

	"github.com/tidwall/btree"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod/internal/kv/store"
)

var (
	sortFields = map[pb.RangeRequest_SortTarget]store.Field{
		pb.RangeRequest_KEY:     store.FieldKey,
		pb.RangeRequest_VERSION: store.FieldVersion,
		pb.RangeRequest_CREATE:  store.FieldCreateRevision,
		pb.RangeRequest_MOD:     store.FieldModRevision,
		pb.RangeRequest_VALUE:   store.FieldValue,
	}
	sortOrders = map[pb.RangeRequest_SortOrder]store.Order{
		pb.RangeRequest_NONE:    store.Unordered,
		pb.RangeRequest_ASCEND:  store.Ascending,
		pb.RangeRequest_DESCEND: store.Descending,
	}
	relations = map[pb.Compare_CompareResult]store.Relation{
		pb.Compare_EQUAL:     store.Equal,
		pb.Compare_NOT_EQUAL: store.Less | store.Greater,
		pb.Compare_GREATER:   store.Greater,
		pb.Compare_LESS:      store.Less,
	}
)

// The functions below turn requests into the store's. Where a request has several
// faults, they report the one that etcd does.

func parseRange(r *pb.RangeRequest) (*store.Range, error) {
	if len(r.GetKey()) == 0 {
		return nil, rpctypes.ErrGRPCEmptyKey
	}
	field, knownField := sortFields[r.SortTarget]
	order, knownOrder := sortOrders[r.SortOrder]
	if !knownField || !knownOrder {
		return nil, rpctypes.ErrGRPCInvalidSortOption
	}
	return &store.Range{
		Span: store.Span{Key: r.Key, End: r.RangeEnd}, Limit: r.Limit, Revision: r.Revision,
		MinMod: r.MinModRevision, MaxMod: r.MaxModRevision, MinCreate: r.MinCreateRevision, MaxCreate: r.MaxCreateRevision,
		SortBy: field, Order: order, KeysOnly: r.KeysOnly, CountOnly: r.CountOnly,
	}, nil
}

func parsePut(r *pb.PutRequest) (*store.Put, error) {
	switch {
	case len(r.GetKey()) == 0:
		return nil, rpctypes.ErrGRPCEmptyKey
	case r.IgnoreValue && len(r.Value) > 0:
		return nil, rpctypes.ErrGRPCValueProvided
	case r.IgnoreLease && r.Lease != 0:
		return nil, rpctypes.ErrGRPCLeaseProvided
	}
	return &store.Put{
		Key: r.Key, Value: r.Value, Lease: r.Lease,
		PrevKV: r.PrevKv, IgnoreValue: r.IgnoreValue, IgnoreLease: r.IgnoreLease,
	}, nil
}

func parseDelete(r *pb.DeleteRangeRequest) (*store.Delete, error) {
	if len(r.GetKey()) == 0 {
		return nil, rpctypes.ErrGRPCEmptyKey
	}
	return &store.Delete{Span: store.Span{Key: r.Key, End: r.RangeEnd}, PrevKV: r.PrevKv}, nil
}

// parseCompare accepts unknown enum values as etcd does: an unknown target is
// equal to its operand, and an unknown relation always holds.
func parseCompare(r *pb.Compare) store.Compare {
	c := store.Compare{Span: store.Span{Key: r.Key, End: r.RangeEnd}, Field: store.FieldNone, Relation: relations[r.Result]}
	if c.Relation == 0 {
		c.Relation = store.Less | store.Equal | store.Greater
	}
	switch r.Target {
	case pb.Compare_VERSION:
		c.Field, c.Number = store.FieldVersion, r.GetVersion()
	case pb.Compare_CREATE:
		c.Field, c.Number = store.FieldCreateRevision, r.GetCreateRevision()
	case pb.Compare_MOD:
		c.Field, c.Number = store.FieldModRevision, r.GetModRevision()
	case pb.Compare_LEASE:
		c.Field, c.Number = store.FieldLease, r.GetLease()
	case pb.Compare_VALUE:
		c.Field, c.Value = store.FieldValue, r.GetValue()
	}
	return c
}

func parseTxn(r *pb.TxnRequest, allowed int) (*store.Txn, error) {
	txn, err := parseNested(r, allowed, 1)
	if err != nil {
		return nil, err
	}
	for _, ops := range [][]store.Op{txn.Then, txn.Else} {
		if len(ops) == 1 && !isTxn(ops[0]) {
			continue // the common case, and one operation cannot clash
		}
		if _, ok := writesOf(ops); !ok {
			return nil, rpctypes.ErrGRPCDuplicateKey
		}
	}
	return txn, nil
}

func isTxn(op store.Op) bool {
	_, ok := op.(*store.Txn)
	return ok
}

func parseNested(r *pb.TxnRequest, allowed, depth int) (txn *store.Txn, err error) {
	allowed -= max(len(r.GetCompare()), len(r.GetSuccess()), len(r.GetFailure()))
	if allowed < 0 || depth > store.MaxDepth {
		return nil, rpctypes.ErrGRPCTooManyOps
	}
	txn = &store.Txn{}
	for _, c := range r.GetCompare() {
		if len(c.GetKey()) == 0 {
			return nil, rpctypes.ErrGRPCEmptyKey
		}
		txn.If = append(txn.If, parseCompare(c))
	}
	if txn.Then, err = parseOps(r.GetSuccess(), allowed, depth); err != nil {
		return nil, err
	}
	txn.Else, err = parseOps(r.GetFailure(), allowed, depth)
	return txn, err
}

func parseOps(requests []*pb.RequestOp, allowed, depth int) (ops []store.Op, err error) {
	ops = make([]store.Op, len(requests))
	for i := 0; i < len(ops) && err == nil; i++ {
		switch r := requests[i].GetRequest().(type) {
		case *pb.RequestOp_RequestRange:
			ops[i], err = parseRange(r.RequestRange)
		case *pb.RequestOp_RequestPut:
			ops[i], err = parsePut(r.RequestPut)
		case *pb.RequestOp_RequestDeleteRange:
			ops[i], err = parseDelete(r.RequestDeleteRange)
		case *pb.RequestOp_RequestTxn:
			ops[i], err = parseNested(r.RequestTxn, allowed, depth+1)
		default:
			err = rpctypes.ErrGRPCKeyNotFound
		}
	}
	return ops, err
}

// A writeSet is what a list of operations may write.
type writeSet struct {
	puts    map[string]bool
	deletes btree.Map[string, string] // disjoint ranges, from start to end
}

// writesOf reports false if ops may put a key twice, or both put and delete it.
// It lets through what etcd does: a deletion "from this key on" clashes with
// nothing, nor does a nested deletion with a put in an earlier nested transaction.
func writesOf(ops []store.Op) (*writeSet, bool) {
	set := &writeSet{puts: map[string]bool{}}
	for _, op := range ops {
		if d, ok := op.(*store.Delete); ok && len(d.End) == 0 {
			set.addDelete(string(d.Key), string(d.Key)+"\x00")
		} else if ok {
			set.addDelete(string(d.Key), string(d.End))
		}
	}
	for _, op := range ops {
		if txn, ok := op.(*store.Txn); ok && !set.addNested(txn) {
			return nil, false
		}
	}
	for _, op := range ops {
		if p, ok := op.(*store.Put); ok && !set.addPut(string(p.Key)) {
			return nil, false
		}
	}
	return set, true
}

// addNested takes the union of the branches, since only one of them runs.
func (s *writeSet) addNested(txn *store.Txn) bool {
	then, thenOK := writesOf(txn.Then)
	other, otherOK := writesOf(txn.Else)
	if !thenOK || !otherOK {
		return false
	}
	maps.Copy(then.puts, other.puts)
	for key := range then.puts {
		if !s.addPut(key) {
			return false
		}
	}
	for _, branch := range []*writeSet{then, other} {
		for start, end := range branch.deletes.Scan {
			s.addDelete(start, end)
		}
	}
	return true
}

func (s *writeSet) addPut(key string) bool {
	_, end := s.deleteBefore(key)
	clash := s.puts[key] || key < end
	s.puts[key] = true
	return !clash
}

// deleteBefore returns the last range that starts at or before key. Its end is
// empty if there is none.
func (s *writeSet) deleteBefore(key string) (start, end string) {
	s.deletes.Descend(key, func(a, b string) bool { start, end = a, b; return false })
	return start, end
}

// addDelete merges a range with those that it touches.
func (s *writeSet) addDelete(start, end string) {
	if start >= end {
		return
	}
	for a, b := s.deleteBefore(end); b >= start; a, b = s.deleteBefore(end) {
		s.deletes.Delete(a)
		start, end = min(start, a), max(end, b)
	}
	s.deletes.Set(start, end)
}
