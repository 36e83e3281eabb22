// Package response encodes those of etcd's messages that carry keys, straight from the store's results.
//
// The bytes are those that protobuf would make of etcd's generated types. But no message is built
// first, and a key or value of [store.SharedBytes] or more is not copied: the result points into
// the store. So any number of replies with one large value cost its memory once.
//
// Each function below writes a message's fields from the last to the first: see writer.go.
//
//rules:class free
package response

import (
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/synod/synod/internal/kv/store"
)

// A Header is etcd's ResponseHeader.
type Header struct {
	Cluster, Member uint64
	Revision        int64
	Term            uint64
}

// To returns the response to a Range, Put, DeleteRange or Txn.
func To(op store.Op, h Header, res *store.Result) mem.BufferSlice {
	w := newWriter(sizeOfFirst(res))
	w.result(op, h, res)
	return w.finish()
}

// Chunk returns a RangeStreamResponse. Only the last has a header.
func Chunk(h *Header, res *store.Result) mem.BufferSlice {
	w := newWriter(sizeOfFirst(res))
	if w.keys(res); h != nil {
		w.header(*h)
	}
	w.enclose(1, 0)
	return w.finish()
}

// sizeOfFirst is enough for the reply to a get of one key.
func sizeOfFirst(res *store.Result) int {
	if len(res.KVs) == 0 {
		return 0
	}
	return copiedBytes(&res.KVs[0])
}

func copiedBytes(kv *store.KeyValue) int {
	const numbers = 48
	return numbers + len(kv.Key)%store.SharedBytes + len(kv.Value)%store.SharedBytes
}

// result returns the field of a ResponseOp that such a response goes in.
func (w *writer) result(op store.Op, h Header, res *store.Result) (field protowire.Number) {
	switch op := op.(type) {
	case *store.Range:
		field = 1
		w.keys(res)
	case *store.Put:
		field = 2
		w.keyValues(2, res.KVs)
	case *store.Delete:
		field = 3
		w.keyValues(3, res.KVs)
		w.int(2, res.Count)
	case *store.Txn:
		field = 4
		w.transaction(op, res)
	}
	w.header(h)
	return field
}

// keys writes a RangeResponse, apart from its header.
func (w *writer) keys(res *store.Result) {
	w.int(4, res.Count)
	w.bool(3, res.More)
	w.keyValues(2, res.KVs)
}

// transaction gives an inner response the header that etcd does: a revision alone, and
// for a transaction not even that.
func (w *writer) transaction(txn *store.Txn, res *store.Result) {
	for i, op := range slices.Backward(txn.Branch(res.Succeeded)) {
		var h Header
		if _, nests := op.(*store.Txn); !nests {
			h.Revision = res.Results[i].Revision
		}
		end := w.size
		w.enclose(w.result(op, h, &res.Results[i]), end)
		w.enclose(3, end)
	}
	w.bool(2, res.Succeeded)
}

func (w *writer) header(h Header) {
	end := w.size
	w.uint(4, h.Term)
	w.int(3, h.Revision)
	w.uint(2, h.Member)
	w.uint(1, h.Cluster)
	w.enclose(1, end)
}

func (w *writer) keyValues(field protowire.Number, kvs []store.KeyValue) {
	for i := len(kvs) - 1; i >= 0; i-- {
		w.keyValue(field, &kvs[i])
	}
}

func (w *writer) keyValue(field protowire.Number, kv *store.KeyValue) {
	end := w.size
	w.int(6, kv.Lease)
	w.bytes(5, kv.Value)
	w.int(4, kv.Version)
	w.int(3, kv.ModRevision)
	w.int(2, kv.CreateRevision)
	w.bytes(1, kv.Key)
	w.enclose(field, end)
}

// Watch returns a WatchResponse, with the reason for which it is canceled, if it is.
func Watch(h Header, r *store.WatchResponse, reason string) mem.BufferSlice {
	size := 0
	for i := range r.Events[:min(len(r.Events), 1)] {
		size = copiedBytes(&r.Events[i].KV) + copiedBytes(&r.Events[i].Prev)
	}
	w := newWriter(size)
	for i := len(r.Events) - 1; i >= 0; i-- {
		w.event(&r.Events[i])
	}
	w.bool(7, r.Fragment)
	w.bytes(6, []byte(reason))
	w.int(5, r.CompactRevision)
	w.bool(4, r.Canceled)
	w.bool(3, r.Created)
	w.int(2, r.ID)
	w.header(h)
	return w.finish()
}

func (w *writer) event(e *store.Event) {
	end := w.size
	if e.Prev.Version != 0 {
		w.keyValue(3, &e.Prev)
	}
	w.keyValue(2, &e.KV)
	w.bool(1, e.KV.Version == 0) // its type, of which a deletion is 1
	w.enclose(11, end)
}
