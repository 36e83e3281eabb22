package chain

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

const trustVersion = 1

// ErrUntrusted reports a proof that nothing trusted vouches for.
var ErrUntrusted = errors.New("nothing trusted vouches for it")

// A Trust is a head, and enough of the tree below it to check any receipt that it covers.
// Its JSON has the subtrees that make up that tree, from the left, each as
//
//	level(1) hash(32)
//
// A block with transactions is a subtree by itself, and empty blocks are merged. The
// subtrees must lead to the head, so whoever trusts that may trust the rest.
type Trust struct {
	ledger   Hash
	depth    uint64
	head     Head
	subtrees []subtree
}

type subtree struct {
	first uint64 // the height of its first block
	level uint8
	hash  Hash
	empty bool // known only while the trust is made
}

func (s subtree) end() uint64 { return s.first + 1<<s.level }

// grow adds a subtree, and merges it with its siblings for as long as both are empty.
func grow(subtrees []subtree, s subtree) []subtree {
	for len(subtrees) > 0 {
		left := subtrees[len(subtrees)-1]
		if !left.empty || !s.empty || left.level != s.level || left.first>>left.level&1 != 0 {
			break
		}
		s = subtree{left.first, left.level + 1, Hash(tlog.NodeHash(tlog.Hash(left.hash), tlog.Hash(s.hash))), true}
		subtrees = subtrees[:len(subtrees)-1]
	}
	return append(subtrees, s)
}

// Trust checks an export that ends at a trusted head, and keeps what its receipts need.
func (check ExportCheck) Trust(export io.Reader, head Head) (Trust, error) {
	var subtrees []subtree
	check.Trusted, check.Visit = []Head{head}, func(b Block) error {
		if b.Height == 1 {
			subtrees = []subtree{{hash: b.Parent, empty: true}}
		}
		if b.Height <= head.Height {
			subtrees = grow(subtrees, subtree{first: b.Height, hash: b.Hash(), empty: b.Count == 0})
		}
		return nil
	}
	summary, err := check.Run(export)
	if err != nil {
		return Trust{}, err
	}
	if subtrees == nil {
		subtrees = []subtree{{hash: Header{Root: summary.Ledger, Difficulty: summary.Charter.Difficulty}.Hash()}}
	}
	return Trust{summary.Ledger, summary.Charter.Depth, head, subtrees}, nil
}

// Head returns the head that is trusted.
func (t Trust) Head() Head { return t.head }

// Verify checks that the author signed a receipt's transaction, and that the trusted
// head covers it.
func (t Trust) Verify(r Receipt) error {
	if err := r.Verify(r.Head); err != nil {
		return err
	}
	at, found := slices.BinarySearchFunc(t.subtrees, r.Block.Height, func(s subtree, height uint64) int { return cmp.Compare(s.first, height) })
	switch {
	case r.Ledger != t.ledger || r.Depth != t.depth:
		return fmt.Errorf("%w: the receipt is of another ledger than the trusted one, %v", ErrProof, t.ledger)
	case r.Block.Height > t.head.Height:
		return fmt.Errorf("%w: the receipt is of block %d, and the trusted head is at %d", ErrUntrusted, r.Block.Height, t.head.Height)
	case !found || t.subtrees[at].level != 0 || t.subtrees[at].hash != r.Block.Hash():
		return fmt.Errorf("%w: the trusted history has another block %d: the receipt is false, or history has been rewritten", ErrProof, r.Block.Height)
	}
	return nil
}

type trustDocument struct {
	Version  int    `json:"trust"`
	Ledger   Hash   `json:"ledger"`
	Depth    uint64 `json:"depth,omitempty"`
	Head     Head   `json:"head"`
	Subtrees []byte `json:"subtrees"`
}

// MarshalJSON implements json.Marshaler.
func (t Trust) MarshalJSON() ([]byte, error) {
	d := trustDocument{Version: trustVersion, Ledger: t.ledger, Depth: t.depth, Head: t.head}
	for _, s := range t.subtrees {
		d.Subtrees = append(append(d.Subtrees, s.level), s.hash[:]...)
	}
	return json.Marshal(d)
}

// UnmarshalJSON implements json.Unmarshaler. It checks that the subtrees lead to the head.
func (t *Trust) UnmarshalJSON(document []byte) error {
	var d trustDocument
	if err := json.Unmarshal(document, &d); err != nil || d.Version == 0 {
		return fmt.Errorf("%w: it is not the JSON of a trust", ErrMalformed)
	}
	if d.Version != trustVersion {
		return fmt.Errorf("the trust has format %d, and this release reads format %d", d.Version, trustVersion)
	}
	if err := checkSpelling(d, document); err != nil {
		return err
	}
	subtrees, root, ok := readSubtrees(d.Subtrees)
	if !ok || d.Head != headOf(d.Ledger, d.Depth, subtrees[len(subtrees)-1].end()-1, root) {
		return fmt.Errorf("%w: the trust's hashes do not lead to its head", ErrProof)
	}
	*t = Trust{d.Ledger, d.Depth, d.Head, subtrees}
	return nil
}

// readSubtrees also returns the root of the tree that they make up.
func readSubtrees(encoded []byte) (subtrees []subtree, root Hash, ok bool) {
	const size = 1 + tlog.HashSize
	if len(encoded) == 0 || len(encoded)%size != 0 {
		return nil, root, false
	}
	var peaks []subtree
	var next uint64
	for b := range slices.Chunk(encoded, size) {
		s := subtree{first: next, level: b[0], hash: Hash(b[1:]), empty: true}
		if next = s.end(); next <= s.first || next > maxHeight || s.first%(1<<s.level) != 0 {
			return nil, root, false
		}
		subtrees, peaks = append(subtrees, s), grow(peaks, s)
	}
	root = peaks[len(peaks)-1].hash
	for _, peak := range slices.Backward(peaks[:len(peaks)-1]) {
		root = Hash(tlog.NodeHash(tlog.Hash(peak.hash), tlog.Hash(root)))
	}
	return subtrees, root, true
}
