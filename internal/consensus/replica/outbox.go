package replica

import (
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/wal"
)

// outbox holds the engine's packets that cannot leave yet.
type outbox struct {
	log    *wal.Log
	limits *Limits
	send   func(to engine.NodeID, f frame)

	held []engine.Packet // waiting for a write, oldest first
	// lines has, for each peer, the packets whose batches are being read, and those
	// that keep their place behind them.
	lines map[engine.NodeID][]*linedUp
}

type linedUp struct {
	packet enginePacket
	ready  bool // it has its batches
}

// take is the one place where persist-before-send is enforced.
func (o *outbox) take(packets []engine.Packet) {
	durable := o.log.Durable()
	ready := 0
	for ready < len(o.held) && o.held[ready].After <= durable {
		o.sendPacket(o.held[ready])
		ready++
	}
	o.held = slices.Delete(o.held, 0, ready)

	for _, p := range packets {
		if p.After <= durable {
			o.sendPacket(p)
		} else if len(o.held) < o.limits.HeldPackets {
			o.held = append(o.held, p)
		}
	}
}

// keepsItsPlace reports whether a packet must not overtake batches that are being read
// for the same peer. A probe that did would make the peer report them lost. A vote or an
// acknowledgement, which is what waits for the disk, presumes nothing of them.
func keepsItsPlace(p engine.Packet) bool { return len(p.Batches) > 0 || !p.Urgent && p.After == 0 }

func (o *outbox) sendPacket(p engine.Packet) {
	batches, cached := o.log.Cached(p.Batches)
	packet := enginePacket{head: p.Head, batches: batches, urgent: p.Urgent && len(p.Batches) == 0}
	line := o.lines[p.To]
	if cached && (len(line) == 0 || !keepsItsPlace(p)) {
		o.send(p.To, packet)
		return
	}
	if len(line) == o.longestLine() {
		return
	}
	// A packet with nothing to read takes no turn of the disk. If it did, probes would
	// delay each other's replies, which would call for more probes.
	waiting := &linedUp{packet: packet, ready: cached}
	loaded := func(batches [][]byte) {
		waiting.packet.batches, waiting.ready = batches, true
		o.advanceLine(p.To)
	}
	if cached || o.log.Load(p.Batches, loaded) {
		o.lines[p.To] = append(line, waiting)
	}
}

// longestLine has room for a window of packets, which are half full on average. If part of every
// window were dropped, a peer that is behind could gain less in a round trip than the log grows.
func (o *outbox) longestLine() int {
	return max(o.limits.LinedUpPackets, int(2*o.limits.WindowBytes/o.limits.PacketBytes))
}

// advanceLine sends a peer's packets, up to the first whose batches are still being read.
func (o *outbox) advanceLine(to engine.NodeID) {
	line := o.lines[to]
	for ; len(line) > 0 && line[0].ready; line = line[1:] {
		o.send(to, line[0].packet)
	}
	if o.lines[to] = line; len(line) == 0 {
		delete(o.lines, to)
	}
}
