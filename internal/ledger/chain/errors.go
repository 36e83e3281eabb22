package chain

import "errors"

// Reasons to refuse a transaction.
var (
	ErrSignature = errors.New("bad signature")
	ErrReplay    = errors.New("replay")
	ErrGap       = errors.New("gap in the sequence")
	ErrTooLarge  = errors.New("too large")
	ErrAuthor    = errors.New("author not permitted")
	ErrPoolFull  = errors.New("the pool is full")
)

// Reasons to refuse a block, besides those of its transactions.
var (
	ErrMalformed = errors.New("malformed")
	ErrWork      = errors.New("too little work")
	ErrTimestamp = errors.New("absurd timestamp")
)

var (
	// ErrProof reports a proof, or an export, that does not lead to its head.
	ErrProof = errors.New("the proof fails")
	// ErrNotFound reports a block, head or transaction that the ledger does not hold.
	ErrNotFound = errors.New("not in the ledger")
)

// Reasons lists those for a transaction. Results hold places in the list, and the
// JSON API the codes, so it only grows.
var Reasons = []struct {
	Code string
	Err  error
}{
	{"signature", ErrSignature}, {"replay", ErrReplay}, {"gap", ErrGap},
	{"too-large", ErrTooLarge}, {"author", ErrAuthor}, {"pool-full", ErrPoolFull},
}

// ReasonOf returns the place of an error in Reasons, or -1.
func ReasonOf(err error) int {
	for i, reason := range Reasons {
		if errors.Is(err, reason.Err) {
			return i
		}
	}
	return -1
}

// A refusalError has been carried as a place in Reasons and a text.
type refusalError struct {
	reason error
	text   string
}

func (e refusalError) Error() string { return e.text }
func (e refusalError) Unwrap() error { return e.reason }
