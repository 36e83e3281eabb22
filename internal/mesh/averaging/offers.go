package averaging

import "math/rand/v2"

// offers picks which of the hellos heard on a link to echo. A recorded hello looks
// like a true one, so each distinct nonce heard since the last echo has the same
// chance, however often and in whatever order it came. Were the latest echoed, a
// replay after each true hello would keep the link shut.
type offers struct {
	chosen  nonce
	pending bool   // chosen has been heard since the last echo
	draw    uint64 // counts the echoes
}

func (o *offers) add(offer nonce) {
	if !o.pending || o.lot(offer) < o.lot(o.chosen) {
		o.chosen, o.pending = offer, true
	}
}

// lot is a hash of the offer that differs from one draw to the next.
func (o *offers) lot(offer nonce) uint64 { return rand.NewPCG(o.draw, uint64(offer)).Uint64() }

// next returns the offer to echo, which is the last one again if none has been heard since.
func (o *offers) next() nonce {
	o.pending, o.draw = false, o.draw+1
	return o.chosen
}
