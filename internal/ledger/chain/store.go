package chain

import (
	"fmt"
	"io"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/machine"
)

// A Store holds a ledger's final blocks in an archive. It belongs to process.LaneState.
type Store struct {
	rules   *Rules
	archive machine.Archive
	tip     Header
	authors Authors
	tree    frontier
	peakAt  [64]int64 // the record that holds each peak
}

// NewStore starts a ledger in an empty archive.
func NewStore(rules *Rules, archive machine.Archive) *Store {
	s := &Store{rules: rules, archive: archive, authors: NewAuthors()}
	s.Append(Block{Header: rules.Genesis})
	return s
}

// Rules returns the ledger's.
func (s *Store) Rules() *Rules { return s.rules }

// Tip returns the header of the last block.
func (s *Store) Tip() Header { return s.tip }

// Head returns the present head.
func (s *Store) Head() Head { return s.tree.head(s.rules) }

// Authors returns the store's own table. Copy it to change it.
func (s *Store) Authors() Authors { return s.authors }

// Append adds a block that has been checked.
func (s *Store) Append(b Block) Anchor {
	body := AppendBlock(make([]byte, 0, BlockWeight(b)), b)
	for _, tx := range b.Transactions {
		body = wire.AppendUint(body, s.authors.of(tx.Author).height)
	}
	for _, tx := range b.Transactions {
		s.authors.tree.Set(lastUse{tx.Author, tx.Sequence, b.Height})
	}
	body = withSum(body)

	path := s.tree.nextPath()
	l := links{size: int64(len(body)), roots: s.tree.add(b.Hash())}
	top := len(l.roots) - 1
	l.left = s.peakAt[:top]
	s.tip, s.peakAt[top] = b.Header, s.archive.Size()
	s.archive.Append(l.encode())
	s.archive.Append(body)
	return s.rules.anchor(b.Header, path, b.Height, s.tree.root())
}

// Freeze returns all of the store that is not in its archive:
//
//	charter tip (peak offset)... authors
func (s *Store) Freeze() io.WriterTo {
	frozen := *s
	frozen.authors = s.authors.Copy()
	return frozenStore{&frozen}
}

type frozenStore struct{ *Store }

func (s frozenStore) WriteTo(w io.Writer) (int64, error) {
	b := appendHeader(wire.AppendBytes(nil, s.rules.encode()), s.tip)
	for _, level := range s.tree.levels() {
		b = wire.AppendInt(append(b, s.tree.peaks[level][:]...), s.peakAt[level])
	}
	n, err := w.Write(s.authors.appendTo(b))
	return int64(n), err
}

// RestoreStore undoes Freeze, given the archive as it was then.
func RestoreStore(frozen []byte, archive machine.Archive, verify Verifier) (*Store, error) {
	in := wire.NewReader(frozen)
	rules, err := readRules(in.Bytes(), verify)
	if err != nil {
		return nil, err
	}
	s := &Store{rules: rules, archive: archive, tip: readHeader(in)}
	if s.tree.size = int64(s.tip.Height + 1); s.tip.Height >= maxHeight {
		in.Fail()
	}
	for _, level := range s.tree.levels() {
		s.tree.peaks[level], s.peakAt[level] = tlog.Hash(ReadHash(in)), in.Int()
	}
	s.authors = readAuthors(in)
	if err := in.Finish(); err != nil {
		return nil, fmt.Errorf("the ledger's saved state: %w", err)
	}
	return s, nil
}
