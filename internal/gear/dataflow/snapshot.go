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
	// MaxTimeout bounds SnapshotRequest.Timeout.
	MaxTimeout = time.Hour

	maxSnapshots = 256     // under way at one node
	maxBacklog   = 1 << 16 // messages on a link, beyond which it gets no marker
	maxOrigins   = 1 << 16
)

type snapshotID struct {
	origin              string
	incarnation, number uint64
}

func (id snapshotID) message(kind byte) []byte {
	return wire.AppendUint(wire.AppendWord(wire.AppendBytes([]byte{kind}, id.origin), id.incarnation), id.number)
}

func readSnapshotID(r *wire.Reader) snapshotID { return snapshotID{r.Text(), r.Word(), r.Uint()} }

// A recording is a node's share in one snapshot.
type recording struct {
	id      snapshotID
	timeout time.Duration
	began   process.Time
	fault   string // the first, here or below

	recorder
	open     []*link // whose marker is yet to come
	handedIn bool

	parent   *link // nil at the origin
	children []*link
	request  *SnapshotRequest // at the origin
	parts    []Part           // at the origin
}

func (s *recording) abort(format string, args ...any) {
	s.fault = cmp.Or(s.fault, fmt.Sprintf(format, args...))
}

func without(links []*link, l *link) []*link {
	return slices.DeleteFunc(links, func(other *link) bool { return other == l })
}

// A snapshotter passes markers and parts between nodes.
type snapshotter struct {
	*env
	neighbours  *neighbours
	termination *termination
	recordings  *recordings
	record      func(values bool) recorder

	last uint64                // the number of this node's latest
	seen map[string]snapshotID // the latest of each origin
}

// tookPart rests on the order of markers: those of one origin first reach a node in
// the order of their numbers.
func (sn *snapshotter) tookPart(id snapshotID) bool {
	last := sn.seen[id.origin]
	return last.incarnation == id.incarnation && last.number >= id.number
}

func (sn *snapshotter) start(e *SnapshotRequest) {
	if len(sn.recordings.underWay) >= maxSnapshots {
		e.Snapshot = &Snapshot{Verdict: Unknown, Aborted: fmt.Sprintf("%s is in %d snapshots already", sn.cfg.Name, maxSnapshots)}
		sn.out.Output(e)
		return
	}
	sn.last++
	id := snapshotID{sn.cfg.Name, sn.cfg.Incarnation, sn.last}
	sn.join(&recording{id: id, timeout: min(max(e.Timeout, 1), MaxTimeout), request: e}, e.Values)
}

// join records the node's state and sends the markers.
func (sn *snapshotter) join(s *recording, values bool) {
	if len(sn.seen) >= maxOrigins {
		clear(sn.seen)
	}
	sn.seen[s.id.origin], sn.recordings.underWay, s.began = s.id, append(sn.recordings.underWay, s), sn.now
	s.recorder = sn.record(values)
	for _, l := range sn.neighbours.links {
		switch {
		case l.departed:
			s.abort("%s has left", l.Name)
			continue
		case l.stream.len() >= maxBacklog && l != s.parent:
			s.abort("%s has not answered %s", l.Name, sn.cfg.Name)
			continue
		case l != s.parent:
			s.open = append(s.open, l)
		}
		m := wire.AppendBool(wire.AppendInt(s.id.message(kindMarker), s.timeout), values)
		l.send(wire.AppendBool(m, l == s.parent), 0)
	}
}

func (sn *snapshotter) onMarker(l *link, r *wire.Reader) {
	id, timeout, values, fromChild := readSnapshotID(r), time.Duration(r.Int()), r.Bool(), r.Bool()
	switch s := sn.recordings.find(id); {
	case r.Finish() != nil, timeout <= 0, timeout > MaxTimeout:
		r.Fail()
	case s != nil && slices.Contains(s.open, l):
		if s.open = without(s.open, l); fromChild {
			s.children = append(s.children, l)
		}
	case sn.tookPart(id), fromChild, id.origin == sn.cfg.Name, len(sn.recordings.underWay) >= maxSnapshots:
		l.send(id.message(kindDeclined), 0)
	default:
		sn.join(&recording{id: id, timeout: timeout, parent: l}, values)
	}
}

func (sn *snapshotter) onDeclined(l *link, r *wire.Reader) {
	if s := sn.recordings.find(readSnapshotID(r)); r.Finish() == nil && s != nil && slices.Contains(s.open, l) {
		s.open = without(s.open, l)
		s.abort("%s could not record its link to %s", l.Name, sn.cfg.Name)
	}
}

func (sn *snapshotter) onPart(r *wire.Reader) {
	if s, encoded := sn.recordings.find(readSnapshotID(r)), r.Bytes(); r.Finish() == nil && s != nil {
		sn.passUp(s, encoded)
	}
}

func (sn *snapshotter) passUp(s *recording, encoded []byte) {
	if s.parent != nil {
		s.parent.send(wire.AppendBytes(s.id.message(kindPart), encoded), 0)
		return
	}
	var part Part
	if err := Decode(encoded, &part); err != nil {
		s.abort("a node sent a malformed part")
		return
	}
	s.parts = append(s.parts, part)
}

func (sn *snapshotter) onDone(l *link, r *wire.Reader) {
	if s, fault := sn.recordings.find(readSnapshotID(r)), r.Text(); r.Finish() == nil && s != nil {
		s.children, s.fault = without(s.children, l), cmp.Or(s.fault, fault)
	}
}

// abort faults the snapshots that still needed a link.
func (sn *snapshotter) abort(l *link, why string) {
	sn.recordings.underWay = slices.DeleteFunc(sn.recordings.underWay, func(s *recording) bool { return s.parent == l })
	for _, s := range sn.recordings.underWay {
		if slices.Contains(s.open, l) || slices.Contains(s.children, l) {
			s.open, s.children = without(s.open, l), without(s.children, l)
			s.abort("%s %s", l.Name, why)
		}
	}
}

// advance returns when the first of them times out.
func (sn *snapshotter) advance() process.Time {
	wake := process.Never
	for i := 0; i < len(sn.recordings.underWay); {
		s := sn.recordings.underWay[i]
		if !s.handedIn && (len(s.open)+len(s.running) == 0 || sn.now >= s.deadline()) {
			sn.handIn(s)
		}
		if s.handedIn && (len(s.children) == 0 || sn.now >= s.deadline()) {
			sn.recordings.underWay = slices.Delete(sn.recordings.underWay, i, i+1)
			sn.complete(s)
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
		return s.began.Add(2 * s.timeout)
	}
	return s.began.Add(s.timeout)
}

func (sn *snapshotter) handIn(s *recording) {
	if len(s.open) > 0 {
		s.abort("%s has not answered %s", s.open[0].Name, sn.cfg.Name)
	}
	if len(s.running) > 0 {
		s.abort("gear %q at %s is still running", s.running[0].Gear.Name, sn.cfg.Name)
	}
	s.open, s.running, s.handedIn = nil, nil, true
	encoded, err := s.encode()
	if err != nil {
		s.abort("%s: %v", sn.cfg.Name, err)
	}
	if encoded != nil {
		sn.passUp(s, encoded)
	}
}

func (sn *snapshotter) complete(s *recording) {
	if len(s.children) > 0 {
		s.abort("%s has not answered %s", s.children[0].Name, sn.cfg.Name)
	}
	if s.parent != nil {
		s.parent.send(wire.AppendBytes(s.id.message(kindDone), s.fault), 0)
		return
	}
	slices.SortFunc(s.parts, func(a, b Part) int { return cmp.Compare(a.Node, b.Node) })
	snapshot := &Snapshot{Aborted: s.fault, Parts: s.parts}
	snapshot.Verdict = snapshot.judge()
	if s.request.Announce && snapshot.Verdict.Stable() {
		sn.termination.announce(s.id, snapshot.outcome(), nil)
	}
	s.request.Snapshot = snapshot
	sn.out.Output(s.request)
}

func (sn *snapshotter) onOutcome(l *link, r *wire.Reader) {
	id, o := readSnapshotID(r), &Outcome{Verdict(r.Text()), r.Bool(), r.Text()}
	if r.Finish() == nil && sn.termination.sealed && sn.tookPart(id) {
		sn.termination.announce(id, o, l)
	}
}
