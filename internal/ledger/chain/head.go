package chain

import (
	"crypto/sha256"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/synod/synod/internal/base/wire"
)

// maxHeight keeps a tree's arithmetic from overflowing. No ledger comes near it.
const maxHeight = 1 << 53

// A Head stands for a ledger's whole history up to a height. Its text is HEIGHT:HASH.
type Head struct {
	Height uint64
	Hash   Hash
}

// headOf binds the height as well as the root, since a Merkle path may fit trees
// of several sizes. It binds the depth, so that a receipt cannot overstate it.
func headOf(ledger Hash, depth, height uint64, root Hash) Head {
	b := append([]byte("synod ledger head\n"), ledger[:]...)
	return Head{height, sha256.Sum256(append(wire.AppendWord(wire.AppendWord(b, depth), height), root[:]...))}
}

func (h Head) String() string { return strconv.FormatUint(h.Height, 10) + ":" + h.Hash.String() }

// MarshalText implements encoding.TextMarshaler.
func (h Head) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Head) UnmarshalText(text []byte) (err error) {
	height, hash, _ := strings.Cut(string(text), ":")
	if h.Height, err = strconv.ParseUint(height, 10, 64); err != nil || h.Height >= maxHeight || h.Hash.UnmarshalText([]byte(hash)) != nil {
		return fmt.Errorf("a head is a height, a colon and 64 hexadecimal digits, and not %.100q", text)
	}
	return nil
}

// A frontier is all that is needed of the ledger's tree to add to it: for each one
// in the binary size, the root of the complete subtree of that level.
type frontier struct {
	size  int64
	peaks [64]tlog.Hash
}

func (f *frontier) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		level, _ := tlog.SplitStoredHashIndex(index)
		hashes[i] = f.peaks[level]
	}
	return hashes, nil
}

// add appends a leaf, and returns the roots of the subtrees that end with it, by level.
func (f *frontier) add(leaf Hash) []tlog.Hash {
	completed, _ := tlog.StoredHashesForRecordHash(f.size, tlog.Hash(leaf), f) // reads cannot fail
	f.size++
	f.peaks[len(completed)-1] = completed[len(completed)-1]
	return completed
}

func (f *frontier) root() Hash {
	root, _ := tlog.TreeHash(f.size, f)
	return Hash(root)
}

func (f *frontier) head(r *Rules) Head { return headOf(r.ID, r.Depth, uint64(f.size-1), f.root()) }

// nextPath returns the path that the next leaf will have while it is the last.
func (f *frontier) nextPath() []byte {
	path, _ := tlog.ProveRecord(f.size+1, f.size, f)
	return joinHashes(path)
}

// levels returns those that have a peak, from the lowest.
func (f *frontier) levels() (levels []int) {
	for rest := uint64(f.size); rest != 0; rest &= rest - 1 {
		levels = append(levels, bits.TrailingZeros64(rest))
	}
	return levels
}

func joinHashes(hashes []tlog.Hash) []byte {
	b := make([]byte, 0, len(hashes)*tlog.HashSize)
	for _, hash := range hashes {
		b = append(b, hash[:]...)
	}
	return b
}

func splitHashes(b []byte) (hashes []tlog.Hash, whole bool) {
	for ; len(b) >= tlog.HashSize; b = b[tlog.HashSize:] {
		hashes = append(hashes, tlog.Hash(b))
	}
	return hashes, len(b) == 0
}
