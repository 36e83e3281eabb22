package dataflow

import (
	"fmt"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/wire"
)

// guests answers the claims of neighbours' gears. Each is kept with its link, and ends with it.
type guests struct {
	*env
	queues     *queues
	recordings *recordings
	tracer     *tracer
	timer      *reminderTimer
}

func (gs *guests) onWatch(l *link, r *wire.Reader) {
	c := &claim{home: l, homeName: l.Name, id: r.Uint(), gear: r.Text(), since: gs.now}
	for range r.CountUpTo(MaxInputs) {
		c.add(readInput(r))
	}
	if r.Finish() != nil || len(c.wants) == 0 || l.guests[c.id] != nil {
		r.Fail()
		return
	}
	l.guests[c.id] = c
	gs.queues.register(c)
	gs.timer.set()
}

// review answers a claim that asks, and tells its home of any change.
func (gs *guests) review(c *claim) {
	switch supply, err := gs.queues.supply(c); {
	case err != nil:
		gs.fail(c, err)
	case c.asking && supply == available:
		gs.grant(c)
	case c.asking && supply == lacking:
		gs.refuse(c)
	case c.asking:
	case supply == available && !c.reported:
		gs.report(c, kindPresent)
	case supply == lacking && c.reported:
		gs.report(c, kindAbsent)
	}
}

// report tells a claim's home of a change. A home that is down must not cost a message
// for each value that passes, so after a window of them the rest wait for an answer.
func (gs *guests) report(c *claim, kind byte) {
	l := c.home
	if l.acked >= c.reportsEnd {
		c.reports = 0
	}
	if c.reports >= gs.cfg.Window {
		l.muted = true
		return
	}
	l.send(about(kind, c.id), 0)
	c.reported, c.reports, c.reportsEnd = kind == kindPresent, c.reports+1, l.acked+uint64(l.stream.len())
}

// unmute follows an acknowledgement.
func (gs *guests) unmute(l *link) {
	l.muted = false
	for _, id := range slices.Sorted(maps.Keys(l.guests)) {
		gs.queues.touch(l.guests[id].wants[0].queue)
	}
}

func (gs *guests) onReserve(l *link, r *wire.Reader) {
	c, first, last := l.guests[r.Uint()], r.Bool(), r.Bool()
	if r.Finish() != nil || c == nil || c.reserved { // it crossed with a failure
		return
	}
	c.asking, c.last = true, last
	if supply, _ := gs.queues.supply(c); supply == locked && !first {
		gs.refuse(c)
	} else {
		gs.review(c)
	}
}

func (gs *guests) refuse(c *claim) {
	c.asking, c.reported = false, false
	c.home.send(about(kindRefused, c.id), 0)
}

func (gs *guests) grant(c *claim) {
	m, size, taken := about(kindGranted, c.id), 0, 0
	for _, w := range c.wants {
		v, err := gs.cfg.Codec.Export(w.Key, w.value())
		if size += len(v.Data); err == nil && size > MaxValue {
			err = fmt.Errorf("its inputs at %s take more than %d bytes, the limit between nodes", gs.cfg.Name, MaxValue)
		}
		if err != nil {
			gs.fail(c, err)
			return
		}
		m = appendValue(m, v)
	}
	if c.last {
		taken = c.takes(nil)
	}
	c.home.send(gs.tracer.stamp(m, c.home, "grant", c.wants[0].Key), taken)
	if c.asking, c.reported = false, true; c.last {
		gs.queues.consume(c)
	} else {
		gs.queues.setReserved(c, true)
	}
}

// fail ends a claim that can never be met. Its values stay.
func (gs *guests) fail(c *claim, err error) {
	c.home.send(wire.AppendBytes(about(kindFailed, c.id), err.Error()), 0)
	gs.queues.unregister(c)
}

// onDecision handles commit, release and cancel.
func (gs *guests) onDecision(l *link, kind byte, r *wire.Reader) {
	c := l.guests[r.Uint()]
	switch {
	case r.Finish() != nil, c == nil:
	case c.reserved == (kind == kindCancel):
		r.Fail()
	case kind == kindCommit:
		gs.recordings.addCommit(c)
		gs.queues.consume(c)
	case kind == kindRelease:
		gs.queues.setReserved(c, false)
	default:
		gs.queues.unregister(c)
	}
}

// evict ends the claim of a gear whose home is gone, and returns how many values
// are lost. What it had reserved is dropped, as the gear may have run.
func (gs *guests) evict(c *claim) (lost int) {
	if !c.reserved {
		gs.queues.unregister(c)
		return 0
	}
	lost = c.takes(nil)
	gs.queues.consume(c)
	return lost
}
