package ledger

import (
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
)

// Reasons to refuse a transaction, for errors.Is.
var (
	// ErrSignature means that its author did not sign it for this ledger.
	ErrSignature = chain.ErrSignature
	// ErrReplay means that its sequence number has been used, by it or by another.
	ErrReplay = chain.ErrReplay
	// ErrGap means that an earlier sequence number is yet to be used.
	ErrGap = chain.ErrGap
	// ErrTooLarge means more than [MaxPayload], or than [MaxBlock].
	ErrTooLarge = chain.ErrTooLarge
	// ErrAuthor means that the ledger names others, or has no room for a new author.
	ErrAuthor = chain.ErrAuthor
	// ErrPoolFull means that too many wait to be mined. Try again later.
	ErrPoolFull = chain.ErrPoolFull
)

// Reasons to refuse a block, a proof or an export, besides those above.
var (
	// ErrMalformed means that it is not well formed, or does not follow its parent.
	ErrMalformed = chain.ErrMalformed
	// ErrWork means that a block bears less work than is due.
	ErrWork = chain.ErrWork
	// ErrTimestamp means that a block is older than its parent, or ahead of the clock.
	ErrTimestamp = chain.ErrTimestamp
	// ErrProof means that it does not lead to the head that it should.
	ErrProof = chain.ErrProof
	// ErrUntrusted means that no trusted head was given, or none that is late enough.
	ErrUntrusted = chain.ErrUntrusted
)

var (
	// ErrNotFound means that the ledger holds no such block, head or transaction.
	ErrNotFound = chain.ErrNotFound
	// ErrDeepFork means that a node has stopped because a chain with more work
	// leaves out a block that it had called final.
	ErrDeepFork = pow.ErrDeepFork
)
