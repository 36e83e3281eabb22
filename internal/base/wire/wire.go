// Package wire holds the few primitives that every Synod format is made of:
// unsigned varints, fixed 64-bit words, and byte strings that follow their
// length. Encodings are canonical, so equal values give equal bytes.
//
// A [Reader] never panics and never allocates more than its input justifies.
//
//rules:class pure
package wire

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrMalformed reports bytes that are not a valid encoding.
var ErrMalformed = errors.New("malformed encoding")

// AppendUint appends v as a varint.
func AppendUint[T ~uint64](b []byte, v T) []byte { return binary.AppendUvarint(b, uint64(v)) }

// AppendInt appends v as a zigzag varint.
func AppendInt[T ~int64](b []byte, v T) []byte { return binary.AppendVarint(b, int64(v)) }

// AppendCount appends the length of a list.
func AppendCount(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

// AppendList appends the length of a list, then its items.
func AppendList[T any](b []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	b = AppendCount(b, len(items))
	for _, item := range items {
		b = appendItem(b, item)
	}
	return b
}

// AppendWord appends v as eight bytes, which suits hashes and random ids.
func AppendWord[T ~uint64](b []byte, v T) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(v))
}

// AppendBool appends v as one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBytes appends the length of v, then v.
func AppendBytes[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(AppendCount(b, len(v)), v...)
}

// A Reader decodes a buffer. After the first fault every method returns a zero
// value, so a decoder reads all its fields and then calls Finish once.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a Reader of b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Failed reports whether a fault has been met.
func (r *Reader) Failed() bool { return r.failed }

// Len returns the number of bytes left.
func (r *Reader) Len() int { return len(r.rest) }

// Finish returns ErrMalformed if there was a fault or if bytes are left over.
func (r *Reader) Finish() error {
	if r.failed || len(r.rest) > 0 {
		return ErrMalformed
	}
	return nil
}

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	if b := r.rest; len(b) > 0 && b[0] < 0x80 {
		r.rest = b[1:]
		return uint64(b[0])
	}
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || n > 1 && r.rest[n-1] == 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 {
	v := r.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Count reads the length of a list whose items take at least minSize bytes
// each, and fails if that many cannot follow.
func (r *Reader) Count(minSize int) int {
	n := r.Uint()
	if n > uint64(len(r.rest)/minSize) {
		r.Fail()
		return 0
	}
	return int(n)
}

// CountUpTo reads the length of a list that has at most limit items.
func (r *Reader) CountUpTo(limit int) int {
	n := r.Count(1)
	if n > limit {
		r.Fail()
		return 0
	}
	return n
}

// trustedCount is for how many items room is made before they have been read.
const trustedCount = 16

// ReadList reads a list of at most limit items, up to the first fault. An empty one is nil.
func ReadList[T any](r *Reader, limit int, readItem func() T) (items []T) {
	count := r.CountUpTo(limit)
	for items = slices.Grow(items, min(count, trustedCount)); len(items) < count && !r.failed; {
		items = append(items, readItem())
	}
	return items
}

// Take reads n bytes, without copying them.
func (r *Reader) Take(n int) []byte {
	if n > len(r.rest) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Word reads eight bytes.
func (r *Reader) Word() uint64 {
	if b := r.Take(8); !r.failed {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); !r.failed {
		return b[0]
	}
	return 0
}

// Bool reads one byte that must be 0 or 1.
func (r *Reader) Bool() bool {
	b := r.Byte()
	if b > 1 {
		r.Fail()
	}
	return b == 1
}

// Bytes reads a byte string, without copying it.
func (r *Reader) Bytes() []byte { return r.Take(r.Count(1)) }

// Text reads a byte string as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// TextUpTo reads a string of at most limit bytes.
func (r *Reader) TextUpTo(limit int) string { return string(r.Take(r.CountUpTo(limit))) }

// Sections let a format grow. They end whatever holds them, and their tags rise:
//
//	(tag length bytes)...

// A Tag says what a section holds. It is above zero, and is never given another meaning.
type Tag uint64

// AppendSection appends one section.
func AppendSection(b []byte, tag Tag, content []byte) []byte {
	return AppendBytes(AppendUint(b, tag), content)
}

// Sections reads the rest of the input, and calls read with each section. That has to
// consume its content. To pass over a tag that it does not know, it calls Skip.
func (r *Reader) Sections(read func(Tag, *Reader)) {
	for last := Tag(0); r.Len() > 0; {
		tag, content := Tag(r.Uint()), NewReader(r.Bytes())
		if tag <= last || r.Failed() {
			r.Fail()
			return
		}
		if read(tag, content); content.Finish() != nil {
			r.Fail()
		}
		last = tag
	}
}

// Skip drops the rest of the input.
func (r *Reader) Skip() { r.rest = nil }
