package chain

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/synod/synod/internal/base/wire"
)

// ExportMagic starts an export, which goes on in parts, each after its length in
// four bytes, little-endian:
//
//	charter id(32)      block 0
//	block hash(32)      each further block
//	                    an empty part
//	height(8) hash(32)  the head
//
// The hashes add no safety, but let a checker say which block was changed.
const ExportMagic = "\x89SYNOD LEDGER\r\n\x1a"

func writePart(w io.Writer, part []byte) error {
	_, err := w.Write(binary.LittleEndian.AppendUint32(nil, uint32(len(part))))
	if err == nil {
		_, err = w.Write(part)
	}
	return err
}

// Export writes a ledger up to a head. next returns one or more blocks from a height.
func Export(w io.Writer, r *Rules, head Head, next func(height uint64) ([]Block, error)) error {
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.WriteString(ExportMagic) // out keeps its first error
	_ = writePart(out, append(r.encode(), r.ID[:]...))
	var part []byte
	for height := uint64(1); height <= head.Height; {
		blocks, err := next(height)
		if err != nil {
			return err
		}
		for _, b := range blocks[:min(uint64(len(blocks)), head.Height-height+1)] {
			hash := b.Hash()
			part = append(AppendBlock(part[:0], b), hash[:]...)
			if err := writePart(out, part); err != nil {
				return err
			}
			height++
		}
	}
	_ = writePart(out, nil)
	_ = writePart(out, append(wire.AppendWord(nil, head.Height), head.Hash[:]...))
	return out.Flush()
}

// A Summary describes an export that is sound.
type Summary struct {
	Ledger       Hash    `json:"ledger"`
	Charter      Charter `json:"charter"`
	Head         Head    `json:"head"`
	Transactions uint64  `json:"transactions"`
}

// A BlockError names the first bad block of an export.
type BlockError struct {
	Height uint64
	Err    error
}

func (e *BlockError) Error() string { return fmt.Sprintf("block %d is bad: %v", e.Height, e.Err) }
func (e *BlockError) Unwrap() error { return e.Err }

// An ExportCheck says how to check an export.
type ExportCheck struct {
	Verify Verifier
	// CheckAll returns the result of Rules.Check for each transaction. It is most
	// of the work, which a caller may spread over its cores.
	CheckAll func(*Rules, []Transaction) []error
	// Trusted are heads that the export must lead through.
	Trusted []Head
	// Visit, if set, is given each block once it has been checked.
	Visit func(Block) error
}

// exportReader is an ExportCheck at work.
type exportReader struct {
	ExportCheck
	in      *bufio.Reader
	rules   *Rules
	tip     Header
	tree    frontier
	authors Authors
	count   uint64
}

// Run checks an export, and holds one block of it at a time.
func (check ExportCheck) Run(r io.Reader) (Summary, error) {
	a := &exportReader{ExportCheck: check, in: bufio.NewReaderSize(r, 64<<10), authors: NewAuthors()}
	if magic, err := a.in.Peek(len(ExportMagic)); err != nil && !errors.Is(err, io.EOF) {
		return Summary{}, err
	} else if string(magic) != ExportMagic {
		return Summary{}, fmt.Errorf("%w: it does not start as the export of a ledger does", ErrMalformed)
	}
	_, _ = a.in.Discard(len(ExportMagic)) // those bytes are at hand
	if err := a.readCharter(); err != nil {
		return Summary{}, &BlockError{0, err}
	}
	for more := true; more; {
		if err := a.meetTrusted(); err != nil {
			return Summary{}, err
		}
		b, err := a.readBlock()
		if more = b != nil; err != nil {
			return Summary{}, &BlockError{a.tip.Height + 1, err}
		}
		if more && a.Visit != nil {
			if err := a.Visit(*b); err != nil {
				return Summary{}, err
			}
		}
	}
	if err := a.readEnd(); err != nil {
		return Summary{}, err
	}
	return Summary{Ledger: a.rules.ID, Charter: a.rules.Charter, Head: a.tree.head(a.rules), Transactions: a.count}, nil
}

// readPart returns a part's content and the hash at its end, or nil for an empty one.
func (a *exportReader) readPart(limit int) (content []byte, hash Hash, err error) {
	var length uint32
	if err = binary.Read(a.in, binary.LittleEndian, &length); err == nil && length > 0 {
		if length <= uint32(len(hash)) || length > uint32(limit+len(hash)) {
			return nil, hash, fmt.Errorf("%w: it gives its length as %d", ErrMalformed, length)
		}
		content = make([]byte, length)
		_, err = io.ReadFull(a.in, content)
		split := len(content) - len(hash)
		content, hash = content[:split], Hash(content[split:])
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: the export is cut short", ErrMalformed)
	}
	return content, hash, err
}

func (a *exportReader) readCharter() error {
	encoded, id, err := a.readPart(maxCharter)
	if err != nil {
		return err
	}
	if a.rules, err = readRules(encoded, a.Verify); err != nil {
		return err
	}
	if a.rules.ID != id {
		return fmt.Errorf("%w: the charter does not match the ledger's id", ErrMalformed)
	}
	a.tip = a.rules.Genesis
	a.tree.add(a.tip.Hash())
	return nil
}

// readBlock returns nil after the last.
func (a *exportReader) readBlock() (*Block, error) {
	encoded, hash, err := a.readPart(maxEncodedBlock)
	if err != nil || encoded == nil {
		return nil, err
	}
	in := wire.NewReader(encoded)
	b := ReadBlock(in)
	if in.Finish() != nil || b.Hash() != hash {
		return nil, fmt.Errorf("%w: it does not match its length and hash", ErrMalformed)
	}
	if err := a.rules.CheckHeader(a.tip, b.Header); err != nil {
		return nil, err
	}
	if err := a.rules.CheckBody(b, a.authors); err != nil {
		return nil, err
	}
	for i, err := range a.CheckAll(a.rules, b.Transactions) {
		if err != nil {
			return nil, fmt.Errorf("transaction %d: %w", i, err)
		}
	}
	a.tip, a.count = b.Header, a.count+b.Count
	a.tree.add(hash)
	return &b, nil
}

func (a *exportReader) meetTrusted() error {
	for _, trusted := range a.Trusted {
		if trusted.Height == a.tip.Height && trusted != a.tree.head(a.rules) {
			return fmt.Errorf("%w: blocks 0 to %d lead to head %v, and not to the one given: this is another ledger, or history has been rewritten",
				ErrProof, a.tip.Height, a.tree.head(a.rules))
		}
	}
	return nil
}

func (a *exportReader) readEnd() error {
	height, hash, err := a.readPart(8)
	if err != nil {
		return fmt.Errorf("the head after block %d: %w", a.tip.Height, err)
	}
	if len(height) != 8 || a.tree.head(a.rules) != (Head{binary.LittleEndian.Uint64(height), hash}) {
		return fmt.Errorf("%w: blocks 0 to %d do not lead to the head that ends the export", ErrProof, a.tip.Height)
	}
	if _, err := a.in.ReadByte(); err == nil {
		return fmt.Errorf("%w: bytes follow the head that ends the export", ErrMalformed)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	for _, trusted := range a.Trusted {
		if trusted.Height > a.tip.Height {
			return fmt.Errorf("%w: the export ends at block %d, and the head given is at %d", ErrProof, a.tip.Height, trusted.Height)
		}
	}
	return nil
}
