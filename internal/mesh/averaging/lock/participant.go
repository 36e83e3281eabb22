package lock

import "github.com/synod/synod/internal/base/process"

func (n *Node) onGet(now process.Time, from int, out *process.Effects) {
	if n.role != free {
		n.stats.Occupied++
		n.send(from, OCU, Colour{}, out)
		return
	}
	n.role, n.holder, n.deadline = participant, from, now.Add(lockRounds*n.config.Round)
	if n.config.Original {
		n.deadline = process.Never
	}
	n.send(from, RES, n.colour, out)
}

// onVerdict takes a PUT or a NOT.
func (n *Node) onVerdict(now process.Time, from int, frame Frame, out *process.Effects) {
	if n.role != participant || n.holder != from {
		return
	}
	if frame.Kind == PUT {
		n.take(frame.Colour, out)
	}
	n.release(now)
}
