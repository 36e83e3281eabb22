package response

import (
	"bytes"
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/synod/synod/internal/kv/store"
	_ "github.com/synod/synod/internal/testing/seeded"
	"github.com/synod/synod/internal/testing/testkit"
)

// A drawer makes each thing twice: as the store has it, and as etcd's generated types do.
type drawer struct{ *rapid.T }

func (d drawer) upTo(n int) int { return rapid.IntRange(0, n).Draw(d.T, "") }
func (d drawer) flag() bool     { return d.upTo(1) == 1 }
func (d drawer) number() int64  { return rapid.OneOf(rapid.Just[int64](0), rapid.Int64()).Draw(d.T, "") }

func (d drawer) bytes() []byte {
	sizes := []int{0, 1, 127, 128, store.SharedBytes - 1, store.SharedBytes, 2 * maxBlock}
	return bytes.Repeat([]byte{byte(d.upTo(255))}, sizes[d.upTo(len(sizes)-1)])
}

func (d drawer) header() (Header, *pb.ResponseHeader) {
	h := Header{uint64(d.number()), uint64(d.number()), d.number(), uint64(d.number())}
	return h, &pb.ResponseHeader{ClusterId: h.Cluster, MemberId: h.Member, Revision: h.Revision, RaftTerm: h.Term}
}

func (d drawer) key() (store.KeyValue, *mvccpb.KeyValue) {
	kv := store.KeyValue{Key: d.bytes(), Value: d.bytes(), CreateRevision: d.number(), ModRevision: d.number(), Version: d.number(), Lease: d.number()}
	return kv, &mvccpb.KeyValue{Key: kv.Key, Value: kv.Value, CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision, Version: kv.Version, Lease: kv.Lease}
}

func (d drawer) keys(most int) (kvs []store.KeyValue, want []*mvccpb.KeyValue) {
	for range d.upTo(most) {
		kv, generated := d.key()
		kvs, want = append(kvs, kv), append(want, generated)
	}
	return kvs, want
}

// op gives the response the header h, which for an inner one it fills in.
func (d drawer) op(h *pb.ResponseHeader, depth int) (op store.Op, res store.Result, want proto.Message, inner *pb.ResponseOp) {
	res.Revision, inner = d.number(), new(pb.ResponseOp)
	kind := d.upTo(3 - depth/3)
	if depth > 0 && kind != 3 {
		h.Revision = res.Revision
	}
	switch kind {
	case 0:
		r := &pb.RangeResponse{Header: h, More: d.flag(), Count: d.number()}
		res.KVs, r.Kvs = d.keys(8)
		res.More, res.Count, inner.Response = r.More, r.Count, &pb.ResponseOp_ResponseRange{ResponseRange: r}
		return &store.Range{}, res, r, inner
	case 1:
		r := &pb.PutResponse{Header: h}
		if kv, generated := d.key(); d.flag() {
			res.KVs, r.PrevKv = []store.KeyValue{kv}, generated
		}
		inner.Response = &pb.ResponseOp_ResponsePut{ResponsePut: r}
		return &store.Put{}, res, r, inner
	case 2:
		r := &pb.DeleteRangeResponse{Header: h, Deleted: d.number()}
		res.KVs, r.PrevKvs = d.keys(3)
		res.Count, inner.Response = r.Deleted, &pb.ResponseOp_ResponseDeleteRange{ResponseDeleteRange: r}
		return &store.Delete{}, res, r, inner
	}
	r, txn := &pb.TxnResponse{Header: h, Succeeded: d.flag()}, &store.Txn{Else: []store.Op{&store.Put{}}}
	for range d.upTo(3) {
		op, result, _, response := d.op(new(pb.ResponseHeader), depth+1)
		txn.Then, res.Results, r.Responses = append(txn.Then, op), append(res.Results, result), append(r.Responses, response)
	}
	if res.Succeeded = r.Succeeded; !r.Succeeded {
		txn.Then, txn.Else = txn.Else, txn.Then
	}
	inner.Response = &pb.ResponseOp_ResponseTxn{ResponseTxn: r}
	return txn, res, r, inner
}

func (d drawer) same(got mem.BufferSlice, want proto.Message) {
	if !bytes.Equal(got.Materialize(), testkit.Value(proto.Marshal(want))) {
		d.Fatalf("the bytes are not those of the %T", want)
	}
}

func TestResponsesAreThoseOfTheGeneratedTypes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		h, header := d.header()
		op, res, want, _ := d.op(header, 0)
		d.same(To(op, h, &res), want)
		if r, ok := want.(*pb.RangeResponse); ok {
			d.same(Chunk(&h, &res), &pb.RangeStreamResponse{RangeResponse: r})
			d.same(Chunk(nil, &store.Result{KVs: res.KVs}), &pb.RangeStreamResponse{RangeResponse: &pb.RangeResponse{Kvs: r.Kvs}})
		}
	})
}

func TestWatchResponsesAreThoseOfTheGeneratedTypes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		h, header := d.header()
		r := store.WatchResponse{ID: d.number(), Created: d.flag(), Canceled: d.flag(), CompactRevision: d.number(), Fragment: d.flag()}
		want := &pb.WatchResponse{
			Header: header, WatchId: r.ID, Created: r.Created, Canceled: r.Canceled, CompactRevision: r.CompactRevision,
			CancelReason: "reason"[:d.upTo(6)], Fragment: r.Fragment,
		}
		for range d.upTo(4) {
			e, generated := store.Event{}, new(mvccpb.Event)
			if e.KV, generated.Kv = d.key(); e.KV.Version == 0 {
				generated.Type = mvccpb.Event_DELETE
			}
			if e.Prev, generated.PrevKv = d.key(); e.Prev.Version == 0 {
				generated.PrevKv = nil
			}
			r.Events, want.Events = append(r.Events, e), append(want.Events, generated)
		}
		d.same(Watch(h, &r, want.CancelReason), want)
	})
}

func TestAResponseAllocatesNoMoreThanItsOwnWeight(t *testing.T) {
	for _, size := range []int{8, store.SharedBytes - 1, store.SharedBytes, 1 << 20} {
		kv := store.KeyValue{Key: []byte("/registry/pods/name"), Value: make([]byte, size), ModRevision: 1 << 30, CreateRevision: 1 << 30, Version: 1}
		res := store.Result{KVs: slices.Repeat([]store.KeyValue{kv}, 1000)}
		var copied int64
		for _, part := range To(&store.Range{}, Header{}, &res) {
			if &part.ReadOnlyData()[0] != &kv.Value[0] {
				copied += int64(part.Len())
			}
		}
		const builtKey = 80
		testkit.Same(t, "within its weight", copied+builtKey*1000 <= res.Weight().Own, true)
	}
}
