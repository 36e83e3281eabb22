package tree

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/mesh/averaging"
)

// A message is all that a node has to say to one neighbour. Root and charge are
// words, truncated is a byte, and other numbers are varints:
//
//	message:  term root depth confirmed  edition totals  shape [charge totals]
//	totals:   nodes truncated length, then that many of: name sum weight count min max
type message struct {
	tree      treeID
	depth     uint64
	confirmed shape // to a child: the shape of its subtree that a settled answer covers
	answer    answer
	report    report // to the parent; zero to the others
}

func (m *message) append(b []byte) []byte {
	b = wire.AppendWord(wire.AppendUint(b, m.tree.term), m.tree.root)
	b = wire.AppendUint(wire.AppendUint(b, m.depth), m.confirmed)
	b = m.answer.totals.append(wire.AppendUint(b, m.answer.edition))
	if b = wire.AppendUint(b, m.report.shape); m.report.shape == 0 {
		return b
	}
	return m.report.totals.append(wire.AppendWord(b, m.report.charge))
}

func (t totals) append(b []byte) []byte {
	return wire.AppendList(wire.AppendBool(wire.AppendUint(b, t.nodes), t.truncated), t.quantities, func(b []byte, q total) []byte {
		b = q.weight.Append(q.sum.Append(wire.AppendBytes(b, q.name)))
		return wire.AppendInt(wire.AppendInt(wire.AppendUint(b, q.count), q.min), q.max)
	})
}

func decode(state []byte) (message, error) {
	r := wire.NewReader(state)
	m := message{tree: treeID{r.Uint(), rank(r.Word())}, depth: r.Uint(), confirmed: shape(r.Uint())}
	m.answer = answer{r.Uint(), readTotals(r)}
	if m.report.shape = shape(r.Uint()); m.report.shape != 0 {
		m.report.charge, m.report.totals = r.Word(), readTotals(r)
	}
	return m, r.Finish()
}

func readTotals(r *wire.Reader) totals {
	t := totals{nodes: r.Uint(), truncated: r.Bool()}
	previous := ""
	for range r.CountUpTo(averaging.MaxQuantities) {
		q := total{
			r.Text(), averaging.ReadWide(r), averaging.ReadWide(r),
			r.Uint(), averaging.Value(r.Int()), averaging.Value(r.Int()),
		}
		if q.name <= previous || averaging.CheckQuantityName(q.name) != nil || q.count > min(min(t.nodes, maxCount)*averaging.MaxReadings, maxCount) || q.min > q.max {
			r.Fail()
			break
		}
		t.quantities, previous = append(t.quantities, q), q.name
	}
	if t.nodes > maxCount {
		r.Fail()
	}
	return t
}
