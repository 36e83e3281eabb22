package causal

import (
	"fmt"

	"github.com/synod/synod/internal/clock/logical"
)

// A Cut takes the first so many events of each node. It is consistent if it holds the
// send of every message that it holds the receipt of: the run could have stood still there.
type Cut struct {
	// Last has the number of each node's last event in the cut.
	Last logical.Vector
	// Breaking are the messages that are received in the cut and sent after it, earliest first.
	Breaking []Message
	// InFlight are those that are sent in the cut and received after it.
	InFlight []Message
	// Closure is the least consistent cut that holds this one.
	Closure logical.Vector
}

// Cut returns the cut that ends at the events named. It has nothing of a node that is
// left out, or is given as NODE:0.
func (t *Trace) Cut(names ...string) (Cut, error) {
	var c Cut
	named := map[string]bool{}
	for _, name := range names {
		node, events, err := t.upTo(name)
		if err != nil {
			return c, err
		}
		if named[node] {
			return c, fmt.Errorf("a cut has one last event for each node, and %q is named twice", node)
		}
		if named[node] = true; len(events) > 0 {
			c.Last.Raise(node, uint64(len(events)))
			c.Closure.Merge(events[len(events)-1].Clock)
		}
	}
	for _, r := range t.Events {
		for _, s := range r.Senders {
			switch sent, received := c.holds(s), c.holds(r); {
			case received && !sent:
				c.Breaking = append(c.Breaking, Message{s, r})
			case sent && !received:
				c.InFlight = append(c.InFlight, Message{s, r})
			}
		}
	}
	return c, nil
}

func (c Cut) holds(r *Record) bool { return r.Number <= c.Last.Get(r.Node) }
