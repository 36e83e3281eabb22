package pow

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/ledger/chain"
)

// Protocol names the frames that the nodes of one ledger exchange.
func Protocol(r *chain.Rules) string {
	protocol := "pow/1/" + r.ID.String()[:16]
	if isDrawn(r.Name) {
		protocol += "/" + r.Name
	}
	return protocol
}

// A frame is a kind, the work of the sender's best chain, and then for
//
//	kindHello         nothing
//	kindTip           count block...           the sender's new tip
//	kindWant          count (height hash)...   blocks that the sender has
//	kindBlocks        count block...           those after the highest that both have
//	kindTransactions  count transaction...
const (
	kindHello = iota + 1
	kindTip
	kindWant
	kindBlocks
	kindTransactions
)

// maxLandmarks is room for the best chain from its last final block, and a trail.
const maxLandmarks = chain.MaxDepth + 2

// A landmark names a block.
type landmark struct {
	height uint64
	hash   chain.Hash
}

type frame struct {
	kind      byte
	work      uint64
	blocks    []chain.Block
	landmarks []landmark
	txs       []chain.Transaction
}

// KindOf names the kind of an honest node's frame, for a trace.
func KindOf(encoded []byte) string {
	return [...]string{"hello", "tip", "want", "blocks", "transactions"}[encoded[0]-1]
}

func (f frame) encode() []byte {
	b := wire.AppendUint([]byte{f.kind}, f.work)
	switch f.kind {
	case kindTip, kindBlocks:
		b = wire.AppendList(b, f.blocks, chain.AppendBlock)
	case kindWant:
		b = wire.AppendList(b, f.landmarks, func(b []byte, l landmark) []byte { return append(wire.AppendUint(b, l.height), l.hash[:]...) })
	case kindTransactions:
		b = chain.AppendTransactions(b, f.txs)
	}
	return b
}

// readBlocks copies each block's bytes, which would otherwise keep all of in's in memory.
func readBlocks(in *wire.Reader) (blocks []chain.Block) {
	for range in.Count(chain.HeaderSize) {
		blocks = append(blocks, chain.ReadBlock(wire.NewReader(chain.AppendBlock(nil, chain.ReadBlock(in)))))
	}
	return blocks
}

func decode(encoded []byte) (frame, error) {
	in := wire.NewReader(encoded)
	f := frame{kind: in.Byte(), work: in.Uint()}
	switch f.kind {
	case kindHello:
	case kindTip, kindBlocks:
		f.blocks = readBlocks(in)
	case kindWant:
		f.landmarks = wire.ReadList(in, maxLandmarks, func() landmark { return landmark{in.Uint(), chain.ReadHash(in)} })
	case kindTransactions:
		f.txs = chain.ReadTransactions(in)
	default:
		in.Fail()
	}
	if len(encoded) > maxFrame {
		in.Fail()
	}
	return f, in.Finish()
}
