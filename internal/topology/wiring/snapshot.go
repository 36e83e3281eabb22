package wiring

import (
	"bytes"
	"fmt"
	"io"

	"github.com/synod/synod/internal/base/wire"
)

const snapshotVersion = 1

// Freeze encodes the state at once, as it is small:
//
//	version, plan, started, named, places (name, address, token, silent)
func (m *Machine) Freeze() io.WriterTo {
	b := m.plan.appendTo([]byte{snapshotVersion})
	b = wire.AppendUint(wire.AppendBool(b, m.started), m.named)
	return bytes.NewReader(wire.AppendList(b, m.places, func(b []byte, p place) []byte {
		b = wire.AppendBytes(wire.AppendBytes(b, p.Name), p.Addr)
		return wire.AppendBool(wire.AppendBytes(b, p.token), p.silent)
	}))
}

// Restore replaces the state with one that Freeze wrote.
func (m *Machine) Restore(from io.Reader) error {
	b, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	r := wire.NewReader(b)
	if version := r.Byte(); version != snapshotVersion {
		return fmt.Errorf("the assignments have format %d, and this release reads format %d", version, snapshotVersion)
	}
	plan, started, named := readPlan(r), r.Bool(), r.Uint()
	places := wire.ReadList(r, MaxNodes, func() place { return place{Peer{r.Text(), r.Text()}, r.Text(), r.Bool()} })
	if r.Finish() != nil || plan.checkEdges() != nil || plan.Arity == 0 && len(places) != len(plan.Names) {
		return fmt.Errorf("the assignments: %w", wire.ErrMalformed)
	}
	m.reset(plan)
	m.places, m.started, m.named = places, started, named
	return nil
}
