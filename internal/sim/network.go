package sim

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
)

// Network describes how frames travel. It may be changed at any time. Chances
// are in thousandths.
type Network struct {
	// Latency is the usual delay. Frames on one link keep their order.
	Latency Span
	// Bandwidth, unless zero, is the bytes a second that each link carries. Urgent
	// frames are not counted, and do not wait for the others.
	Bandwidth int
	// Loss and Duplication are the chances that a frame arrives never or twice.
	Loss, Duplication int
	// Straggling is the chance that a frame takes Detour, and is overtaken.
	Straggling int
	Detour     Span
	// Filter, if set, may forbid a frame. It is asked when the frame is sent.
	Filter func(*Packet) bool

	sent uint64
}

// A Packet is a frame on its way. Nobody may change Frame.
type Packet struct {
	ID       uint64 // equal for a packet and its duplicate
	From, To *Node
	Frame    []byte

	urgent bool
	needs  version.Number
}

// maxQueued bounds the frames that wait for a slow link. More are dropped.
const maxQueued = 4096

// slicesPerSecond is how often a frame that is leaving notices a change of bandwidth.
const slicesPerSecond = 10

// link is the state of the way from one node to another.
type link struct {
	cuts     int           // faults may overlap
	freeAt   time.Duration // when the last frame that keeps its order arrives
	queued   []*Packet     // for lack of bandwidth; the first is leaving
	departed int           // the bytes of the first that have left
}

func (n *Node) linkTo(to *Node) *link {
	for len(n.links) <= to.index {
		n.links = append(n.links, new(link))
	}
	return n.links[to.index]
}

// Cut stops the frames that this node sends to another, until a matching Mend.
func (n *Node) Cut(to *Node) { n.linkTo(to).cuts++ }

// Mend undoes one Cut.
func (n *Node) Mend(to *Node) {
	l := n.linkTo(to)
	l.cuts = max(l.cuts-1, 0)
}

func (w *World) chance(thousandths int) bool {
	return thousandths > 0 && w.Rand.IntN(1000) < thousandths
}

func (w *World) send(from *Node, s process.Send) {
	to := w.nodes[s.To]
	if to == nil {
		return
	}
	frame := s.Parts[0]
	if len(s.Parts) > 1 {
		frame = slices.Concat(s.Parts...)
	}
	if len(frame) > process.MaxFrame {
		panic("sim: a frame exceeds process.MaxFrame")
	}
	if from.Alter != nil {
		frame = from.Alter(frame)
	}
	w.post(&Packet{From: from, To: to, Frame: frame, urgent: s.Urgent, needs: s.Needs})
	if to.twin != nil && to.twin.Running() {
		w.post(&Packet{From: from, To: to.twin, Frame: frame, urgent: s.Urgent, needs: s.Needs})
	}
}

func (w *World) post(p *Packet) {
	net, from, to := &w.Network, p.From, p.To
	net.sent++
	p.ID = net.sent
	w.Note(uint64(crc32.Checksum(p.Frame, castagnoli))<<16 | uint64(to.index))
	if w.OnPacket != nil {
		w.OnPacket(p)
	}
	w.tracePacket("send", p, from, to)
	if from.linkTo(to).cuts > 0 || net.Filter != nil && !net.Filter(p) || w.chance(net.Loss) {
		return
	}
	w.Carry(p)
	if w.chance(net.Duplication) {
		w.Carry(p)
	}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Carry puts a packet on its way, past any cut. A script uses it to deliver,
// late or again, one that its Filter kept.
func (w *World) Carry(p *Packet) {
	switch l := p.From.linkTo(p.To); {
	case p.urgent, w.Network.Bandwidth == 0 && len(l.queued) == 0:
		w.propagate(l, p)
	case len(l.queued) < maxQueued:
		if l.queued = append(l.queued, p); len(l.queued) == 1 {
			w.transmit(l)
		}
	}
}

// transmit lets the queued frames leave, a slice at a time and each slice at the bandwidth
// of its moment. A large frame thus holds up no link that has become fast again.
func (w *World) transmit(l *link) {
	slice := len(l.queued[0].Frame) - l.departed
	var takes time.Duration
	if rate := w.Network.Bandwidth; rate > 0 {
		slice = min(slice, max(rate/slicesPerSecond, 1))
		takes = time.Duration(slice) * time.Second / time.Duration(rate)
	}
	w.queue.push(w.now+takes, departure(func() {
		if l.departed += slice; l.departed == len(l.queued[0].Frame) {
			w.propagate(l, l.queued[0])
			l.queued, l.departed = l.queued[1:], 0
		}
		if len(l.queued) > 0 {
			w.transmit(l)
		}
	}))
}

// A departure is that of a slice from a slow link. It is no timer, so it cannot be called off.
type departure func()

func (d departure) happen() { d() }

func (w *World) propagate(l *link, p *Packet) {
	net := &w.Network
	if w.chance(net.Straggling) {
		w.queue.push(w.now+net.Detour.Draw(w.Rand), p)
		return
	}
	l.freeAt = max(l.freeAt, w.now+net.Latency.Draw(w.Rand))
	w.queue.push(l.freeAt, p)
}

func (p *Packet) happen() {
	if !p.To.Running() || p.To.Speaks != 0 && p.needs > p.To.Speaks {
		return
	}
	p.To.world.tracePacket("receive", p, p.To, p.From)
	p.To.deliver(process.Message{From: p.From.Addr, Name: p.From.Name, Key: p.From.Key, Link: process.Link(p.From.index), Frame: p.Frame})
}
