package store

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/keytree"
)

const (
	chunkLen = 256
	// blockLen is the span of a version's skip. Finding an old version of a hot
	// key takes a step for each block, and then at most this many.
	blockLen = 1024
)

// A change is a version, with the one of the same key that came before it. That
// may be a tombstone, or nil.
type change struct {
	made, replaced version
	retired        int64 // space.retired, just before the change
}

type chunk [chunkLen]change

// A queue holds the changes with serials in [first, next). A copy of the struct
// is a frozen queue: push writes only where no copy looks, and dropBefore
// replaces what it would have to change.
type queue struct {
	chunks      []*chunk // chunks[0] holds first
	first, next uint64
	// hidden is how many of the newest changes a read is to take for not yet made. It
	// is zero except in a copy that reads from the middle of a transaction.
	hidden uint64
	meter  *keytree.Meter // nil outside the simulator
}

// later reports whether v is too new for a reader of revision rev.
func (q *queue) later(v version, rev int64) bool {
	return v.revision() > rev || v.serial() >= q.next-q.hidden
}

func (q *queue) cell(serial uint64) *change {
	q.meter.Visit()
	return &q.chunks[serial/chunkLen-q.first/chunkLen][serial%chunkLen]
}

func (q *queue) at(serial uint64) version { return q.cell(serial).made }

func (q *queue) push(c change) {
	if q.next/chunkLen-q.first/chunkLen == uint64(len(q.chunks)) {
		q.chunks = append(q.chunks, new(chunk))
	}
	*q.cell(q.next) = c
	q.next++
}

func (q *queue) dropBefore(serial uint64) {
	q.chunks = slices.Clone(q.chunks[serial/chunkLen-q.first/chunkLen:])
	q.first = serial
	if len(q.chunks) > 0 {
		head := *q.chunks[0]
		clear(head[:serial%chunkLen])
		q.chunks[0] = &head
	}
}

// link sets the skip of a version that nobody has seen yet.
func (c change) link() {
	if old := c.replaced; old != nil && old.serial()/blockLen == c.made.serial()/blockLen {
		binary.LittleEndian.PutUint16(c.made[skipOffset:], uint16(c.made.serial()-old.serial()+old.skip()))
	}
}

// previous returns the version that v replaced, or nil if none is kept.
func (q *queue) previous(v version) version {
	if v.serial() < q.first {
		return nil
	}
	return q.cell(v.serial()).replaced
}

// rewind follows v's key back to its newest version of revision rev or earlier,
// which may be a tombstone, or nil.
func (q *queue) rewind(v version, rev int64) version {
	for v != nil && q.later(v, rev) {
		if v.serial() >= q.first+v.skip() {
			if earlier := q.at(v.serial() - v.skip()); q.later(earlier, rev) {
				v = earlier
			}
		}
		v = q.previous(v)
	}
	return v
}

// valueAt is rewind for a reader, to whom a tombstone is nothing.
func (q *queue) valueAt(v version, rev int64) version {
	if v = q.rewind(v, rev); v == nil || v.tombstone() {
		return nil
	}
	return v
}

// endOf returns the serial of the first version made after revision rev.
func (q *queue) endOf(rev int64) uint64 {
	return q.first + uint64(sort.Search(int(q.next-q.first), func(i int) bool {
		return q.at(q.first+uint64(i)).revision() > rev
	}))
}

// A History is the list of changes up to one moment. It is immutable, and unlike
// a [View] it costs later writes nothing.
type History struct {
	changes queue
	// rev is the present revision.
	rev int64
	// compacted is the oldest revision that a new request may ask for.
	compacted int64
	// floor is the oldest revision that is still whole. It trails compacted.
	floor int64
	// auth tells a router when rights have changed. Only [View.History] sets it.
	auth *auth.State
}
