package dataflow

import (
	"fmt"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/wire"
)

func (n *Node) onWatch(l *link, r *wire.Reader) {
	c := &claim{home: l, id: r.Uint(), gear: r.Text(), since: n.now}
	for range r.CountUpTo(MaxInputs) {
		c.add(readInput(r))
	}
	if r.Finish() != nil || len(c.wants) == 0 || l.guests[c.id] != nil {
		r.Fail()
		return
	}
	l.guests[c.id] = c
	n.lodge(c)
	n.remindLater()
}

// reviewGuest answers a claim that asks, and tells its home of any change.
func (n *Node) reviewGuest(c *claim) {
	switch supply, err := n.supply(c); {
	case err != nil:
		n.fail(c, err)
	case c.asking && supply == available:
		n.grant(c)
	case c.asking && supply == lacking:
		n.refuse(c)
	case c.asking:
	case supply == available && !c.reported:
		n.report(c, kindPresent)
	case supply == lacking && c.reported:
		n.report(c, kindAbsent)
	}
}

// report tells a claim's home of a change. A home that is down must not cost a message
// for each value that passes, so after a window of them the rest wait for an answer.
func (n *Node) report(c *claim, kind byte) {
	l := c.home
	if l.acked >= c.reportsEnd {
		c.reports = 0
	}
	if c.reports >= n.cfg.Window {
		l.muted = true
		return
	}
	n.send(l, about(kind, c.id), 0)
	c.reported, c.reports, c.reportsEnd = kind == kindPresent, c.reports+1, l.acked+uint64(l.stream.len())
}

// unmute follows an acknowledgement.
func (n *Node) unmute(l *link) {
	l.muted = false
	for _, id := range slices.Sorted(maps.Keys(l.guests)) {
		n.touch(l.guests[id].wants[0].queue)
	}
	n.settle()
}

func (n *Node) onReserve(l *link, r *wire.Reader) {
	c, first, last := l.guests[r.Uint()], r.Bool(), r.Bool()
	if r.Finish() != nil || c == nil || c.reserved { // it crossed with a failure
		return
	}
	c.asking, c.last = true, last
	if supply, _ := n.supply(c); supply == locked && !first {
		n.refuse(c)
	} else {
		n.reviewGuest(c)
	}
}

func (n *Node) refuse(c *claim) {
	c.asking, c.reported = false, false
	n.send(c.home, about(kindRefused, c.id), 0)
}

func (n *Node) grant(c *claim) {
	m, size, taken := about(kindGranted, c.id), 0, 0
	for _, w := range c.wants {
		v, err := n.cfg.Codec.Export(w.Key, w.value())
		if size += len(v.Data); err == nil && size > MaxValue {
			err = fmt.Errorf("its inputs at %s take more than %d bytes, the limit between nodes", n.cfg.Name, MaxValue)
		}
		if err != nil {
			n.fail(c, err)
			return
		}
		if m = appendValue(m, v); c.last && !w.Peek {
			taken++
		}
	}
	n.send(c.home, n.stamp(m, c.home, "grant", c.wants[0].Key), taken)
	if c.asking, c.reported = false, true; c.last {
		n.consume(c)
	} else {
		n.setReserved(c, true)
	}
}

// fail ends a claim that can never be met. Its values stay.
func (n *Node) fail(c *claim, err error) {
	n.send(c.home, wire.AppendBytes(about(kindFailed, c.id), err.Error()), 0)
	n.dislodge(c)
}

// onDecision handles commit, release and cancel.
func (n *Node) onDecision(l *link, kind byte, r *wire.Reader) {
	c := l.guests[r.Uint()]
	switch {
	case r.Finish() != nil, c == nil:
	case c.reserved == (kind == kindCancel):
		r.Fail()
	case kind == kindCommit:
		n.recordCommit(c)
		n.consume(c)
	case kind == kindRelease:
		n.setReserved(c, false)
	default:
		n.dislodge(c)
	}
}

// evict ends the claim of a gear whose home is gone, and returns how many values
// are lost. What it had reserved is dropped, as the gear may have run.
func (n *Node) evict(c *claim) (lost int) {
	if !c.reserved {
		n.dislodge(c)
		return 0
	}
	for _, w := range c.wants {
		if !w.Peek {
			lost++
		}
	}
	n.consume(c)
	return lost
}
