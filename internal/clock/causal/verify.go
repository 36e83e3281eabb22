package causal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/clock/logical"
)

// finish links and checks the events, and puts them in order.
func (t *Trace) finish(name string) (*Trace, error) {
	if len(t.byNode) == 0 {
		return nil, fmt.Errorf("%s has no event of any node", name)
	}
	for _, r := range t.Events {
		for _, count := range r.Clock.All() {
			r.past += min(count, MaxEvents)
		}
	}
	for _, r := range t.Events {
		if r.Node != "" {
			if err := t.link(r); err != nil {
				return nil, err
			}
		}
	}
	t.arrange()
	return t, nil
}

// previous returns the event before r at its node, or nil.
func (t *Trace) previous(r *Record) *Record {
	if r.Number < 2 {
		return nil
	}
	return t.byNode[r.Node][r.Number-2]
}

// link finds what r has received, and checks that its clock follows. Each clock is
// then above those of its causes, so the events can form no cycle.
func (t *Trace) link(r *Record) error {
	var clock logical.Vector
	if previous := t.previous(r); previous != nil {
		clock = previous.Clock.Clone()
	}
	sources, err := t.sources(r, clock)
	if err != nil {
		return err
	}
	for _, s := range sources {
		if r.Sent != 0 || s.Number > clock.Get(s.Node) {
			clock.Merge(s.Clock)
			r.Senders = append(r.Senders, s)
		}
	}
	if clock.Tick(r.Node); clock.Compare(r.Clock) != logical.Equal {
		return r.fault("the clock of %q is %.200s, but the events that lead to it give %.200s", r.Name(), r.Clock, clock)
	}
	return nil
}

// sources returns the event that r names as its sender. Failing that it returns those
// that are news to r's node, with each before any that it passes on.
func (t *Trace) sources(r *Record, known logical.Vector) (sources []*Record, err error) {
	news := r.Clock
	if r.Sent != 0 {
		news, known = logical.Vector{}, logical.Vector{}
		news.Raise(r.Peer, r.Sent)
	}
	for node, number := range news.All() {
		switch events := t.byNode[node]; {
		case number <= known.Get(node), node == r.Node && r.Sent == 0:
		case number > uint64(len(events)):
			return nil, r.fault("%q follows event %d of %q, of which the trace has %d; a file is missing or cut short",
				r.Name(), number, node, len(events))
		default:
			sources = append(sources, events[number-1])
		}
	}
	slices.SortStableFunc(sources, func(a, b *Record) int { return cmp.Compare(b.past, a.past) })
	return sources, nil
}

// arrange sorts the events by time, but brings causes forward where the nodes' clocks disagree.
func (t *Trace) arrange() {
	byTime := t.Events
	slices.SortStableFunc(byTime, func(a, b *Record) int { return cmp.Compare(a.Time, b.Time) })
	t.Events = make([]*Record, 0, len(byTime))
	var pending []*Record
	for _, r := range byTime {
		for pending = append(pending, r); len(pending) > 0; {
			top := pending[len(pending)-1]
			if cause := t.unplacedCause(top); cause != nil {
				pending = append(pending, cause)
				continue
			}
			if pending = pending[:len(pending)-1]; !top.placed {
				t.Events, top.placed = append(t.Events, top), true
			}
		}
	}
}

func (t *Trace) unplacedCause(r *Record) *Record {
	if previous := t.previous(r); previous != nil && !previous.placed {
		return previous
	}
	if i := slices.IndexFunc(r.Senders, func(s *Record) bool { return !s.placed }); i >= 0 {
		return r.Senders[i]
	}
	return nil
}
