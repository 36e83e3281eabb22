package chain

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/wire"
)

// ProofOfWork is the ordering that is no engine.
const ProofOfWork = "pow"

// Limits of a charter.
const (
	MaxNamedAuthors = 4096
	MaxDepth        = 100
	MinInterval     = 10 * time.Millisecond
	MaxInterval     = time.Hour
	MaxDifficulty   = 1 << 44
	maxName         = 255
	maxCharter      = 1<<10 + MaxNamedAuthors*len(Author{})
)

// formatVersion starts a charter, and so covers all that a ledger holds.
const formatVersion = 1

// A Charter is what is fixed when a ledger is bootstrapped. Its hash is the ledger's id.
type Charter struct {
	// Name and Salt tell apart ledgers that are otherwise alike.
	Name string `json:"name"`
	Salt Hash   `json:"salt,omitzero"`
	// Ordering is the name of an engine, or "pow".
	Ordering string `json:"ordering"`
	// Authors, unless empty, are the only ones who may append.
	Authors []Author `json:"authors,omitempty"`

	// The rest is for proof of work. A block is final once it is Depth deep,
	// counting itself. The difficulty starts from Difficulty, and then moves so
	// that a block takes Interval.
	Depth      uint64        `json:"depth,omitempty"`
	Interval   time.Duration `json:"interval,omitempty"`
	Difficulty uint64        `json:"difficulty,omitempty"`
}

func compareAuthors(a, b Author) int { return bytes.Compare(a[:], b[:]) }

func (c Charter) check() error {
	switch {
	case len(c.Name) > maxName || len(c.Ordering) > maxName:
		return fmt.Errorf("a ledger's name takes %d bytes at most", maxName)
	case len(c.Authors) > MaxNamedAuthors:
		return fmt.Errorf("a ledger may name %d authors, and not %d", MaxNamedAuthors, len(c.Authors))
	case c.Ordering != ProofOfWork && (c.Depth != 0 || c.Interval != 0 || c.Difficulty != 0):
		return errors.New("depth, block interval and difficulty are for proof of work")
	case c.Ordering != ProofOfWork:
	case c.Depth < 1 || c.Depth > MaxDepth:
		return fmt.Errorf("the depth is %d; it must be from 1 to %d", c.Depth, MaxDepth)
	case c.Interval < MinInterval || c.Interval > MaxInterval:
		return fmt.Errorf("the block interval is %v; it must be from %v to %v", c.Interval, MinInterval, MaxInterval)
	case c.Difficulty < 1 || c.Difficulty > MaxDifficulty:
		return fmt.Errorf("the difficulty is %d; it must be from 1 to %d", c.Difficulty, uint64(MaxDifficulty))
	}
	return nil
}

func (c Charter) encode() []byte {
	b := append(wire.AppendBytes([]byte{formatVersion}, c.Name), c.Salt[:]...)
	b = wire.AppendList(wire.AppendBytes(b, c.Ordering), c.Authors, func(b []byte, a Author) []byte { return append(b, a[:]...) })
	return wire.AppendUint(wire.AppendInt(wire.AppendUint(b, c.Depth), c.Interval), c.Difficulty)
}

func (c Charter) id() Hash {
	return sha256.Sum256(append([]byte("synod ledger charter\n"), c.encode()...))
}

// readRules decodes a charter.
func readRules(encoded []byte, verify Verifier) (*Rules, error) {
	in := wire.NewReader(encoded)
	if version := in.Byte(); version != formatVersion {
		return nil, fmt.Errorf("the ledger has format %d, and this release reads format %d", version, formatVersion)
	}
	c := Charter{Name: in.Text(), Salt: ReadHash(in), Ordering: in.Text()}
	for range in.Count(len(Author{})) {
		c.Authors = append(c.Authors, Author(ReadHash(in)))
	}
	c.Depth, c.Interval, c.Difficulty = in.Uint(), time.Duration(in.Int()), in.Uint()
	rules, err := NewRules(c, verify)
	if err == nil && !bytes.Equal(rules.encode(), encoded) {
		return nil, fmt.Errorf("the charter is %w", ErrMalformed)
	}
	return rules, err
}

// Differs says how the ledger that was bootstrapped differs from the one that is wanted,
// other than in salt, or returns nil.
func Differs(bootstrapped, wanted *Rules) error {
	const advice = "; start the member with the settings that the ledger was founded with, or use an empty directory for a new ledger"
	switch f, w := bootstrapped.Charter, wanted.Charter; {
	case f.Ordering != w.Ordering:
		return fmt.Errorf("the ledger is ordered by %q, and not by %q"+advice, f.Ordering, w.Ordering)
	case f.Name != w.Name:
		return fmt.Errorf("the ledger has the token %q, and not %q"+advice, f.Name, w.Name)
	case !slices.Equal(f.Authors, w.Authors):
		return fmt.Errorf("the ledger names %d authors, which are not the %d given"+advice, len(f.Authors), len(w.Authors))
	case f.Depth != w.Depth || f.Interval != w.Interval || f.Difficulty != w.Difficulty:
		return fmt.Errorf("the ledger has depth %d, block interval %v and difficulty %d"+advice, f.Depth, f.Interval, f.Difficulty)
	}
	return nil
}
