package causal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/clock/logical"
)

// A Trace is a run that has been read and checked. Nobody may change it.
type Trace struct {
	// Header is the JSON of the first header, if there is one.
	Header string
	// Events is in order of time, except that no event precedes one of its causes.
	Events []*Record
	// Extent is the least of its files'.
	Extent Extent

	byNode map[string][]*Record
	bytes  int
}

// An Extent says how much of its run a trace holds.
type Extent int

// The extents, from the least.
const (
	// CutShort is a trace that lacks its last line, or ends in the middle of one.
	CutShort Extent = iota
	// Unknown is one of version 1 or with no header, where nothing marks the end.
	Unknown
	Complete
)

func (e Extent) String() string { return [...]string{"cut short", "unknown", "complete"}[e] }

// A Record is an event in its trace.
type Record struct {
	Event
	// Number counts the events of its node from 1. It is zero if there is no node.
	Number uint64
	// Senders are the events whose messages it receives: as a rule, one or none.
	Senders []*Record
	// JSON is its line, with whatever fields the writer added.
	JSON string

	file   string
	line   int
	past   uint64 // how many events it knows of
	placed bool
}

// Added decodes the fields that the writer added into a struct. Another writer may mean
// other things by the same names, so those that do not fit are left as they are.
func (r *Record) Added(into any) { _ = json.Unmarshal([]byte(r.JSON), into) }

// Name returns NODE:NUMBER, or "" if the event has no node.
func (r *Record) Name() string {
	if r.Node == "" {
		return ""
	}
	return fmt.Sprint(r.Node, ":", r.Number)
}

// Describe says what happened, in a few words. They may hold any character.
func (r *Record) Describe() string {
	text := strings.TrimSpace(r.Type + " " + r.Kind)
	switch {
	case len(r.Senders) > 0:
		text += " from " + r.Senders[0].Name()
	case r.Peer != "" && r.Type == TypeReceive:
		text += " from " + r.Peer
	case r.Peer != "":
		text += " to " + r.Peer
	}
	if detail := cmp.Or(r.Text, r.role()); detail != "" {
		text += ": " + detail
	}
	return text
}

// role is the gist of a simulated member's state.
func (r *Record) role() string {
	var added struct{ State struct{ Role string } }
	if r.Type == "state" {
		r.Added(&added)
	}
	return added.State.Role
}

// Nodes returns the names of the nodes, sorted.
func (t *Trace) Nodes() []string { return slices.Sorted(maps.Keys(t.byNode)) }

// Of returns a node's events in order, or an error that lists the nodes.
func (t *Trace) Of(node string) ([]*Record, error) {
	events, ok := t.byNode[node]
	if !ok {
		nodes := t.Nodes()
		return nil, fmt.Errorf("the trace has no node %q; of its %d, the first are %q", node, len(nodes), nodes[:min(8, len(nodes))])
	}
	return events, nil
}

// upTo reads NODE:NUMBER, and returns that node's events up to the one named.
func (t *Trace) upTo(name string) (node string, events []*Record, err error) {
	colon := strings.LastIndex(name, ":")
	number, err := strconv.ParseUint(name[colon+1:], 10, 64)
	if colon < 0 || err != nil {
		return "", nil, fmt.Errorf("%q is not the name of an event, which is NODE:NUMBER", name)
	}
	node = name[:colon]
	if events, err = t.Of(node); err != nil {
		return "", nil, err
	}
	if number > uint64(len(events)) {
		return "", nil, fmt.Errorf("there is no event %q: the last of %q is number %d", name, node, len(events))
	}
	return node, events[:number], nil
}

// Find returns the event with a name.
func (t *Trace) Find(name string) (*Record, error) {
	_, events, err := t.upTo(name)
	if err != nil {
		return nil, err
	}
	if len(events) == 0 {
		return nil, fmt.Errorf("there is no event %q: they are numbered from 1", name)
	}
	return events[len(events)-1], nil
}

// A Message is an edge between the events of two nodes.
type Message struct{ Send, Receive *Record }

// Chain returns messages, in order, by which one event leads to another. There are none
// if it does not, or if the two are of one node.
func (t *Trace) Chain(from, to *Record) (chain []Message) {
	knows := func(r *Record) bool { return r.Clock.Get(from.Node) >= from.Number }
	for at := to; at.Node != from.Node && knows(at); {
		// The first event at this node to know has just been told.
		events := t.byNode[at.Node]
		told := events[slices.IndexFunc(events, knows)]
		at = told.Senders[slices.IndexFunc(told.Senders, knows)]
		chain = append(chain, Message{at, told})
	}
	slices.Reverse(chain)
	return chain
}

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
