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

// neighbours is a node's links, and the labels that lead to them.
type neighbours struct {
	*env
	// tearDown is called for a link that has ended, once no label leads to it.
	tearDown func(l *link, why string)

	links       []*link // by name
	labels      map[string]string
	generation  int // rises when the labels or links change
	incarnation uint64
	due         process.Time // when the first link has something to do
	strangers   map[string]int
}

func (ns *neighbours) check(label string) error {
	_, err := ns.resolve(label)
	return err
}

// resolve returns the link that a label stands for, which is nil for this node.
func (ns *neighbours) resolve(label string) (*link, error) {
	if label == "" {
		return nil, nil
	}
	if name, known := ns.labels[label]; known {
		return ns.linkTo(name), nil
	}
	if len(ns.labels) == 0 {
		return nil, fmt.Errorf("%s has no neighbour %q, nor any other", ns.cfg.Name, label)
	}
	return nil, fmt.Errorf("%s has no neighbour %q; it knows %q", ns.cfg.Name, label, slices.Sorted(maps.Keys(ns.labels)))
}

func (ns *neighbours) find(name string) (int, bool) {
	return slices.BinarySearchFunc(ns.links, name, func(l *link, name string) int { return cmp.Compare(l.Name, name) })
}

func (ns *neighbours) linkTo(name string) *link {
	if i, found := ns.find(name); found {
		return ns.links[i]
	}
	return nil
}

func (ns *neighbours) wire(w Wire) {
	for _, l := range ns.links {
		l.dropAt = min(l.dropAt, ns.now.Add(Grace))
	}
	for _, peer := range w.Peers {
		if i, found := ns.find(peer.Name); found {
			ns.links[i].Addr, ns.links[i].dropAt = cmp.Or(peer.Addr, ns.links[i].Addr), process.Never
		} else if peer.Name != ns.cfg.Name {
			ns.incarnation++
			ns.links = slices.Insert(ns.links, i, ns.newLink(peer, ns.incarnation))
		}
	}
	ns.labels, ns.due = maps.Clone(w.Labels), ns.now
	maps.DeleteFunc(ns.labels, func(_, name string) bool {
		l := ns.linkTo(name)
		return name != ns.cfg.Name && (l == nil || l.retired())
	})
	ns.generation++
}

func (l *link) retired() bool { return l.dropAt != process.Never }

func (ns *neighbours) dropRetired() {
	for i := len(ns.links) - 1; i >= 0; i-- {
		if l := ns.links[i]; ns.now >= l.dropAt || l.retired() && l.departed {
			ns.links = slices.Delete(ns.links, i, i+1)
			ns.tearDown(l, "is no longer a neighbour")
		}
	}
}

// renew ends a session, and returns the link for the neighbour's next life.
func (ns *neighbours) renew(old *link, why string) *link {
	l := ns.newLink(old.Peer, old.ours)
	l.dropAt = old.dropAt
	i, _ := ns.find(l.Name)
	ns.links[i] = l
	ns.tearDown(old, why)
	return l
}

func (ns *neighbours) noteStranger(from, to string) {
	if len(from) > MaxName || len(to) > MaxName {
		return
	}
	if len(ns.strangers) >= maxStrangers {
		clear(ns.strangers)
	}
	switch ns.strangers[from]++; {
	case ns.strangers[from] != strangerFrames:
	case to != ns.cfg.Name:
		ns.out.Log(slog.LevelWarn, "a node takes this one for another; check its addresses", "from", from, "for", to)
	default:
		ns.out.Log(slog.LevelWarn, "a node that is no neighbour keeps calling; a link must be listed at both ends", "from", from)
	}
}

func (ns *neighbours) newLink(peer Peer, ours uint64) *link {
	ns.due = ns.now
	return &link{
		env: ns.env, due: &ns.due, Peer: peer, ours: ours, round: 1, probeAt: ns.now, probeBackoff: minProbe, askedAt: ns.now,
		dropAt: process.Never, ackAt: process.Never, creditAt: process.Never,
		flows: map[string]*flow{}, owed: map[string]int{}, sites: map[uint64]*site{}, guests: map[uint64]*claim{},
	}
}

// identify returns the link that a frame belongs to, or nil if it is of another
// session. Then the answer tells the sender which incarnations are current.
func (ns *neighbours) identify(l *link, h header) *link {
	if h.source >= l.theirs {
		if l.up && (h.source > l.theirs || h.target > l.ours) {
			l = ns.renew(l, "has restarted")
		}
		l.theirs, l.departed = h.source, false
		if h.target > l.ours { // an earlier life had a later clock
			l.ours = h.target + 1 + ns.cfg.Incarnation%(1<<32)
			ns.incarnation = max(ns.incarnation, l.ours)
		}
	}
	current := h.source == l.theirs && h.target == l.ours
	if h.flags&flagProbe != 0 || !l.up && current || h.source == l.theirs && !current {
		l.ackAt = ns.now
	}
	if !current {
		return nil
	}
	return l
}

func (ns *neighbours) flush() {
	due := process.Never
	for _, l := range ns.links {
		l.flush()
		if due = min(due, l.ackAt, l.creditAt, l.dropAt); l.awaitsAnswer() {
			due = min(due, l.probeAt)
		}
	}
	ns.due = due
}

func (ns *neighbours) sayGoodbye() {
	for _, l := range ns.links {
		if l.flush(); l.up {
			l.transmit(flagGoodbye, nil)
		}
	}
}
