package meshsim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/mesh/averaging"
)

// A Network is a simulation in progress. Between calls of [Network.Step] it may
// be looked at and changed. An index that names no node causes a panic.
type Network struct {
	method Method
	key    []byte
	faults Faults
	boots  *rand.Rand
	fate   *rand.Rand

	nodes      []*node
	index      map[process.Address]int // a node's address is its name
	quantities []string
	cut        map[[2]int]bool // from, to

	round    int
	flights  [MaxDelay + 2][]flight // by the round of arrival, in a ring
	effects  process.Effects
	messages int
	bytes    int

	truth  *truth // nil after a change
	errors []float64
	tracer *Tracer
}

type node struct {
	name       string
	neighbours []int               // in order
	readings   []averaging.Reading // they outlive the process, as a sensor would
	process    *averaging.Node     // nil while dead
	rewired    bool                // the process has yet to hear of its neighbours
}

type flight struct {
	from, to int
	frame    []byte
	id       int // of its sending, in a trace
}

// New returns a network at round 0, with every node alive.
func New(config Config) (*Network, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	n := &Network{
		method:     cmp.Or(config.Method, Tree),
		key:        config.Key,
		faults:     config.Faults,
		boots:      rand.New(rand.NewPCG(config.Seed, bootStream)),
		fate:       rand.New(rand.NewPCG(config.Seed, faultStream)),
		index:      make(map[process.Address]int),
		quantities: slices.Clone(config.Quantities),
		cut:        make(map[[2]int]bool),
	}
	n.tracer = NewTracer(config.Trace, n.Name, averaging.DefaultInterval)
	readings := make([][]averaging.Reading, len(config.Names))
	copy(readings, config.Readings)
	for i, name := range config.Names {
		if err := n.add(name, readings[i]); err != nil {
			return nil, err
		}
	}
	for i, neighbours := range config.Neighbours {
		for _, j := range neighbours {
			n.Link(i, j)
		}
	}
	for i := range n.nodes {
		if err := n.boot(i); err != nil {
			return nil, err
		}
	}
	n.endRound()
	return n, nil
}

func (n *Network) add(name string, readings []averaging.Reading) error {
	if _, taken := n.index[process.Address(name)]; taken || name == "" {
		return fmt.Errorf("the node name %q is empty or taken", name)
	}
	if err := n.admit(name, readings); err != nil {
		return err
	}
	n.index[process.Address(name)] = len(n.nodes)
	n.nodes = append(n.nodes, &node{name: name, readings: slices.Clone(readings)})
	return nil
}

// admit checks a node's readings, and lists the quantities that are new.
func (n *Network) admit(name string, readings []averaging.Reading) error {
	if err := averaging.CheckReadings(readings); err != nil {
		return fmt.Errorf("node %q: %w", name, err)
	}
	quantities := n.quantities
	for _, r := range readings {
		if !slices.Contains(quantities, r.Name) {
			quantities = append(quantities, r.Name)
		}
	}
	if len(quantities) > averaging.MaxQuantities {
		return fmt.Errorf("node %q: %d quantities are too many; the limit is %d", name, len(quantities), averaging.MaxQuantities)
	}
	n.quantities = quantities
	return nil
}

func (n *Network) boot(i int) (err error) {
	node := n.nodes[i]
	config := averaging.Config{Name: node.name, Neighbours: n.addresses(i), Readings: node.readings, Key: n.key}
	for word := range slices.Chunk(config.Seed[:], 8) {
		binary.LittleEndian.PutUint64(word, n.boots.Uint64())
	}
	if node.process, err = n.method.start(config); err != nil {
		return fmt.Errorf("node %q: %w", node.name, err)
	}
	node.rewired, n.truth = false, nil
	return nil
}

func (n *Network) addresses(i int) []averaging.Neighbour {
	return lists.Map(n.nodes[i].neighbours, func(j int) averaging.Neighbour {
		return averaging.Neighbour{Name: n.Name(j), Addr: process.Address(n.Name(j))}
	})
}

// Step runs one round: each node sends, and then reads what has reached it. What
// it makes of that shows in the next round.
func (n *Network) Step() {
	n.round++
	for i, node := range n.nodes {
		if node.process == nil {
			continue
		}
		if node.rewired {
			node.rewired = false
			n.tell(i, averaging.SetNeighbours{Neighbours: n.addresses(i)})
		}
		node.process.Flush(n.now(), &n.effects)
		for _, send := range n.effects.Sends {
			n.launch(flight{from: i, to: n.index[send.To], frame: send.Parts[0]})
		}
		n.effects.Reset()
	}
	due := &n.flights[n.round%len(n.flights)]
	for _, f := range *due {
		if n.Alive(f.to) {
			n.tracer.Received(n.round, f.from, f.to, f.id, string(n.method))
		}
		n.tell(f.to, process.Message{From: process.Address(n.nodes[f.from].name), Frame: f.frame})
	}
	clear(*due)
	*due = (*due)[:0]
	n.endRound()
}

func (n *Network) endRound() {
	n.errors = append(n.errors, n.Error())
	n.tracer.EndRound(n.round, len(n.nodes), n.Means)
}

func (n *Network) now() process.Time {
	return process.Time(n.round) * process.Time(averaging.DefaultInterval)
}

// tell hands an event to a node, if it is alive. Nodes send only when flushed.
func (n *Network) tell(i int, event process.Event) {
	if p := n.nodes[i].process; p != nil {
		p.Handle(n.now(), event, &n.effects)
		n.effects.Reset()
	}
}

func (n *Network) launch(f flight) {
	n.messages++
	n.bytes += len(f.frame)
	f.id = n.tracer.Sent(n.round, f.from, f.to, string(n.method))
	if n.IsCut(f.from, f.to) || n.befalls(n.faults.Loss) {
		return
	}
	n.schedule(f)
	if n.befalls(n.faults.Duplicate) {
		n.schedule(f)
	}
}

func (n *Network) schedule(f flight) {
	arrival := n.round
	if n.befalls(n.faults.Reorder) {
		arrival += 1 + int(n.fate.Uint64N(MaxDelay))
	}
	slot := &n.flights[arrival%len(n.flights)]
	*slot = append(*slot, f)
}

func (n *Network) befalls(chance float64) bool { return chance > 0 && n.fate.Float64() < chance }

// Round returns the number of rounds that have run.
func (n *Network) Round() int { return n.round }

// Len returns the number of nodes, dead or alive.
func (n *Network) Len() int { return len(n.nodes) }

// Name returns the name of node i.
func (n *Network) Name(i int) string { return n.nodes[i].name }

// Alive reports whether node i is running.
func (n *Network) Alive(i int) bool { return n.nodes[i].process != nil }

// Neighbours returns the nodes that node i is linked to, in order.
func (n *Network) Neighbours(i int) []int { return slices.Clone(n.nodes[i].neighbours) }

// Readings returns the readings of node i.
func (n *Network) Readings(i int) []averaging.Reading { return slices.Clone(n.nodes[i].readings) }

// Estimate returns what node i believes, which is nothing while it is dead.
func (n *Network) Estimate(i int) averaging.Estimate {
	if !n.Alive(i) {
		return averaging.Estimate{}
	}
	return n.nodes[i].process.Estimate()
}

// Status returns the counters and links of node i, which has none while it is dead.
func (n *Network) Status(i int) averaging.Status {
	if !n.Alive(i) {
		return averaging.Status{}
	}
	return n.nodes[i].process.Status()
}

// SetReadings sets some readings of node i and leaves the rest. A dead node
// finds them when it restarts.
func (n *Network) SetReadings(i int, readings ...averaging.Reading) error {
	node := n.nodes[i]
	if err := n.admit(node.name, readings); err != nil {
		return err
	}
	node.readings = slices.DeleteFunc(node.readings, func(old averaging.Reading) bool {
		return slices.ContainsFunc(readings, func(r averaging.Reading) bool { return r.Name == old.Name })
	})
	node.readings, n.truth = append(node.readings, readings...), nil
	n.tell(i, averaging.SetReadings{Readings: readings})
	return nil
}

// ClearReadings withdraws the named readings of node i, or all if none is named.
func (n *Network) ClearReadings(i int, names ...string) {
	node, event := n.nodes[i], averaging.ClearReadings{Names: names}
	node.readings, n.truth = event.From(node.readings), nil
	n.tell(i, event)
}

// Kill stops node i. Its neighbours are not told.
func (n *Network) Kill(i int) { n.nodes[i].process, n.truth = nil, nil }

// Restart starts node i afresh, dead or not, knowing only its readings and neighbours.
func (n *Network) Restart(i int) error { return n.boot(i) }

// Join adds a node, links it to the neighbours given, and returns its index.
func (n *Network) Join(name string, readings []averaging.Reading, neighbours ...int) (int, error) {
	if err := n.add(name, readings); err != nil {
		return 0, err
	}
	i := len(n.nodes) - 1
	for _, j := range neighbours {
		n.Link(i, j)
	}
	return i, n.boot(i)
}

// Link makes two nodes neighbours, and tells both.
func (n *Network) Link(a, b int) { n.wire(a, b, a != b) }

// Unlink parts two neighbours, and tells both.
func (n *Network) Unlink(a, b int) { n.wire(a, b, false) }

func (n *Network) wire(a, b int, linked bool) {
	for _, ends := range [][2]int{{a, b}, {b, a}} {
		node := n.nodes[ends[0]]
		at, found := slices.BinarySearch(node.neighbours, ends[1])
		switch {
		case found == linked:
			continue
		case linked:
			node.neighbours = slices.Insert(node.neighbours, at, ends[1])
		default:
			node.neighbours = slices.Delete(node.neighbours, at, at+1)
		}
		node.rewired, n.truth = true, nil
	}
}

// Cut loses every datagram from one node to another, and tells neither. The link
// is one-way until the other direction is cut too.
func (n *Network) Cut(from, to int) { n.cut[[2]int{from, to}], n.truth = true, nil }

// Mend undoes [Network.Cut].
func (n *Network) Mend(from, to int) {
	delete(n.cut, [2]int{from, to})
	n.truth = nil
}

// IsCut reports whether datagrams from one node to another are cut off.
func (n *Network) IsCut(from, to int) bool { return n.cut[[2]int{from, to}] }

// SetFaults changes what befalls datagrams from now on.
func (n *Network) SetFaults(faults Faults) error {
	if err := faults.check(); err != nil {
		return err
	}
	n.faults = faults
	return nil
}
