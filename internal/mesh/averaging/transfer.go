package averaging

import (
	"bytes"
	"math"
)

const (
	pieceSize = MaxDatagram - 100 // the rest is for the header and the MAC
	maxPieces = 64                // the bits of a receipt

	// MaxState is the size limit of what a method posts.
	MaxState = maxPieces * pieceSize
)

// A piece is as much of one version of a state as a datagram holds.
type piece struct {
	version      uint64 // from 1
	index, count byte
	bytes        []byte
}

func (p piece) valid() bool {
	return p.version > 0 && p.index < p.count && p.count <= maxPieces && len(p.bytes) > 0 && len(p.bytes) <= pieceSize
}

// A receipt says which pieces of a version have arrived.
type receipt struct{ version, have uint64 }

func allPieces(count int) uint64 { return math.MaxUint64 >> (maxPieces - count) }

// An outbox sends the latest state until it is acknowledged.
type outbox struct {
	latest  []byte
	waiting bool // latest has no version yet

	sending []byte
	version uint64
	missing uint64 // the pieces that are not acknowledged
	turn    int    // the piece to try first
}

func (o *outbox) post(state []byte) {
	if len(state) == 0 || len(state) > MaxState {
		panic("averaging: a method posted a state that is empty or too large")
	}
	if !bytes.Equal(state, o.latest) {
		o.latest, o.waiting = append(o.latest[:0], state...), true
	}
}

func (o *outbox) busy() bool { return o.waiting || o.missing != 0 }

func (o *outbox) pieces() int { return (len(o.sending) + pieceSize - 1) / pieceSize }

// next returns the piece to send, or the zero piece. A state of several pieces
// is seen through to its end: were it replaced each round, none would arrive whole.
func (o *outbox) next() piece {
	if o.waiting && (o.missing == 0 || o.pieces() == 1) {
		o.sending, o.waiting = append(o.sending[:0], o.latest...), false
		o.version, o.missing, o.turn = o.version+1, allPieces(o.pieces()), 0
	}
	if o.missing == 0 {
		return piece{}
	}
	index := o.turn % o.pieces()
	for o.missing&(1<<index) == 0 {
		index = (index + 1) % o.pieces()
	}
	o.turn = index + 1
	rest := o.sending[index*pieceSize:]
	return piece{o.version, byte(index), byte(o.pieces()), rest[:min(len(rest), pieceSize)]}
}

func (o *outbox) acknowledge(r receipt) {
	if r.version == o.version {
		o.missing &^= r.have
	}
}

// An inbox puts the pieces of the newest version together.
type inbox struct {
	receipt receipt
	count   byte
	pieces  [][]byte
}

// add returns the state that p completes, if any.
func (in *inbox) add(p piece) []byte {
	if p.version > in.receipt.version {
		*in = inbox{receipt: receipt{version: p.version}, count: p.count}
	}
	if p.version != in.receipt.version || p.count != in.count || in.receipt.have&(1<<p.index) != 0 {
		return nil
	}
	in.receipt.have |= 1 << p.index
	if p.count == 1 {
		return p.bytes
	}
	if in.pieces == nil {
		in.pieces = make([][]byte, p.count)
	}
	in.pieces[p.index] = p.bytes
	if in.receipt.have != allPieces(int(p.count)) {
		return nil
	}
	state := bytes.Join(in.pieces, nil)
	in.pieces = nil
	return state
}
