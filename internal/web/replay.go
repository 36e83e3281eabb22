package web

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/sim"
)

// A recording is a trace as its page wants it. It leaves out the vector clocks, which
// are most of a trace's bytes, and follow from the messages.
type recording struct {
	drawing
	Workload  string `json:"workload"`
	Engine    string `json:"engine"`
	EpochName string `json:"epochName"`
	Command   string `json:"command"`
	// Extent is that of the trace, and Sparse says that its writer told of only some changes of a log.
	Extent string `json:"extent"`
	Sparse bool   `json:"sparse"`
	// Quantities names a mesh's means.
	Quantities []string `json:"quantities"`

	Words    []string    `json:"words"`
	Events   columns     `json:"events"`
	Messages [][2]int    `json:"messages"` // the send and the receipt, in the order of receipts
	States   []nodeState `json:"states"`
	Marks    []mark      `json:"marks"`

	words map[string]int
}

// columns have an item for each event. Node and Peer are indexes of nodes, or -1; and
// Type, Kind and Text are indexes of words.
type columns struct {
	Time []int64  `json:"time"` // in nanoseconds since the first
	Node []int    `json:"node"`
	Peer []int    `json:"peer"`
	Type []int    `json:"type"`
	Kind []int    `json:"kind"`
	Text []int    `json:"text"`
	Term []uint64 `json:"term"`
}

// A nodeState is what a member or a mesh node is like from an event on. A process
// that has just started has no role, and holds nothing.
type nodeState struct {
	Event     int         `json:"event"`
	Role      string      `json:"role,omitempty"`
	Leader    string      `json:"leader,omitempty"`
	Last      uint64      `json:"last,omitempty"`
	Decided   uint64      `json:"decided,omitempty"`
	Applied   uint64      `json:"applied,omitempty"`
	Snapshot  uint64      `json:"snapshot,omitempty"`
	Terms     [][2]uint64 `json:"terms,omitempty"`
	Means     []*float64  `json:"means,omitempty"`
	Unwatched bool        `json:"unwatched,omitempty"`
}

// extras are the fields that the simulators add to an event.
type extras struct {
	ID    uint64     `json:"id"`
	Blow  uint64     `json:"blow"`
	Lasts bool       `json:"lasts"`
	Term  uint64     `json:"term"`
	State sim.State  `json:"state"`
	Means []*float64 `json:"means"`
}

func record(t *causal.Trace) *recording {
	var header struct {
		causal.Header
		Engine     string
		Quantities []string
	}
	_ = json.Unmarshal([]byte(t.Header), &header) // a trace need have no header
	r := &recording{
		Workload: legible(header.Workload), Engine: legible(header.Engine), EpochName: epochName(header.Engine),
		Command: legible(header.Text), Quantities: lists.Map(header.Quantities, legible),
		Extent: t.Extent.String(), Sparse: header.Version == 1 && header.Engine != "pow",
		Messages: [][2]int{}, States: []nodeState{}, words: map[string]int{},
	}
	names := t.Nodes()
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(len(a), len(b)) }) // n2 before n10
	nodes, events := map[string]int{}, make(map[*causal.Record]int, len(t.Events))
	for i, name := range names {
		nodes[name] = i + 1 // so that a missing one is at -1
	}
	marker := newMarker(r.EpochName)
	for i, e := range t.Events {
		var x extras
		e.Added(&x)
		r.add(e, x, e.Time-t.Events[0].Time, nodes[e.Node]-1, nodes[e.Peer]-1)
		marker.see(i, e, x)
		events[e] = i
		for _, sender := range e.Senders {
			r.Messages = append(r.Messages, [2]int{events[sender], i})
		}
	}
	r.Marks = marker.finish(len(t.Events))
	if links := r.links(); header.Workload == "mesh" {
		r.drawing = newDrawing(names, links, spread(len(names), links))
	} else {
		r.drawing = newDrawing(names, links, circle(len(names)))
	}
	return r
}

func (r *recording) add(e *causal.Record, x extras, at int64, node, peer int) {
	c := &r.Events
	if s := x.State; node >= 0 && (e.Type == "state" && s.Role != "" || e.Type == "estimate" || e.Type == "start" && e.Kind == "") {
		r.States = append(r.States, nodeState{
			len(c.Time), legible(s.Role), legible(s.Leader), s.Last, s.Decided, s.Applied, s.Snapshot, s.Terms, x.Means, s.Unwatched,
		})
	}
	c.Time, c.Node, c.Peer, c.Term = append(c.Time, at), append(c.Node, node), append(c.Peer, peer), append(c.Term, x.Term)
	c.Type, c.Kind, c.Text = append(c.Type, r.word(e.Type)), append(c.Kind, r.word(e.Kind)), append(c.Text, r.word(e.Text))
}

func (r *recording) word(s string) int {
	i, known := r.words[s]
	if !known {
		i = len(r.Words)
		r.words[s], r.Words = i, append(r.Words, legible(s))
	}
	return i
}

// links returns the pairs of nodes between which anything was sent.
func (r *recording) links() [][2]int {
	pairs := map[[2]int]bool{}
	add := func(a, b int) {
		if a >= 0 && b >= 0 && a != b {
			pairs[[2]int{min(a, b), max(a, b)}] = true
		}
	}
	for i, node := range r.Events.Node {
		add(node, r.Events.Peer[i])
	}
	for _, m := range r.Messages {
		add(r.Events.Node[m[0]], r.Events.Node[m[1]])
	}
	return slices.SortedFunc(maps.Keys(pairs), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
}
