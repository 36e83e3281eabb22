package web

import (
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/sim/locksim"
	"github.com/synod/synod/internal/sim/meshsim"
)

// Limits of a playground.
const (
	maxPlaygroundNodes      = 4096
	maxPlaygroundLinks      = 20_000
	maxPlaygroundQuantities = 3 // a colour has no more channels

	plottedSteps = 200
)

// A Playground is a simulated mesh that a page steps and changes. It stands still
// while no page is open.
type Playground struct {
	site
	// id tells a page that was left open that this is another playground.
	id      string
	drawing drawing
	initial [][]*float64 // each node's readings, before any was changed

	mu      sync.Mutex
	config  locksim.Config
	network network
	pace    pace
	errors  []float64 // of the last plottedSteps steps
}

// NewPlayground returns the page of a network that has yet to run.
func NewPlayground(config locksim.Config) (*Playground, error) {
	p := &Playground{site: newSite("mesh.html"), id: rand.Text(), config: config}
	if err := p.reset(config.Method); err != nil {
		return nil, err
	}
	var links [][2]int
	for a := range p.network.Len() {
		for _, b := range p.network.Neighbours(a) {
			if a < b {
				links = append(links, [2]int{a, b})
			}
		}
	}
	nodes, quantities := p.network.Len(), len(p.network.Quantities())
	if nodes > maxPlaygroundNodes || len(links) > maxPlaygroundLinks || quantities > maxPlaygroundQuantities {
		return nil, fmt.Errorf("the page shows up to %d nodes, %d links and %d quantities, and this network has %d, %d and %d",
			maxPlaygroundNodes, maxPlaygroundLinks, maxPlaygroundQuantities, nodes, len(links), quantities)
	}
	p.drawing = newDrawing(config.Names, links, spread(nodes, links))
	p.initial = lists.Map(p.frame().Nodes, func(s sensor) []*float64 { return s.Readings })
	p.route("GET /api/network", p.answerNetwork)
	p.route("POST /api/act", p.answerMove)
	return p, nil
}

func (p *Playground) reset(method meshsim.Method) error {
	config := p.config
	config.Method = method
	network, pace, err := newNetwork(config)
	if err == nil {
		p.config, p.network, p.pace, p.errors = config, network, pace, []float64{network.Error()}
	}
	return err
}

func (p *Playground) answerNetwork(*http.Request) (any, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return struct {
		drawing
		Quantities []string     `json:"quantities"`
		Initial    [][]*float64 `json:"initial"`
		Frame      frame        `json:"frame"`
	}{p.drawing, lists.Map(p.network.Quantities(), legible), p.initial, p.frame()}, nil
}

// A move is something that a user does. Each verb uses some of the fields.
type move struct {
	// Playground, if given, is the id of the one that the page shows.
	Playground string         `json:"playground"`
	Verb       string         `json:"verb"`
	Node       int            `json:"node"`
	Link       int            `json:"link"`
	Quantity   int            `json:"quantity"`
	Value      float64        `json:"value"`
	Method     meshsim.Method `json:"method"`
}

func (p *Playground) answerMove(r *http.Request) (any, error) {
	m, err := readOrder[move](r)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.apply(m); err != nil {
		return nil, err
	}
	return p.frame(), nil
}

func (p *Playground) apply(m move) error {
	if m.Playground != "" && m.Playground != p.id {
		return nil // the page learns of that from the frame
	}
	if m.Node < 0 || m.Node >= p.network.Len() {
		return fmt.Errorf("there is no node %d", m.Node)
	}
	switch m.Verb {
	case "look":
	case "step":
		for range p.pace.Stride {
			p.network.Step()
		}
		p.errors = append(p.errors[max(len(p.errors)+1-plottedSteps, 0):], p.network.Error())
	case "kill":
		p.network.Kill(m.Node)
	case "revive":
		return p.network.Restart(m.Node)
	case "cut":
		return p.bothWays(m.Link, p.network.Cut)
	case "mend":
		return p.bothWays(m.Link, p.network.Mend)
	case "read":
		return p.setReading(m)
	case "lose":
		return p.setLoss(m.Value)
	case "reset":
		return p.reset(m.Method)
	default:
		return fmt.Errorf("there is no action %q", m.Verb)
	}
	return nil
}

func (p *Playground) bothWays(link int, change func(from, to int)) error {
	if link < 0 || link >= len(p.drawing.Links) {
		return fmt.Errorf("there is no link %d", link)
	}
	ends := p.drawing.Links[link]
	change(ends[0], ends[1])
	change(ends[1], ends[0])
	return nil
}

// setReading keeps the weight of the reading that it replaces.
func (p *Playground) setReading(m move) (err error) {
	quantities := p.network.Quantities()
	if m.Quantity < 0 || m.Quantity >= len(quantities) {
		return fmt.Errorf("there is no quantity %d", m.Quantity)
	}
	reading, _ := readingOf(p.network.Readings(m.Node), quantities[m.Quantity])
	if reading.Value, err = averaging.FromFloat(m.Value); err != nil {
		return err
	}
	return p.network.SetReadings(m.Node, reading)
}

func readingOf(readings []averaging.Reading, name string) (r averaging.Reading, ok bool) {
	if i := slices.IndexFunc(readings, func(r averaging.Reading) bool { return r.Name == name }); i >= 0 {
		return readings[i], true
	}
	return averaging.Reading{Name: name}, false
}

func (p *Playground) setLoss(chance float64) error {
	faults := p.config.Faults
	faults.Loss = chance
	err := p.network.SetFaults(faults)
	if err == nil {
		p.config.Faults = faults
	}
	return err
}

// A frame is the network at one moment.
type frame struct {
	pace
	Playground string         `json:"playground"`
	Settled    bool           `json:"settled"`
	Round      int            `json:"round"`
	Method     meshsim.Method `json:"method"`
	Loss       float64        `json:"loss"`
	Error      float64        `json:"error"`
	Errors     []float64      `json:"errors"`
	Nodes      []sensor       `json:"nodes"`
	Parts      [][]*float64   `json:"parts"` // the true means of each
	Cut        []int          `json:"cut"`   // links
}

// A sensor's numbers are by quantity, and nil where there is none.
type sensor struct {
	Readings []*float64 `json:"readings"`
	Means    []*float64 `json:"means"`
	Part     int        `json:"part"` // -1 while it is dead
}

func (p *Playground) frame() frame {
	n, quantities := p.network, p.network.Quantities()
	f := frame{
		Round: n.Round(), Method: p.config.Method, Loss: p.config.Faults.Loss, Error: n.Error(), Errors: slices.Clone(p.errors),
		pace: p.pace, Playground: p.id, Settled: n.Settled(), Parts: [][]*float64{}, Cut: []int{},
	}
	for i := range n.Len() {
		readings := n.Readings(i)
		f.Nodes = append(f.Nodes, sensor{Part: -1, Means: lists.Map(n.Means(i), number), Readings: lists.Map(quantities, func(name string) *float64 {
			if r, ok := readingOf(readings, name); ok {
				return number(r.Value.Float())
			}
			return nil
		})})
	}
	for at, part := range n.Parts() {
		f.Parts = append(f.Parts, lists.Map(part.TrueMean, number))
		for _, i := range part.Nodes {
			f.Nodes[i].Part = at
		}
	}
	for i, ends := range p.drawing.Links {
		if n.IsCut(ends[0], ends[1]) {
			f.Cut = append(f.Cut, i)
		}
	}
	return f
}

// number rounds to the millionths in which readings are kept. JSON has no NaN.
func number(x float64) *float64 {
	if math.IsNaN(x) {
		return nil
	}
	return new(math.Round(x*1e6) / 1e6)
}

// A network is a simulated mesh of any method.
type network interface {
	locksim.Layout
	Step()
	Round() int
	Means(i int) []float64
	Error() float64
	Settled() bool
	Restart(i int) error
	SetReadings(i int, readings ...averaging.Reading) error
	SetFaults(meshsim.Faults) error
}

// A pace is how a method is shown.
type pace struct {
	// Stride is the rounds in one step of the page.
	Stride int `json:"stride"`
	// Tolerance is the error up to which an estimate is right.
	Tolerance float64 `json:"tolerance"`
}

// lockStride makes up for an exchange that takes several rounds, and a wait before it.
const lockStride = 5

func newNetwork(config locksim.Config) (network, pace, error) {
	if config.Method == locksim.Method {
		n, err := locksim.New(config)
		return n, pace{lockStride, float64(locksim.Tolerance) / math.MaxUint8}, err
	}
	n, err := meshsim.New(config.Config)
	return n, pace{1, meshsim.Tolerance}, err
}
