package chain

import (
	"bytes"
	"crypto/ed25519"

	"github.com/synod/synod/internal/base/wire"
)

// MaxPayload bounds a transaction's payload, in bytes.
const MaxPayload = 64 << 10

// overhead is no less than what a transaction's encoding adds to its payload, and
// minEncoded is the least that it adds.
const (
	overhead   = 128
	minEncoded = ed25519.PublicKeySize + ed25519.SignatureSize + 2
)

// A Transaction is a payload that its author has signed. It is encoded as
//
//	author(32) sequence payload signature(64)
type Transaction struct {
	Author    Author `json:"author"`
	Sequence  uint64 `json:"sequence"`
	Payload   []byte `json:"payload,omitempty"`
	Signature []byte `json:"signature"`
}

// Sign returns the transaction that has a place in its author's sequence on a ledger.
func Sign(key ed25519.PrivateKey, ledger Hash, sequence uint64, payload []byte) Transaction {
	tx := Transaction{Author: AuthorOf(key), Sequence: sequence, Payload: payload}
	tx.Signature = ed25519.Sign(key, Statement(ledger, tx))
	return tx
}

// AuthorOf returns the public half of a key.
func AuthorOf(key ed25519.PrivateKey) Author { return Author(key.Public().(ed25519.PublicKey)) }

// Statement returns the bytes that an author signs.
func Statement(ledger Hash, tx Transaction) []byte {
	const context = "synod ledger transaction 1\n"
	b := append(make([]byte, 0, Weight(tx)), context...)
	b = append(append(b, ledger[:]...), tx.Author[:]...)
	return append(wire.AppendWord(b, tx.Sequence), tx.Payload...)
}

// Weight is what a transaction counts for against a limit in bytes.
func Weight(tx Transaction) int { return len(tx.Payload) + overhead }

// Same reports whether two transactions are equal.
func Same(a, b Transaction) bool {
	return a.Author == b.Author && a.Sequence == b.Sequence && bytes.Equal(a.Signature, b.Signature) && bytes.Equal(a.Payload, b.Payload)
}

func appendTransaction(b []byte, tx Transaction) []byte {
	b = wire.AppendUint(append(b, tx.Author[:]...), tx.Sequence)
	return append(wire.AppendBytes(b, tx.Payload), tx.Signature...)
}

// AppendTransactions encodes a list, whose signatures have the right length.
func AppendTransactions(b []byte, txs []Transaction) []byte {
	return wire.AppendList(b, txs, appendTransaction)
}

// ReadTransactions decodes a list that would fit a block, and shares in's bytes.
func ReadTransactions(in *wire.Reader) []Transaction {
	txs := make([]Transaction, in.Count(minEncoded))
	for i := range txs {
		tx := &txs[i]
		copy(tx.Author[:], in.Take(len(tx.Author)))
		tx.Sequence, tx.Payload, tx.Signature = in.Uint(), in.Bytes(), in.Take(ed25519.SignatureSize)
	}
	if Fitting(txs) < len(txs) {
		in.Fail()
	}
	return txs
}

// Fitting returns how many of the first transactions fit in one block.
func Fitting(txs []Transaction) int {
	weight := 0
	for i, tx := range txs {
		if weight += Weight(tx); weight > MaxBlockWeight {
			return i
		}
	}
	return len(txs)
}
