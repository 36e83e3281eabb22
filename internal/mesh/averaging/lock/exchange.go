package lock

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
)

// An answer is what one neighbour has said in this exchange.
type answer struct {
	given  bool
	joined bool // it was RES
	colour Colour
}

func (n *Node) begin(now process.Time, out *process.Effects) {
	n.role, n.deadline = initiator, now.Add(exchangeRounds*n.config.Round)
	n.stats.Exchanges++
	clear(n.answers)
	n.sendAll(GET, Colour{}, out)
}

// onAnswer takes a RES or an OCU. Only a neighbour's first counts, since a send
// that is retried may arrive twice.
func (n *Node) onAnswer(now process.Time, from int, frame Frame, out *process.Effects) {
	if n.role != initiator || n.answers[from].given {
		return
	}
	n.answers[from] = answer{given: true, joined: frame.Kind == RES, colour: frame.Colour}
	if !slices.ContainsFunc(n.answers, func(a answer) bool { return !a.given }) {
		n.conclude(out)
		n.release(now)
	}
}

func (n *Node) conclude(out *process.Effects) {
	colours := []Colour{n.colour}
	for _, a := range n.answers {
		if a.joined {
			colours = append(colours, a.colour)
		}
	}
	mean, _ := divide(colours)
	compared := colours
	if n.config.Original {
		compared = []Colour{n.colour, mean}
	}
	if spread(compared) < n.config.Threshold {
		n.sendAll(NOT, Colour{}, out)
		return
	}
	n.stats.Averaged++
	if n.config.Original {
		n.take(mean, out)
		n.sendAll(PUT, mean, out)
	} else {
		n.putShares(colours, out)
	}
}

// putShares ends an exchange so that the sum is kept. A neighbour that answered
// OCU gets a NOT: it may still be locked to this node from an earlier exchange,
// and would take a PUT without having been counted.
func (n *Node) putShares(colours []Colour, out *process.Effects) {
	shares := share(colours, n.config.Rand)
	n.take(shares[0], out)
	for to, a := range n.answers {
		if a.joined {
			shares = shares[1:]
			n.send(to, PUT, shares[0], out)
		} else {
			n.send(to, NOT, Colour{}, out)
		}
	}
}

func (n *Node) abandon(now process.Time, out *process.Effects) {
	n.stats.TimedOut++
	n.sendAll(NOT, Colour{}, out)
	n.release(now)
}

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
