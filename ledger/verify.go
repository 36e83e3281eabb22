package ledger

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/synod/synod/internal/ledger/chain"
)

// A Summary describes an export that is sound:
//
//	Ledger       Hash
//	Charter      Charter
//	Head         Head // at which it ends
//	Transactions uint64
type Summary = chain.Summary

// A BlockError names the first bad block of an export:
//
//	Height uint64
//	Err    error
type BlockError = chain.BlockError

// VerifyExport checks every signature, sequence number, hash and proof of work in
// what [Node.Export] wrote, and that its history passes through each trusted head.
// It holds one block at a time, and a few bytes for each author.
//
// Anyone can make up a ledger that is sound in itself, so with no trusted head it fails
// with [ErrUntrusted].
//
// Unless visit is nil it is given each block in turn. A block is vouched for only
// once VerifyExport has returned nil, and only if a trusted head is no lower.
func VerifyExport(r io.Reader, visit func(Block) error, trusted ...Head) (Summary, error) {
	if len(trusted) == 0 {
		return Summary{}, fmt.Errorf("%w: give VerifyExport a head, or use InspectExport", ErrUntrusted)
	}
	return exportCheck(visit, trusted...).Run(r)
}

// InspectExport is [VerifyExport] with nothing to trust. It shows only that the export is
// sound in itself, which a forgery may be too.
func InspectExport(r io.Reader, visit func(Block) error) (Summary, error) {
	return exportCheck(visit).Run(r)
}

// A Trust is a head, with the hashes that check any receipt for a block up to it, offline.
// Keep it as JSON, which takes some 50 bytes for each block that has transactions. Decoding
// checks the hashes against the head.
//
//	Head() Head
//	// Verify checks that the author signed the transaction, and that the head covers it.
//	// For a later block, the error matches ErrUntrusted.
//	Verify(r Receipt) error
type Trust = chain.Trust

// NewTrust makes the trust of a head, from an export that passes through it.
func NewTrust(export io.Reader, trusted Head) (Trust, error) {
	return exportCheck(nil).Trust(export, trusted)
}

// ParseReceipt reads a receipt's JSON. Unlike package json, it refuses fields that are
// unknown, repeated or spelt in another way, which a proof would not cover.
func ParseReceipt(document []byte) (Receipt, error) { return chain.ParseProof[Receipt](document) }

// ParseExtension is [ParseReceipt] for an extension.
func ParseExtension(document []byte) (Extension, error) { return chain.ParseProof[Extension](document) }

func exportCheck(visit func(Block) error, trusted ...Head) chain.ExportCheck {
	return chain.ExportCheck{Verify: ed25519.Verify, CheckAll: checkAll, Trusted: trusted, Visit: visit}
}

// leastShare is the number of signatures that is worth a goroutine.
const leastShare = 8

// checkAll checks transactions on every core.
func checkAll(rules *chain.Rules, txs []Transaction) []error {
	errs, workers := make([]error, len(txs)), max(min(runtime.GOMAXPROCS(0), len(txs)/leastShare), 1)
	share := func(first int) {
		for i := first; i < len(txs); i += workers {
			errs[i] = rules.Check(txs[i])
		}
	}
	var others sync.WaitGroup
	for first := 1; first < workers; first++ {
		others.Go(func() { share(first) })
	}
	share(0)
	others.Wait()
	return errs
}
