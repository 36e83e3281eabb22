package response

import (
	"slices"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/synod/synod/internal/kv/store"
)

const (
	// headerBytes is enough for a header, and the numbers beside it.
	headerBytes = 64
	// maxBlock is the size to which blocks double.
	maxBlock = 32 << 10
)

// A writer encodes from the end of a message to its start. A nested message is thus
// whole by the time that its length has to be written, and one pass is enough.
//
//	block:  | free | the part being written | parts that are finished |
//	        0      start                    end
type writer struct {
	parts      mem.BufferSlice // the last first
	block      []byte
	start, end int
	size       int // of all that has been written
}

func newWriter(keyBytes int) writer {
	size := headerBytes + keyBytes
	return writer{block: make([]byte, size), start: size, end: size}
}

func (w *writer) endPart() {
	if w.start < w.end {
		w.parts, w.end = append(w.parts, mem.SliceBuffer(w.block[w.start:w.end])), w.start
	}
}

func (w *writer) finish() mem.BufferSlice {
	w.endPart()
	slices.Reverse(w.parts)
	return w.parts
}

// prepend returns n bytes to fill, before all that has been written.
func (w *writer) prepend(n int) []byte {
	if n > w.start {
		w.endPart()
		w.block = make([]byte, max(min(2*len(w.block), maxBlock), n))
		w.start, w.end = len(w.block), len(w.block)
	}
	w.start, w.size = w.start-n, w.size+n
	return w.block[w.start : w.start+n]
}

// tagged writes a field's tag, which for these messages is one byte, and the varint that follows.
func (w *writer) tagged(field protowire.Number, kind protowire.Type, v uint64) {
	b := w.prepend(1 + protowire.SizeVarint(v))
	b[0] = byte(protowire.EncodeTag(field, kind))
	protowire.AppendVarint(b[:1], v)
}

// enclose makes a field of all that has been written since the size was end.
func (w *writer) enclose(field protowire.Number, end int) {
	w.tagged(field, protowire.BytesType, uint64(w.size-end))
}

// uint, like the others below, leaves out a field that is zero.
func (w *writer) uint(field protowire.Number, v uint64) {
	if v != 0 {
		w.tagged(field, protowire.VarintType, v)
	}
}

func (w *writer) int(field protowire.Number, v int64) { w.uint(field, uint64(v)) }

func (w *writer) bool(field protowire.Number, v bool) { w.uint(field, protowire.EncodeBool(v)) }

func (w *writer) bytes(field protowire.Number, b []byte) {
	end := w.size
	switch {
	case len(b) == 0:
		return
	case len(b) < store.SharedBytes:
		copy(w.prepend(len(b)), b)
	default:
		w.endPart()
		w.parts, w.size = append(w.parts, mem.SliceBuffer(b)), w.size+len(b)
	}
	w.enclose(field, end)
}
