package chain

import (
	"fmt"

	"github.com/tidwall/btree"

	"github.com/synod/synod/internal/base/wire"
)

// MaxAuthors bounds the authors of one ledger, as each takes a little memory.
const MaxAuthors = 1 << 16

// Authors says how far each author's sequence has come.
type Authors struct{ tree *btree.BTreeG[lastUse] }

// lastUse is where an author's last transaction is.
type lastUse struct {
	author           Author
	sequence, height uint64
}

// NewAuthors returns those of an empty ledger.
func NewAuthors() Authors {
	less := func(a, b lastUse) bool { return compareAuthors(a.author, b.author) < 0 }
	return Authors{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 8})}
}

// Copy is quick, and the two may then go to different lanes.
func (a Authors) Copy() Authors { return Authors{a.tree.Copy()} }

func (a Authors) of(author Author) lastUse {
	s, _ := a.tree.Get(lastUse{author: author})
	return s
}

// Last returns the sequence number of an author's last transaction, or zero.
func (a Authors) Last(author Author) uint64 { return a.of(author).sequence }

// Check returns nil if tx is its author's next.
func (a Authors) Check(tx Transaction) error {
	switch last := a.Last(tx.Author); {
	case last == 0 && a.tree.Len() >= MaxAuthors:
		return fmt.Errorf("%w: the ledger has its limit of %d authors", ErrAuthor, MaxAuthors)
	case tx.Sequence <= last:
		return fmt.Errorf("%w: the author's next sequence number is %d, and not %d", ErrReplay, last+1, tx.Sequence)
	case tx.Sequence > last+1:
		return fmt.Errorf("%w: the author's next sequence number is %d, and not %d", ErrGap, last+1, tx.Sequence)
	}
	return nil
}

// Admit is Check, and on success notes that the block of that height holds tx.
func (a Authors) Admit(tx Transaction, height uint64) error {
	err := a.Check(tx)
	if err == nil {
		a.tree.Set(lastUse{tx.Author, tx.Sequence, height})
	}
	return err
}

func (a Authors) appendTo(b []byte) []byte {
	b = wire.AppendCount(b, a.tree.Len())
	a.tree.Scan(func(s lastUse) bool {
		b = wire.AppendUint(wire.AppendUint(append(b, s.author[:]...), s.sequence), s.height)
		return true
	})
	return b
}

func readAuthors(in *wire.Reader) Authors {
	a := NewAuthors()
	for range in.Count(len(Author{}) + 2) {
		a.tree.Set(lastUse{Author(ReadHash(in)), in.Uint(), in.Uint()})
	}
	return a
}
