package simdisk

import (
	"math/rand/v2"
	"slices"

	"github.com/synod/synod/internal/base/process"
)

const sectorSize = process.SectorSize

// An inode is a file's contents. Its two copies have the same length, and differ
// only in dirty and abandoned sectors.
type inode struct {
	cached      []byte
	durable     []byte
	durableSize int64 // durable bytes beyond this count only if the growth survives

	isDirty   []bool // by sector
	dirty     []int  // sectors that the next sync will write
	abandoned []int  // sectors that a failed sync marked clean

	durableName string
	unlinked    bool
}

func (f *inode) size() int64 { return int64(len(f.cached)) }

func sectorOf(b []byte, sector int) []byte {
	return b[sector*sectorSize : min((sector+1)*sectorSize, len(b))]
}

// resize cuts both copies, or pads them with zeros.
func (f *inode) resize(size int64) {
	f.cached = resized(f.cached, int(size))
	f.durable = resized(f.durable, int(size))
	f.isDirty = resized(f.isDirty, int((size+sectorSize-1)/sectorSize))
}

func resized[T any](s []T, n int) []T {
	if n <= len(s) {
		return s[:n]
	}
	return append(s, make([]T, n-len(s))...)
}

func (f *inode) write(p []byte, offset int64, random *rand.Rand) {
	if len(p) == 0 {
		return
	}
	end := offset + int64(len(p))
	if end > f.size() {
		f.resize(end)
	}
	for sector := int(offset / sectorSize); sector <= int((end-1)/sectorSize); sector++ {
		if !f.isDirty[sector] {
			f.isDirty[sector] = true
			f.dirty = append(f.dirty, sector)
		} else if random.IntN(4) == 0 {
			// The kernel may write a page back at any time, so a power cut can
			// leave a version that is neither the synced one nor the last.
			f.writeBack(sector)
		}
	}
	copy(f.cached[offset:], p)
}

func (f *inode) writeBack(sector int) {
	copy(sectorOf(f.durable, sector), sectorOf(f.cached, sector))
}

func (f *inode) sync() {
	for _, sector := range f.dirty {
		f.writeBack(sector)
		f.isDirty[sector] = false
	}
	f.dirty = f.dirty[:0]
	f.durableSize = f.size()
}

// abandonDirty marks the dirty sectors clean, having written only some of them.
func (f *inode) abandonDirty(l luck) {
	for _, sector := range f.dirty {
		if l.survives() {
			l.land(sectorOf(f.durable, sector), sectorOf(f.cached, sector))
		}
		f.isDirty[sector] = false
	}
	f.abandoned = append(f.abandoned, f.dirty...)
	f.dirty = f.dirty[:0]
}

// cutPower leaves both copies holding what reached the disk.
func (f *inode) cutPower(l luck) {
	f.abandonDirty(l)
	for _, sector := range f.abandoned {
		copy(sectorOf(f.cached, sector), sectorOf(f.durable, sector))
	}
	f.abandoned = nil
	if growth := f.size() - f.durableSize; growth > 0 {
		f.durableSize += l.part(growth)
		f.resize(f.durableSize)
	}
}

// cut shortens the file, durably.
func (f *inode) cut(size int64) {
	f.resize(size)
	f.durableSize = min(f.durableSize, size)
	gone := func(sector int) bool { return sector >= len(f.isDirty) }
	f.dirty = slices.DeleteFunc(f.dirty, gone)
	f.abandoned = slices.DeleteFunc(f.abandoned, gone)
}

func (f *inode) clone() *inode {
	c := *f
	c.cached, c.durable = slices.Clone(f.cached), slices.Clone(f.durable)
	c.isDirty, c.dirty, c.abandoned = slices.Clone(f.isDirty), slices.Clone(f.dirty), slices.Clone(f.abandoned)
	return &c
}

// luck decides what survives one fault. The odds are drawn anew for each, since
// a fair coin would hardly ever keep all of a large write, or all but one sector.
type luck struct {
	random  *rand.Rand
	percent int
}

func newLuck(random *rand.Rand) luck {
	odds := [...]int{0, 10, 50, 50, 90, 100}
	return luck{random, odds[random.IntN(len(odds))]}
}

func (l luck) survives() bool { return l.random.IntN(100) < l.percent }

// part returns how much survives of a file's growth.
func (l luck) part(growth int64) int64 {
	switch {
	case l.random.IntN(4) == 0:
		return l.random.Int64N(growth + 1)
	case l.survives():
		return growth
	}
	return 0
}

// land writes a sector, which now and then tears: each byte is then old or new.
func (l luck) land(durable, cached []byte) {
	switch l.random.IntN(12) {
	case 0:
		copy(durable, cached[:l.random.IntN(len(cached))])
	case 1:
		for i := range durable {
			if l.random.IntN(2) == 0 {
				durable[i] = cached[i]
			}
		}
	default:
		copy(durable, cached)
	}
}
