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
	b = wire.AppendCount(wire.AppendUint(wire.AppendBool(b, m.started), m.named), len(m.places))
	for _, p := range m.places {
		b = wire.AppendBytes(wire.AppendBytes(b, p.Name), p.Addr)
		b = wire.AppendBool(wire.AppendBytes(b, p.token), p.silent)
	}
	return bytes.NewReader(b)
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
	var places []place
	for range r.CountUpTo(MaxNodes) {
		places = append(places, place{Peer{r.Text(), r.Text()}, r.Text(), r.Bool()})
	}
	if r.Finish() != nil || plan.checkEdges() != nil || plan.Arity == 0 && len(places) != len(plan.Names) {
		return fmt.Errorf("the assignments: %w", wire.ErrMalformed)
	}
	m.reset(plan)
	m.places, m.started, m.named = places, started, named
	return nil
}
