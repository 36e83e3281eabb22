package ledger

import (
	"crypto/ed25519"

	"github.com/synod/synod/internal/ledger/chain"
)

// A Hash is a SHA-256, as a [32]byte. Its text is hexadecimal.
type Hash = chain.Hash

// An Author is an Ed25519 public key, as a [32]byte. Its text is hexadecimal.
type Author = chain.Author

// A Transaction is a payload that its author has signed:
//
//	Author    Author
//	Sequence  uint64 // 1 for the author's first on this ledger, then 2, with no gap
//	Payload   []byte
//	Signature []byte
type Transaction = chain.Transaction

// A Header places a block in its chain. Its method Hash identifies the block.
//
//	Height uint64
//	Parent Hash
//	Time   time.Duration // log time; under proof of work the miner's clock, from 1970
//	Root   Hash          // of the Merkle tree of the block's transactions
//	Count  uint64        // of those
//	// Under proof of work: the hashes that such a block takes on average, their sum
//	// over the chain, and the miner's find.
//	Difficulty, Work, Nonce uint64
type Header = chain.Header

// A Block is an embedded [Header] and its Transactions. Block 0 has none, and its
// Root is the ledger's id.
type Block = chain.Block

// A Head stands for a ledger's whole history up to a height. Its text is HEIGHT:HASH.
//
//	Height uint64
//	Hash   Hash
type Head = chain.Head

// A Charter is what is fixed when a ledger is bootstrapped. Its hash is the ledger's id.
//
//	Name     string   // the token
//	Salt     Hash     // random under an engine
//	Ordering string   // "raft", "paxos", "pbft" or "pow"
//	Authors  []Author // the only ones who may append, unless there are none
//	// As in Work, under proof of work:
//	Depth      uint64
//	Interval   time.Duration
//	Difficulty uint64
type Charter = chain.Charter

// A Receipt proves that a transaction is in the history of a head. Keep it as JSON.
// Beside the hashes of the proof it has
//
//	Ledger      Hash
//	Finality    string // "final", or under proof of work "probable"
//	Depth       uint64 // how deep a probable block was
//	Transaction Transaction
//	Index       uint64 // the transaction's place in the block
//	Block       Header
//	Head        Head
//
//	// Verify checks that the author signed the transaction, and that head covers it.
//	Verify(head Head) error
//
// [Node.Receipt] gives one that leads to a later head.
type Receipt = chain.Receipt

// An Extension proves that one history begins with another. Keep it as JSON. Beside
// the hashes of the proof it has
//
//	Ledger   Hash
//	From, To Head
//
//	// Verify checks that To extends from.
//	Verify(from Head) error
type Extension = chain.Extension

// An Outcome is what became of one transaction. One of its fields is nil:
//
//	Receipt *Receipt
//	Err     error // the reason for refusing it
type Outcome = chain.Outcome

// Limits, in bytes.
const (
	// MaxPayload bounds one payload.
	MaxPayload = chain.MaxPayload
	// MaxBlock bounds a block, and one call of [Node.Append]. Each transaction counts
	// for its payload and 128 bytes.
	MaxBlock = chain.MaxBlockWeight
)

// AuthorOf returns the public half of a key.
func AuthorOf(key ed25519.PrivateKey) Author { return chain.AuthorOf(key) }

// Sign returns a transaction that is good on one ledger, at one place in its author's
// sequence. It shares payload.
func Sign(key ed25519.PrivateKey, ledger Hash, sequence uint64, payload []byte) Transaction {
	return chain.Sign(key, ledger, sequence, payload)
}
