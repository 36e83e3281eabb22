package dataflow

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
)

// A node records its state at the first marker, sends one down every link, and
// records each link until a marker comes up it. The links of the first markers form
// a tree, up which the parts travel to the origin.
//
// A snapshot is whole only if each node had a marker from every link that it had
// when it recorded. Anything else is a fault, which aborts it. The parts are still
// gathered, because a network that is cut is the one that people want to see.

const (
	// MaxPatience bounds Survey.Patience.
	MaxPatience = time.Hour

	maxSnapshots = 256     // under way at one node
	maxBacklog   = 1 << 16 // messages on a link, beyond which it gets no marker
	maxOrigins   = 1 << 16
)

type snapshotID struct {
	origin        string
	epoch, number uint64
}

func (id snapshotID) message(kind byte) []byte {
	return wire.AppendUint(wire.AppendWord(wire.AppendBytes([]byte{kind}, id.origin), id.epoch), id.number)
}

func readSnapshotID(r *wire.Reader) snapshotID { return snapshotID{r.Text(), r.Word(), r.Uint()} }

// A recording is a node's share in one snapshot.
type recording struct {
	id       snapshotID
	patience time.Duration
	began    process.Time
	fault    string // the first, here or below

	recorder
	open     []*link // whose marker is yet to come
	handedIn bool

	parent   *link // nil at the origin
	children []*link
	survey   *Survey // at the origin
	parts    []Part  // at the origin
}

func (s *recording) abort(format string, args ...any) {
	s.fault = cmp.Or(s.fault, fmt.Sprintf(format, args...))
}

func without(links []*link, l *link) []*link {
	return slices.DeleteFunc(links, func(other *link) bool { return other == l })
}

func (n *Node) recording(id snapshotID) *recording {
	if i := slices.IndexFunc(n.snapshots, func(s *recording) bool { return s.id == id }); i >= 0 {
		return n.snapshots[i]
	}
	return nil
}

// tookPart rests on the order of markers: those of one origin first reach a node in
// the order of their numbers.
func (n *Node) tookPart(id snapshotID) bool {
	last := n.seen[id.origin]
	return last.epoch == id.epoch && last.number >= id.number
}

func (n *Node) survey(e *Survey) {
	if len(n.snapshots) >= maxSnapshots {
		e.Snapshot = &Snapshot{Verdict: Unknown, Aborted: fmt.Sprintf("%s is in %d snapshots already", n.cfg.Name, maxSnapshots)}
		n.out.Output(e)
		return
	}
	n.lastSnapshot++
	id := snapshotID{n.cfg.Name, n.cfg.Epoch, n.lastSnapshot}
	n.join(&recording{id: id, patience: min(max(e.Patience, 1), MaxPatience), survey: e}, e.Values)
}

// join records the node's state and sends the markers.
func (n *Node) join(s *recording, values bool) {
	if len(n.seen) >= maxOrigins {
		clear(n.seen)
	}
	n.seen[s.id.origin], n.snapshots, s.began = s.id, append(n.snapshots, s), n.now
	s.recorder = n.record(values)
	for _, l := range n.links {
		switch {
		case l.departed:
			s.abort("%s has left", l.Name)
			continue
		case l.stream.len() >= maxBacklog && l != s.parent:
			s.abort("%s has not answered %s", l.Name, n.cfg.Name)
			continue
		case l != s.parent:
			s.open = append(s.open, l)
		}
		m := wire.AppendBool(wire.AppendInt(s.id.message(kindMarker), s.patience), values)
		n.send(l, wire.AppendBool(m, l == s.parent), 0)
	}
}

func (n *Node) onMarker(l *link, r *wire.Reader) {
	id, patience, values, fromChild := readSnapshotID(r), time.Duration(r.Int()), r.Bool(), r.Bool()
	switch s := n.recording(id); {
	case r.Finish() != nil, patience <= 0, patience > MaxPatience:
		r.Fail()
	case s != nil && slices.Contains(s.open, l):
		if s.open = without(s.open, l); fromChild {
			s.children = append(s.children, l)
		}
	case n.tookPart(id), fromChild, id.origin == n.cfg.Name, len(n.snapshots) >= maxSnapshots:
		n.send(l, id.message(kindDeclined), 0)
	default:
		n.join(&recording{id: id, patience: patience, parent: l}, values)
	}
}

func (n *Node) onDeclined(l *link, r *wire.Reader) {
	if s := n.recording(readSnapshotID(r)); r.Finish() == nil && s != nil && slices.Contains(s.open, l) {
		s.open = without(s.open, l)
		s.abort("%s could not record its link to %s", l.Name, n.cfg.Name)
	}
}

func (n *Node) onPart(r *wire.Reader) {
	if s, encoded := n.recording(readSnapshotID(r)), r.Bytes(); r.Finish() == nil && s != nil {
		n.passUp(s, encoded)
	}
}

func (n *Node) passUp(s *recording, encoded []byte) {
	if s.parent != nil {
		n.send(s.parent, wire.AppendBytes(s.id.message(kindPart), encoded), 0)
		return
	}
	var part Part
	if err := Decode(encoded, &part); err != nil {
		s.abort("a node sent a malformed part")
		return
	}
	s.parts = append(s.parts, part)
}

func (n *Node) onDone(l *link, r *wire.Reader) {
	if s, fault := n.recording(readSnapshotID(r)), r.Text(); r.Finish() == nil && s != nil {
		s.children, s.fault = without(s.children, l), cmp.Or(s.fault, fault)
	}
}

// abortSnapshots faults the snapshots that still needed a link.
func (n *Node) abortSnapshots(l *link, why string) {
	n.snapshots = slices.DeleteFunc(n.snapshots, func(s *recording) bool { return s.parent == l })
	for _, s := range n.snapshots {
		if slices.Contains(s.open, l) || slices.Contains(s.children, l) {
			s.open, s.children = without(s.open, l), without(s.children, l)
			s.abort("%s %s", l.Name, why)
		}
	}
}

// advanceSnapshots returns when the first of them runs out of patience.
func (n *Node) advanceSnapshots() process.Time {
	wake := process.Never
	for i := 0; i < len(n.snapshots); {
		s := n.snapshots[i]
		if !s.handedIn && (len(s.open)+len(s.running) == 0 || n.now >= s.deadline()) {
			n.handIn(s)
		}
		if s.handedIn && (len(s.children) == 0 || n.now >= s.deadline()) {
			n.snapshots = slices.Delete(n.snapshots, i, i+1)
			n.complete(s)
			continue
		}
		wake = min(wake, s.deadline())
		i++
	}
	return wake
}

// deadline gives the children, who began later, time to hand in what they have.
func (s *recording) deadline() process.Time {
	if s.handedIn {
		return s.began.Add(2 * s.patience)
	}
	return s.began.Add(s.patience)
}

func (n *Node) handIn(s *recording) {
	if len(s.open) > 0 {
		s.abort("%s has not answered %s", s.open[0].Name, n.cfg.Name)
	}
	if len(s.running) > 0 {
		s.abort("gear %q at %s is still running", s.running[0].Gear.Name, n.cfg.Name)
	}
	s.open, s.running, s.handedIn = nil, nil, true
	encoded, err := s.encode()
	if err != nil {
		s.abort("%s: %v", n.cfg.Name, err)
	}
	if encoded != nil {
		n.passUp(s, encoded)
	}
}

func (n *Node) complete(s *recording) {
	if len(s.children) > 0 {
		s.abort("%s has not answered %s", s.children[0].Name, n.cfg.Name)
	}
	if s.parent != nil {
		n.send(s.parent, wire.AppendBytes(s.id.message(kindDone), s.fault), 0)
		return
	}
	slices.SortFunc(s.parts, func(a, b Part) int { return cmp.Compare(a.Node, b.Node) })
	snapshot := &Snapshot{Aborted: s.fault, Parts: s.parts}
	snapshot.Verdict = snapshot.judge()
	if s.survey.Announce && snapshot.Verdict.Stable() {
		n.announce(s.id, snapshot.outcome(), nil)
	}
	s.survey.Snapshot = snapshot
	n.out.Output(s.survey)
}
