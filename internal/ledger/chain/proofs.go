package chain

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"reflect"

	"golang.org/x/mod/sumdb/tlog"
)

// A Receipt proves that a transaction is in the history that Head stands for.
type Receipt struct {
	Ledger Hash `json:"ledger"`
	// Finality is "final", or under proof of work "probable": the block was Depth
	// deep, and a chain with more work may yet leave it out.
	Finality    string      `json:"finality"`
	Depth       uint64      `json:"depth,omitempty"`
	Transaction Transaction `json:"transaction"`
	// Index is its place in the block, and Path the hashes that lead from there to
	// the block's root.
	Index uint64 `json:"index"`
	Path  []byte `json:"path,omitempty"`
	Block Header `json:"block"`
	// BlockPath leads from the block to Root, that of the ledger's tree at Head.
	BlockPath []byte `json:"block_path"`
	Root      Hash   `json:"root"`
	Head      Head   `json:"head"`
}

// Finality returns the word for a ledger of that depth.
func Finality(depth uint64) string {
	if depth > 0 {
		return "probable"
	}
	return "final"
}

// Verify checks that the author signed the transaction, and that head covers it.
func (r Receipt) Verify(head Head) error { return VerifyReceipt(r, head, ed25519.Verify) }

// VerifyReceipt is Receipt.Verify with any verifier.
func VerifyReceipt(r Receipt, head Head, verify Verifier) error {
	if err := checkSignature(verify, r.Ledger, r.Transaction); err != nil {
		return err
	}
	switch leaf := tlog.RecordHash(appendTransaction(nil, r.Transaction)); {
	case !leads(r.Path, Hash(leaf), r.Index, r.Block.Count, r.Block.Root):
		return fmt.Errorf("%w: the transaction is not number %d of block %d", ErrProof, r.Index, r.Block.Height)
	case !leads(r.BlockPath, r.Block.Hash(), r.Block.Height, r.Head.Height+1, r.Root):
		return fmt.Errorf("%w: block %d is not in the history of the receipt's head", ErrProof, r.Block.Height)
	case r.Finality != Finality(r.Depth) || r.Head != headOf(r.Ledger, r.Depth, r.Head.Height, r.Root):
		return fmt.Errorf("%w: the receipt's head does not match its ledger, finality and root", ErrProof)
	case r.Head != head:
		return fmt.Errorf("%w: the receipt leads to head %v, and not to the one given", ErrProof, r.Head)
	}
	return nil
}

// leads reports whether a path leads from a leaf to the root of a tree.
func leads(path []byte, leaf Hash, index, size uint64, root Hash) bool {
	hashes, whole := splitHashes(path)
	return whole && size <= maxHeight && index < size &&
		tlog.CheckRecord(hashes, int64(size), tlog.Hash(root), int64(index), tlog.Hash(leaf)) == nil
}

// An Anchor is what the receipts of one block share: a Receipt that lacks
// Transaction, Index and Path.
type Anchor Receipt

func (r *Rules) anchor(block Header, path []byte, height uint64, root Hash) Anchor {
	return Anchor{
		Ledger: r.ID, Finality: Finality(r.Depth), Depth: r.Depth,
		Block: block, BlockPath: path, Root: root, Head: headOf(r.ID, r.Depth, height, root),
	}
}

// Receipts returns what makes the receipt for each place of the block that holds txs.
func (a Anchor) Receipts(txs []Transaction) func(index int) Receipt {
	tree := treeOf(txs)
	return func(index int) Receipt {
		path, _ := tlog.ProveRecord(int64(len(txs)), int64(index), tree)
		r := Receipt(a)
		r.Transaction, r.Index, r.Path = txs[index], uint64(index), joinHashes(path)
		return r
	}
}

// An Extension proves that the history of To begins with that of From.
type Extension struct {
	Ledger Hash   `json:"ledger"`
	Depth  uint64 `json:"depth,omitempty"`
	From   Head   `json:"from"`
	To     Head   `json:"to"`
	// The roots are those of the ledger's tree at the two heads, and Path is the
	// consistency proof of RFC 6962 between them.
	FromRoot Hash   `json:"from_root"`
	ToRoot   Hash   `json:"to_root"`
	Path     []byte `json:"path,omitempty"`
}

// Verify checks that e.To extends from.
func (e Extension) Verify(from Head) error {
	path, whole := splitHashes(e.Path)
	switch {
	case e.From != headOf(e.Ledger, e.Depth, e.From.Height, e.FromRoot) || e.To != headOf(e.Ledger, e.Depth, e.To.Height, e.ToRoot):
		return fmt.Errorf("%w: its heads do not match its ledger and roots", ErrProof)
	case !whole || max(e.From.Height, e.To.Height) >= maxHeight ||
		tlog.CheckTree(path, int64(e.To.Height+1), tlog.Hash(e.ToRoot), int64(e.From.Height+1), tlog.Hash(e.FromRoot)) != nil:
		return fmt.Errorf("%w: the head at height %d does not extend that at %d", ErrProof, e.To.Height, e.From.Height)
	case e.From != from:
		return fmt.Errorf("%w: it starts from head %v, and not from the one given", ErrProof, e.From)
	}
	return nil
}

// ParseProof reads the JSON of a receipt or an extension. Spacing and the order of
// fields are free. All else must be as it was written, so that no other reader can
// see in a document what this one did not check.
func ParseProof[T Receipt | Extension](document []byte) (proof T, err error) {
	if err := json.Unmarshal(document, &proof); err != nil {
		return proof, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return proof, checkSpelling(proof, document)
}

// checkSpelling checks that a document has just the fields of the value that it was read into.
func checkSpelling(value any, document []byte) error {
	written, err := json.Marshal(value)
	if err == nil && (countTokens(written) != countTokens(document) || !reflect.DeepEqual(tokensOf(written), tokensOf(document))) {
		err = fmt.Errorf("%w: a field is unknown, missing, repeated or spelt in another way than it was written", ErrMalformed)
	}
	return err
}

// countTokens sees a repeated field of valid JSON, which decoding would hide.
func countTokens(document []byte) (count int) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber() // or one that no float holds would end the count
	for _, err := decoder.Token(); err == nil; _, err = decoder.Token() {
		count++
	}
	return count
}

// tokensOf decodes valid JSON, and leaves its numbers as they are written.
func tokensOf(document []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}
