package chain

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/archive"
)

// The archive holds one record for each block, and the records are their own index.
// A block whose height ends in n ones, in binary, completes n subtrees of the
// ledger's tree. Its record holds their roots, and where each one's left half ends:
//
//	links   size(8) root(32) * (n+1)  left(8) * n  CRC32C
//	body    block earlier...  CRC32C
//
// Size is that of the body, and the first root is the block's hash. For each
// transaction, earlier is the height of its author's last one before this block.
// From the frontier's peaks, any record is then within log(height) reads.
type links struct {
	height uint64
	offset int64
	size   int64
	roots  []tlog.Hash // by level
	left   []int64     // left[l] is the record that ends the left half of roots[l+1]
}

const (
	sumSize = 4
	maxBody = 2 * maxEncodedBlock
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func subtreesEndingAt(height uint64) int { return bits.TrailingZeros64(height + 1) }

func linksSize(height uint64) int64 {
	return int64(8 + tlog.HashSize + subtreesEndingAt(height)*(tlog.HashSize+8) + sumSize)
}

// next returns the offset of the record that follows.
func (l links) next() int64 { return l.offset + linksSize(l.height) + l.size }

func withSum(b []byte) []byte {
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func (l links) encode() []byte {
	b := append(wire.AppendWord(nil, uint64(l.size)), joinHashes(l.roots)...)
	for _, offset := range l.left {
		b = wire.AppendWord(b, uint64(offset))
	}
	return withSum(b)
}

func damagedAt(height uint64) error {
	return fmt.Errorf("%w at block %d; if the other members are sound, empty this one's data directory, and it will resync", archive.ErrDamaged, height)
}

// readSummed returns a reader of one part of a record, less its checksum.
func (s *Store) readSummed(height uint64, offset, size int64) (*wire.Reader, error) {
	if size < sumSize || size > maxBody {
		return nil, damagedAt(height)
	}
	b := make([]byte, size)
	if _, err := s.archive.ReadAt(b, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	content := b[:size-sumSize]
	if crc32.Checksum(content, castagnoli) != binary.LittleEndian.Uint32(b[len(content):]) {
		return nil, damagedAt(height)
	}
	return wire.NewReader(content), nil
}

func (s *Store) readLinks(height uint64, offset int64) (links, error) {
	in, err := s.readSummed(height, offset, linksSize(height))
	if err != nil {
		return links{}, err
	}
	l := links{height: height, offset: offset, size: int64(in.Word())}
	l.roots, _ = splitHashes(in.Take((subtreesEndingAt(height) + 1) * tlog.HashSize))
	for range subtreesEndingAt(height) {
		l.left = append(l.left, int64(in.Word()))
	}
	return l, nil
}

func (s *Store) readBody(l links) (b Block, earlier []uint64, err error) {
	in, err := s.readSummed(l.height, l.offset+linksSize(l.height), l.size)
	if err != nil {
		return b, nil, err
	}
	b = ReadBlock(in)
	for range b.Transactions {
		earlier = append(earlier, in.Uint())
	}
	if in.Finish() != nil || b.Hash() != Hash(l.roots[0]) {
		return Block{}, nil, damagedAt(l.height)
	}
	return b, earlier, nil
}

// locate descends to a block's record from the peak above it.
func (s *Store) locate(height uint64) (links, error) {
	if height > s.tip.Height {
		return links{}, fmt.Errorf("block %d is %w, which ends at %d", height, ErrNotFound, s.tip.Height)
	}
	size := uint64(s.tree.size)
	level := bits.Len64(height^size) - 1
	l, err := s.readLinks(height|(1<<level-1), s.peakAt[level])
	for level--; level >= 0 && err == nil; level-- {
		if height&(1<<level) == 0 {
			l, err = s.readLinks(l.height-1<<level, l.left[level])
		}
	}
	return l, err
}

// storedTree is the ledger's tree, as tlog reads it.
type storedTree struct{ *Store }

func (t storedTree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		level, n := tlog.SplitStoredHashIndex(index)
		l, err := t.locate(uint64(n+1)<<level - 1)
		if err != nil {
			return nil, err
		}
		hashes[i] = l.roots[level]
	}
	return hashes, nil
}
