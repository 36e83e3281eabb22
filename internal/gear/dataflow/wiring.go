package dataflow

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
)

const (
	// Grace is how long a link is kept once it has left the wiring, so that what is
	// on its way can arrive if the neighbour is alive.
	Grace = 5 * time.Second

	// A stranger is logged at its eighth frame, some seconds on. At first it may
	// only have had its wiring a moment before this node.
	strangerFrames = 8
	maxStrangers   = 64
)

// An UnknownNeighbourError is a label that stands for no node.
type UnknownNeighbourError struct {
	Node, Label string
	Known       []string
}

func (e *UnknownNeighbourError) Error() string {
	if len(e.Known) == 0 {
		return fmt.Sprintf("%s has no neighbour %q, nor any other", e.Node, e.Label)
	}
	return fmt.Sprintf("%s has no neighbour %q; it knows %q", e.Node, e.Label, e.Known)
}

// resolve returns the link that a label stands for, which is nil for this node.
func (n *Node) resolve(label string) (*link, error) {
	if label == "" {
		return nil, nil
	}
	name, known := n.labels[label]
	if !known {
		return nil, &UnknownNeighbourError{n.cfg.Name, label, n.Neighbours()}
	}
	return n.linkTo(name), nil
}

func (n *Node) find(name string) (int, bool) {
	return slices.BinarySearchFunc(n.links, name, func(l *link, name string) int { return cmp.Compare(l.Name, name) })
}

func (n *Node) linkTo(name string) *link {
	if i, found := n.find(name); found {
		return n.links[i]
	}
	return nil
}

func (n *Node) nameOf(l *link) string {
	if l == nil {
		return n.cfg.Name
	}
	return l.Name
}

func (n *Node) wire(w Wire) {
	for _, l := range n.links {
		l.dropAt = min(l.dropAt, n.now.Add(Grace))
	}
	for _, peer := range w.Peers {
		if i, found := n.find(peer.Name); found {
			n.links[i].Addr, n.links[i].dropAt = cmp.Or(peer.Addr, n.links[i].Addr), process.Never
		} else if peer.Name != n.cfg.Name {
			n.epoch++
			n.links = slices.Insert(n.links, i, n.newLink(peer, n.epoch))
		}
	}
	n.labels, n.linksDue = maps.Clone(w.Labels), n.now
	maps.DeleteFunc(n.labels, func(_, name string) bool {
		l := n.linkTo(name)
		return name != n.cfg.Name && (l == nil || l.retired())
	})
	n.wirings++
	for _, t := range slices.Clone(n.tasks) {
		if t.state == Waiting {
			n.reconsider(t)
		}
	}
}

func (l *link) retired() bool { return l.dropAt != process.Never }

func (n *Node) dropRetired() {
	for i := len(n.links) - 1; i >= 0; i-- {
		if l := n.links[i]; n.now >= l.dropAt || l.retired() && l.departed {
			n.links = slices.Delete(n.links, i, i+1)
			n.sever(l, "is no longer a neighbour")
		}
	}
}

// renew ends a session, and returns the link for the neighbour's next life.
func (n *Node) renew(old *link, why string) *link {
	l := n.newLink(old.Peer, old.ours)
	l.dropAt = old.dropAt
	i, _ := n.find(l.Name)
	n.links[i] = l
	n.sever(old, why)
	return l
}

// sever undoes all that rests on a link, which no label leads to any more. Puts that
// still waited for credit go to wherever their labels lead now.
func (n *Node) sever(l *link, why string) {
	l.severed = true
	n.wirings++
	n.abortSnapshots(l, why)
	lost := l.unconfirmed
	for _, id := range slices.Sorted(maps.Keys(l.guests)) {
		lost += n.evict(l.guests[id])
	}
	for _, id := range slices.Sorted(maps.Keys(l.sites)) {
		n.lose(l.sites[id])
	}
	for _, b := range l.blocked() {
		n.apply(b)
	}
	n.settle()
	if lost > 0 {
		n.out.Log(slog.LevelWarn, "a node "+why+", and values may be lost", "neighbour", l.Name, "values", lost)
	} else {
		n.out.Log(slog.LevelDebug, "a node "+why, "neighbour", l.Name)
	}
}

func (n *Node) noteStranger(from, to string) {
	if len(from) > MaxName || len(to) > MaxName {
		return
	}
	if len(n.strangers) >= maxStrangers {
		clear(n.strangers)
	}
	switch n.strangers[from]++; {
	case n.strangers[from] != strangerFrames:
	case to != n.cfg.Name:
		n.out.Log(slog.LevelWarn, "a node takes this one for another; check its addresses", "from", from, "for", to)
	default:
		n.out.Log(slog.LevelWarn, "a node that is no neighbour keeps calling; a link must be listed at both ends", "from", from)
	}
}
