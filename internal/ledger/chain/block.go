package chain

import (
	"crypto/sha256"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/wire"
)

// MaxBlockWeight bounds the sum of the Weight of a block's transactions.
const MaxBlockWeight = 1 << 20

// HeaderSize is the length of an encoded header: its fields in order, with each
// number as eight bytes, little-endian.
const HeaderSize = 2*sha256.Size + 6*8

// maxEncodedBlock bounds the encoding of a block.
const maxEncodedBlock = HeaderSize + 8 + MaxBlockWeight

// A Header places a block in its chain. Numbers that may be too large for a float
// are strings in JSON.
type Header struct {
	Height uint64 `json:"height"`
	Parent Hash   `json:"parent"`
	// Time is log time. Under proof of work it is the miner's clock, from 1970.
	Time time.Duration `json:"time,string"`
	// Root is that of the Merkle tree of the block's Count transactions.
	Root  Hash   `json:"root"`
	Count uint64 `json:"count"`
	// Difficulty is how many hashes such a block takes on average, and Work its
	// sum over the chain up to here. Under an engine they and Nonce are zero.
	Difficulty uint64 `json:"difficulty,omitempty,string"`
	Work       uint64 `json:"work,omitempty,string"`
	Nonce      uint64 `json:"nonce,omitempty,string"`
}

// Hash identifies the block. It is also the block's leaf in the ledger's tree.
func (h Header) Hash() Hash {
	var leaf [1 + HeaderSize]byte // a leaf starts with a zero
	return sha256.Sum256(appendHeader(leaf[:1], h))
}

// A Block is a header and the transactions that it stands for.
type Block struct {
	Header       `json:"header"`
	Transactions []Transaction `json:"transactions"`
}

// NewBlock returns the block that follows parent. It bears no work.
func NewBlock(parent Header, at time.Duration, txs []Transaction) Block {
	header := Header{Height: parent.Height + 1, Parent: parent.Hash(), Time: at, Root: treeOf(txs).root(len(txs)), Count: uint64(len(txs))}
	return Block{header, txs}
}

// BlockWeight is what a block counts for against a limit in bytes.
func BlockWeight(b Block) int {
	weight := 4 * HeaderSize
	for _, tx := range b.Transactions {
		weight += Weight(tx)
	}
	return weight
}

func appendHeader(b []byte, h Header) []byte {
	b = append(wire.AppendWord(b, h.Height), h.Parent[:]...)
	b = append(wire.AppendWord(b, uint64(h.Time)), h.Root[:]...)
	return wire.AppendWord(wire.AppendWord(wire.AppendWord(wire.AppendWord(b, h.Count), h.Difficulty), h.Work), h.Nonce)
}

// ReadHash reads the 32 bytes of a hash.
func ReadHash(in *wire.Reader) (h Hash) {
	copy(h[:], in.Take(len(h)))
	return h
}

func readHeader(in *wire.Reader) Header {
	return Header{
		Height: in.Word(), Parent: ReadHash(in), Time: time.Duration(in.Word()), Root: ReadHash(in),
		Count: in.Word(), Difficulty: in.Word(), Work: in.Word(), Nonce: in.Word(),
	}
}

// AppendBlock encodes a block.
func AppendBlock(b []byte, block Block) []byte {
	return AppendTransactions(appendHeader(b, block.Header), block.Transactions)
}

// ReadBlock undoes AppendBlock, and shares in's bytes.
func ReadBlock(in *wire.Reader) Block { return Block{readHeader(in), ReadTransactions(in)} }

// A blockTree is the whole Merkle tree of a block, in tlog's order. As it cannot
// fail to be read, nor can tlog's functions on it.
type blockTree []tlog.Hash

func (t blockTree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	return lists.Map(indexes, func(index int64) tlog.Hash { return t[index] }), nil
}

func treeOf(txs []Transaction) *blockTree {
	t := make(blockTree, 0, 2*len(txs))
	var leaf []byte
	for i, tx := range txs {
		leaf = appendTransaction(leaf[:0], tx)
		hashes, _ := tlog.StoredHashes(int64(i), leaf, &t)
		t = append(t, hashes...)
	}
	return &t
}

func (t blockTree) root(leaves int) Hash {
	root, _ := tlog.TreeHash(int64(leaves), t)
	return Hash(root)
}
