package replica

import (
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
)

// Packets beyond these limits are dropped, as the network might have done.
const (
	maxHeldPackets    = 4096
	maxLinedUpPackets = 256 // for each peer
)

// outbox holds the engine's packets that cannot leave yet.
type outbox struct {
	held []engine.Packet // waiting for a write, oldest first
	// lines has, for each peer, the packets whose batches are being read, and those
	// that keep their place behind them.
	lines map[engine.NodeID][]*linedUp
}

type linedUp struct {
	packet enginePacket
	ready  bool // it has its batches
}

// takePackets is the one place where persist-before-send is enforced.
func (r *Replica) takePackets(packets []engine.Packet) {
	o, durable := &r.outbox, r.writes.durable
	ready := 0
	for ready < len(o.held) && o.held[ready].After <= durable {
		r.sendPacket(o.held[ready])
		ready++
	}
	o.held = slices.Delete(o.held, 0, ready)

	for _, p := range packets {
		if p.After <= durable {
			r.sendPacket(p)
		} else if len(o.held) < maxHeldPackets {
			o.held = append(o.held, p)
		}
	}
}

// keepsItsPlace reports whether a packet must not overtake batches that are being read
// for the same peer. A probe that did would make the peer report them lost. A vote or an
// acknowledgement, which is what waits for the disk, presumes nothing of them.
func keepsItsPlace(p engine.Packet) bool { return len(p.Batches) > 0 || !p.Urgent && p.After == 0 }

func (r *Replica) sendPacket(p engine.Packet) {
	o := &r.outbox
	batches, cached := r.writes.cached(p.Batches)
	packet := enginePacket{head: p.Head, batches: batches, urgent: p.Urgent && len(p.Batches) == 0}
	line := o.lines[p.To]
	if cached && (len(line) == 0 || !keepsItsPlace(p)) {
		r.send(p.To, packet)
		return
	}
	if len(line) == maxLinedUpPackets {
		return
	}
	// A packet with nothing to read takes no turn of the disk. If it did, probes would
	// delay each other's replies, which would call for more probes.
	waiting := &linedUp{packet: packet, ready: cached}
	loaded := func(batches [][]byte) {
		waiting.packet.batches, waiting.ready = batches, true
		r.advanceLine(p.To)
	}
	if cached || r.load(p.Batches, loaded) {
		if o.lines == nil {
			o.lines = map[engine.NodeID][]*linedUp{}
		}
		o.lines[p.To] = append(line, waiting)
	}
}

// advanceLine sends a peer's packets, up to the first whose batches are still being read.
func (r *Replica) advanceLine(to engine.NodeID) {
	line := r.outbox.lines[to]
	for ; len(line) > 0 && line[0].ready; line = line[1:] {
		r.send(to, line[0].packet)
	}
	if r.outbox.lines[to] = line; len(line) == 0 {
		delete(r.outbox.lines, to)
	}
}
