package locksim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/averaging/lock"
	"github.com/synod/synod/internal/sim/meshsim"
)

// The random streams of a seed, apart from those of meshsim.
const (
	nodeStream = iota + 100
	lossStream
)

// A Network is stepped, and changed between rounds, as a [meshsim.Network] is.
// Lock knows of no such changes, so after one its nodes agree on a wrong value.
type Network struct {
	Layout
	config Config
	plan   *meshsim.Network // which never runs, but knows of readings, deaths and cuts
	start  meshsim.Result   // the links, parts and true means
	nodes  []*lock.Node
	ids    []lock.ID
	index  map[process.Address]int // a node's address is its name
	random *rand.Rand              // the nodes'
	fate   *rand.Rand

	round    int
	waiting  []flight // in the order of sending
	used     map[[2]int]bool
	effects  process.Effects
	messages int
	tracer   *meshsim.Tracer
}

type flight struct {
	from, to int
	frame    []byte
	id       int // of its sending, in a trace
}

// New returns a network at round 0.
func New(config Config) (*Network, error) {
	plan, err := survey(config.Config)
	if err != nil {
		return nil, err
	}
	n := &Network{
		Layout: plan, config: config, plan: plan, start: plan.Result(), nodes: make([]*lock.Node, plan.Len()),
		random: rand.New(rand.NewPCG(config.Seed, nodeStream)), fate: rand.New(rand.NewPCG(config.Seed, lossStream)),
		index: make(map[process.Address]int), used: make(map[[2]int]bool),
		tracer: meshsim.NewTracer(config.Trace, plan.Name, lock.DefaultRound),
	}
	neighbours := make([][]int, plan.Len())
	for i, name := range config.Names {
		neighbours[i], n.index[process.Address(name)] = plan.Neighbours(i), i
	}
	if n.ids, err = assignIDs(config.Names, neighbours); err != nil {
		return nil, err
	}
	for i, name := range config.Names {
		if err := n.boot(i); err != nil {
			return nil, fmt.Errorf("node %q: %w", name, err)
		}
	}
	return n, nil
}

// boot starts node i from its readings.
func (n *Network) boot(i int) (err error) {
	config := lock.Config{ID: n.ids[i], Original: n.config.Original, Rand: n.random}
	for _, j := range n.plan.Neighbours(i) {
		config.Neighbours = append(config.Neighbours, lock.Neighbour{ID: n.ids[j], Address: process.Address(n.config.Names[j])})
	}
	if config.Colour, err = colourOf(n.plan.Readings(i), n.start.Quantities); err != nil {
		return err
	}
	if n.config.Wait != nil {
		config.Wait = n.config.Wait(len(config.Neighbours))
	}
	node, err := lock.New(config)
	if err != nil {
		return err
	}
	n.nodes[i] = node
	node.Flush(n.now(), &n.effects)
	n.collect(i)
	return nil
}

func (n *Network) now() process.Time { return process.Time(n.round) * process.Time(lock.DefaultRound) }

// Step runs one round: timers fire, and each link carries its oldest frame.
func (n *Network) Step() {
	n.round++
	for i, node := range n.nodes {
		if n.plan.Alive(i) {
			node.Flush(n.now(), &n.effects)
			n.collect(i)
		}
	}
	leaving := n.depart()
	for i, f := range leaving {
		leaving[i].id = n.tracer.Sent(n.round, f.from, f.to, n.kindOf(f))
	}
	for _, f := range leaving {
		n.messages++
		if n.fate.Float64() >= n.config.Faults.Loss && n.plan.Alive(f.to) && !n.plan.IsCut(f.from, f.to) {
			n.tracer.Received(n.round, f.from, f.to, f.id, n.kindOf(f))
			message := process.Message{From: process.Address(n.config.Names[f.from]), Frame: f.frame}
			n.nodes[f.to].Handle(n.now(), message, &n.effects)
			n.collect(f.to)
		}
	}
}

// collect queues what a node has asked to send.
func (n *Network) collect(from int) {
	for _, send := range n.effects.Sends {
		n.waiting = append(n.waiting, flight{from: from, to: n.index[send.To], frame: send.Parts[0]})
	}
	n.effects.Reset()
}

// depart removes and returns the first frame that waits for each link.
func (n *Network) depart() (leaving []flight) {
	clear(n.used)
	staying := n.waiting[:0]
	for _, f := range n.waiting {
		if link := [2]int{f.from, f.to}; n.used[link] {
			staying = append(staying, f)
		} else {
			n.used[link], leaving = true, append(leaving, f)
		}
	}
	n.waiting = staying
	return leaving
}

// kindOf names a frame for the trace, if there is one.
func (n *Network) kindOf(f flight) string {
	if n.tracer == nil {
		return ""
	}
	frame, _ := lock.Parse(f.frame) // a node made it
	return frame.Kind.String()
}

// putting reports whether a PUT is on its way.
func (n *Network) putting() bool {
	return slices.ContainsFunc(n.waiting, func(f flight) bool {
		frame, err := lock.Parse(f.frame)
		return err == nil && frame.Kind == lock.PUT
	})
}

// Layout is what does not depend on the method: nodes, links and readings, and the
// true means that follow from them. Its methods are those of [meshsim.Network].
type Layout interface {
	Len() int
	Neighbours(i int) []int
	Quantities() []string
	Readings(i int) []averaging.Reading
	Parts() []meshsim.Part
	Kill(i int)
	Cut(from, to int)
	Mend(from, to int)
	IsCut(from, to int) bool
}

// Round returns the number of rounds that have run.
func (n *Network) Round() int { return n.round }

// Means returns the values of node i, which are NaN while it is dead.
func (n *Network) Means(i int) (means []float64) {
	if !n.plan.Alive(i) {
		return slices.Repeat([]float64{math.NaN()}, len(n.start.Quantities))
	}
	for q := range n.start.Quantities {
		means = append(means, float64(n.nodes[i].Colour()[q]))
	}
	return means
}

// Error returns the worst distance of a value from its true mean, as a share of 255.
func (n *Network) Error() float64 {
	worst, _ := n.measure()
	return worst / math.MaxUint8
}

// Settled reports whether the nodes of each part agree, rightly or not.
func (n *Network) Settled() bool {
	_, spread := n.measure()
	return n.agree(spread)
}

// Restart starts node i afresh from its readings, dead or not.
func (n *Network) Restart(i int) error {
	if err := n.plan.Restart(i); err != nil {
		return err
	}
	return n.boot(i)
}

// SetReadings restarts node i, unless it is dead, since a node reads only as it starts.
func (n *Network) SetReadings(i int, readings ...averaging.Reading) error {
	if _, err := colourOf(slices.Concat(readings, n.Readings(i)), n.start.Quantities); err != nil {
		return err
	}
	if err := n.plan.SetReadings(i, readings...); err != nil || !n.plan.Alive(i) {
		return err
	}
	return n.boot(i)
}

// SetFaults changes the chance of loss. It takes no other fault.
func (n *Network) SetFaults(faults meshsim.Faults) error {
	if err := checkFaults(faults); err != nil {
		return err
	}
	if err := n.plan.SetFaults(faults); err != nil {
		return err
	}
	n.config.Faults = faults
	return nil
}
