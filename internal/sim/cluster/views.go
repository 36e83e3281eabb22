package cluster

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/machine"
)

// A viewWatch stands in for a frozen state. It takes its sample when it is written,
// and so catches one that later commands have changed.
type viewWatch struct {
	of       *machineWatch
	inner    io.WriterTo
	archived archive.Prefix
	steps    int
	restored bool
	closed   bool
}

func (w *machineWatch) Freeze() io.WriterTo {
	v := &viewWatch{of: w, inner: w.inner.Freeze(), archived: w.archive.Prefix(), steps: w.steps, restored: w.restored}
	w.member.cluster.views = append(w.member.cluster.views, v)
	return v
}

func (v *viewWatch) WriteTo(out io.Writer) (int64, error) {
	if m := v.of.member; v.closed {
		m.cluster.Violate(ViewClosed, "%s wrote a frozen view that it had closed", m.Name)
	}
	if err := binary.Write(out, binary.LittleEndian, int64(v.steps)|v.of.spoilt); err != nil {
		return 0, err
	}
	size, err := v.of.sample(v.inner, v.archived, out, v.steps, v.restored)
	return 8 + size, err
}

func (v *viewWatch) Close() error {
	c := v.of.member.cluster
	if v.closed {
		c.Violate(ViewClosed, "%s closed a frozen view twice", v.of.member.Name)
		return nil
	}
	v.closed, c.views = true, slices.DeleteFunc(c.views, func(other *viewWatch) bool { return other == v })
	return machine.CloseFrozen(v.inner)
}

// checkViewsAreClosed is for a member whose process has just ended.
func (w *machineWatch) checkViewsAreClosed() {
	if m := w.member; slices.ContainsFunc(m.cluster.views, func(v *viewWatch) bool { return v.of == w }) {
		m.cluster.Violate(ViewClosed, "%s ended with a frozen view open", m.Name)
	}
}

// CloseViews closes the frozen views that members still hold. No process may run afterwards.
func (c *Cluster) CloseViews() {
	for len(c.views) > 0 {
		Discard(c.views[0])
	}
}

// Discard closes a view. As on a real member, a failure to do so spoils nothing.
func Discard(view io.WriterTo) { _ = machine.CloseFrozen(view) }

// writeOnce writes a view, and closes it.
func writeOnce(view io.WriterTo, out io.Writer) (int64, error) {
	defer Discard(view)
	return view.WriteTo(out)
}
