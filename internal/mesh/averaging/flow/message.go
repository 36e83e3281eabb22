package flow

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/mesh/averaging"
)

// A message is all that a node has to say to one neighbour. Numbers are varints,
// and a mass is its sum and its weight:
//
//	calm length, then that many of: name hops flow estimate
type message struct {
	calm    int
	entries []entry // by name
}

// An entry is one quantity on one link.
type entry struct {
	name     string
	hops     int  // from the sender to the nearest reading
	flow     mass // from the sender to the receiver
	estimate mass // the sender's
}

func (m message) append(b []byte) []byte {
	return wire.AppendList(wire.AppendCount(b, m.calm), m.entries, func(b []byte, e entry) []byte {
		return e.estimate.append(e.flow.append(wire.AppendCount(wire.AppendBytes(b, e.name), e.hops)))
	})
}

func (m mass) append(b []byte) []byte { return m.weight.Append(m.sum.Append(b)) }

func decode(state []byte) (message, error) {
	r := wire.NewReader(state)
	m := message{calm: readUpTo(r, calmHops)}
	previous := ""
	for range r.CountUpTo(averaging.MaxQuantities) {
		e := entry{r.Text(), readUpTo(r, forgetHops-1), readMass(r), readMass(r)}
		if e.name <= previous || averaging.CheckQuantityName(e.name) != nil {
			r.Fail()
			break
		}
		m.entries, previous = append(m.entries, e), e.name
	}
	return m, r.Finish()
}

func readMass(r *wire.Reader) mass { return mass{averaging.ReadWide(r), averaging.ReadWide(r)} }

func readUpTo(r *wire.Reader, limit uint64) int {
	n := r.Uint()
	if n > limit {
		r.Fail()
	}
	return int(min(n, limit))
}
