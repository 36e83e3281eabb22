package ledgersim

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
	"github.com/synod/synod/internal/sim/search"
)

// The properties that a ledger is held to, besides a cluster's.
const (
	// Receipts: each verifies, and its transaction stays in its place, and is there once.
	Receipts = "receipts"
	// Validity: every node's export verifies, and nothing forged or replayed gets in.
	Validity = "validity"
	// OneChain: the nodes end with one history.
	OneChain = "one-chain"
	// Finality: a node calls a block final only at the ledger's depth, and never undoes it.
	Finality = "finality"
	// JustHalt: a node halts only for a chain with more work that undoes a final block.
	JustHalt = "just-halt"
)

// Rare paths.
const (
	pathReplay   = "replay-refused"
	pathGap      = "gap-refused"
	pathStranger = "stranger-refused"
	pathForgery  = "forgery-refused"
	pathRenewal  = "receipt-renewed"

	pathReorganisation = "reorganisation"
	pathDeepest        = "reorganisation-just-short-of-depth"
	pathDeepFork       = "halt-on-deep-fork"
	pathVoid           = "receipt-made-void"
	pathCatchUp        = "late-joiner-caught-up"
	pathRival          = "place-taken-by-rival"
)

// Paths lists the rare paths that runs under an ordering count.
func Paths(ordering string) []string {
	if ordering == chain.ProofOfWork {
		return []string{pathReorganisation, pathDeepest, pathDeepFork, pathVoid, pathCatchUp, pathRival, cluster.PathDiskHalt}
	}
	paths := slices.DeleteFunc(cluster.Paths(ordering), func(path string) bool { return path == cluster.PathRecalledResult })
	return append(paths, pathReplay, pathGap, pathStranger, pathForgery, pathRenewal)
}

// DefaultLength is how long faults come and go. A second of PBFT costs five of the others.
func DefaultLength(ordering string) time.Duration {
	if ordering == "pbft" {
		return search.DefaultLength / 3
	}
	return search.DefaultLength
}

// Configure makes cfg, whose Engine may also be "pow", a search of the ledger.
func Configure(cfg search.Config) search.Config {
	if cfg.Engine != chain.ProofOfWork {
		cfg.Rate, cfg.NewWorkload = 30, func() search.Workload { return newWorkload(cfg.Engine) }
		return cfg
	}
	all := MiningKinds()
	if cfg.Kinds != nil {
		all = slices.DeleteFunc(all, func(kind string) bool { return !slices.Contains(cfg.Kinds, kind) })
	}
	cfg.Kinds = all
	cfg.Play = func(cfg search.Config, seed uint64, faults []fault.Fault) search.Result {
		return newNetwork(cfg, seed).play(faults)
	}
	return cfg
}

func signatureOf(key, message []byte) []byte {
	sum := sha512.Sum512(append(slices.Clone(key), message...))
	return sum[:]
}

func verify(key ed25519.PublicKey, message, signature []byte) bool {
	return bytes.Equal(signature, signatureOf(key, message))
}

func sign(author chain.Author, ledger chain.Hash, sequence uint64, payload string) chain.Transaction {
	tx := chain.Transaction{Author: author, Sequence: sequence, Payload: []byte(payload)}
	tx.Signature = signatureOf(author[:], chain.Statement(ledger, tx))
	return tx
}

// verifyExport exports a store and checks that as a user would. It returns the blocks from 1.
func verifyExport(s *chain.Store, trusted ...chain.Head) (blocks []chain.Block, err error) {
	var export bytes.Buffer
	if err := chain.Export(&export, s.Rules(), s.Head(), func(height uint64) ([]chain.Block, error) { return s.Blocks(height, 4<<10) }); err != nil {
		return nil, err
	}
	checkAll := func(rules *chain.Rules, txs []chain.Transaction) []error { return lists.Map(txs, rules.Check) }
	keep := func(b chain.Block) error {
		blocks = append(blocks, b)
		return nil
	}
	_, err = chain.ExportCheck{Verify: verify, CheckAll: checkAll, Trusted: trusted, Visit: keep}.Run(&export)
	return blocks, err
}

// checkOnce returns an error if two transactions have one payload, as no two are given.
func checkOnce(blocks []chain.Block) error {
	heights := map[string]uint64{}
	for _, b := range blocks {
		for _, tx := range b.Transactions {
			if earlier, seen := heights[string(tx.Payload)]; seen {
				return fmt.Errorf("%q is in blocks %d and %d", tx.Payload, earlier, b.Height)
			}
			heights[string(tx.Payload)] = b.Height
		}
	}
	return nil
}

// holds reports whether blocks, from 1, have a receipt's transaction in its place.
func holds(blocks []chain.Block, r chain.Receipt) bool {
	if r.Block.Height > uint64(len(blocks)) {
		return false
	}
	b := blocks[r.Block.Height-1]
	return b.Header == r.Block && chain.Same(b.Transactions[r.Index], r.Transaction)
}
