package ledgersim

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/internal/sim/simdisk"
)

const (
	interval = 250 * time.Millisecond
	jobTime  = interval / 10
	// convergenceLimit is the time that the nodes may take to agree after the last fault.
	convergenceLimit = 400 * interval
)

// A network is one run under proof of work.
type network struct {
	cfg    search.Config
	world  *sim.World
	rules  *chain.Rules
	miners []*miner
	known  headers
	result search.Result
	// wrap, in a test, plants a bug in each node.
	wrap func(pow.Config) (process.Process, *pow.Node)

	working  bool // clients start new appends
	payloads int
	healing  []func()
}

func newNetwork(cfg search.Config, seed uint64) *network {
	random := sim.NewRand(seed, 1)
	size := cmp.Or(cfg.Nodes, 2+random.IntN(5))
	n := &network{cfg: cfg, world: sim.New(seed), working: true, result: search.Result{Seed: seed, Nodes: size, Reached: map[string]int{}}}
	n.world.Network.Latency.Most = []time.Duration{time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond}[random.IntN(3)]
	n.world.Observer = n
	tries := 0
	for i := range size {
		m := &miner{Node: n.world.Add(process.Address(fmt.Sprint("n", i+1))), network: n, tries: random.IntN(5)}
		if i == 0 {
			m.tries++
		}
		m.JobTime[process.LaneBulk] = sim.Span{Least: jobTime / 2, Most: jobTime}
		n.miners, tries = append(n.miners, m), tries+m.tries
	}
	// A random tree, and as often as not some more links.
	for i, m := range n.miners[1:] {
		m.link(n.miners[random.IntN(i+1)])
	}
	for range random.IntN(2) * size {
		n.miners[random.IntN(size)].link(n.miners[random.IntN(size)])
	}
	// The first difficulty is off by up to a half, for retargeting to mend.
	difficulty := uint64(tries) * uint64(interval/jobTime) * uint64(5+random.IntN(11)) / 10
	n.rules, _ = chain.NewRules(chain.Charter{Ordering: chain.ProofOfWork, Depth: uint64(2 + random.IntN(9)), Interval: interval, Difficulty: difficulty}, verify)
	n.known = headers{byHash: map[chain.Hash]chain.Header{}}
	n.known.add(n.rules.Genesis)
	return n
}

func (n *network) play(faults []fault.Fault) (result search.Result) {
	defer func() {
		if cause := recover(); cause != nil {
			n.violate(cluster.NoFalseAlarm, "panic: %v\n%s", cause, debug.Stack())
		}
		n.result.Simulated, n.result.Digest = n.world.Now(), n.world.Digest()
		result = n.result
	}()
	for _, m := range n.miners {
		m.start()
	}
	for _, author := range authors {
		(&client{network: n, author: author}).later()
	}
	for _, f := range faults {
		n.world.After(f.At, func() { n.inflict(f) })
	}
	n.world.Run(n.cfg.Length)
	n.working = false
	for _, heal := range n.healing {
		heal()
	}
	n.demandConvergence()
	return n.result
}

func (n *network) count(path string) { n.result.Reached[path]++ }

func (n *network) violate(property, format string, args ...any) {
	if n.result.Violation == nil {
		n.result.Violation = &cluster.Violation{Property: property, Detail: fmt.Sprintf(format, args...), At: n.world.Now()}
		n.trace(cluster.Event{Type: "violation", Kind: property, Text: n.result.Violation.Detail})
		n.world.End()
	}
}

func (n *network) trace(e cluster.Event) {
	if n.cfg.Trace != nil {
		e.Time = int64(n.world.Now())
		n.cfg.Trace(e)
	}
}

// Sent and Arrived make a network a sim.Observer.
func (n *network) Sent(p *sim.Packet)    { n.tracePacket("send", p, p.From, p.To) }
func (n *network) Arrived(p *sim.Packet) { n.tracePacket("receive", p, p.To, p.From) }

func (n *network) tracePacket(what string, p *sim.Packet, node, peer *sim.Node) {
	n.trace(cluster.Event{Type: what, Node: node.Label, Peer: peer.Label, ID: p.ID, Kind: pow.KindOf(p.Frame), Bytes: len(p.Frame)})
}

// A miner is one machine, through all its boots. With no tries it only follows.
type miner struct {
	*sim.Node
	network    *network
	neighbours []process.Address
	tries      int
	skew       time.Duration
	held       int // faults that keep it down

	// These are of the present boot.
	node    *pow.Node
	status  *pow.Status
	waiting []*client

	// These are of the present directory.
	settled  chain.Header // the last that it has reported
	receipts []chain.Receipt
	late     bool // it was emptied, and has not caught up
}

func (m *miner) link(other *miner) {
	if m != other && !slices.Contains(m.neighbours, other.Addr) {
		m.neighbours, other.neighbours = append(m.neighbours, other.Addr), append(other.neighbours, m.Addr)
	}
}

func (m *miner) start() {
	n := m.network
	if m.Running() || m.held > 0 {
		return
	}
	cfg := pow.Config{
		Rules: n.rules, Verify: verify, Dir: m.Label, Neighbours: m.neighbours, Tries: m.tries, Pace: jobTime,
		Clock: func() time.Duration { return 1<<60 + n.world.Now() + m.skew }, Rand: sim.NewRand(n.world.Rand.Uint64(), 1),
	}
	m.node = pow.New(cfg)
	var p process.Process = m.node
	if n.wrap != nil {
		p, m.node = n.wrap(cfg)
	}
	n.trace(cluster.Event{Type: "start", Node: m.Label})
	m.Start(p, m)
}

// empty is what the manual has an operator do with a node that has halted.
func (m *miner) empty() {
	m.Kill()
	m.Disk.Wipe()
	m.settled, m.receipts, m.late = chain.Header{}, nil, true
}

// Output, Log, Hangup and Ended make a miner a sim.Embedder.
func (m *miner) Output(value any) {
	switch v := value.(type) {
	case pow.Status:
		m.checkStatus(v)
		m.status = &v
		m.traceState(v)
	case pow.Settled:
		m.checkSettled(v)
		for _, c := range slices.Clone(m.waiting) {
			c.settle(v)
		}
	case *pow.Submission:
		v.Tag.(func())()
	}
}

func (m *miner) Log(line process.Log) {
	if m.network.cfg.Trace != nil {
		m.network.trace(cluster.Event{Type: "log", Node: m.Label, Text: fmt.Sprint(line.Message, " ", line.Attrs)})
	}
	if line.Message == "refused a block" { // no clock is far enough out for that
		m.network.violate(cluster.NoFalseAlarm, "%s refused an honest block: %v", m.Label, line.Attrs)
	}
}

func (m *miner) Hangup(reason string) {
	m.network.violate(cluster.NoFalseAlarm, "%s refused an honest peer: %s", m.Label, reason)
}

func (m *miner) Ended(err error) {
	n := m.network
	n.trace(cluster.Event{Type: "end", Node: m.Label, Text: err.Error()})
	deep := errors.Is(err, pow.ErrDeepFork)
	switch {
	case deep:
		m.checkHalt()
	case errors.Is(err, simdisk.ErrIO), errors.Is(err, simdisk.ErrFull):
		n.count(cluster.PathDiskHalt)
	case !errors.Is(err, simdisk.ErrCrashed):
		n.violate(cluster.NoFalseAlarm, "%s halted: %v", m.Label, err)
	}
	for _, c := range slices.Clone(m.waiting) {
		c.leave()
	}
	m.status = nil
	m.held++
	n.world.After(sim.Span{Least: time.Millisecond, Most: 300 * time.Millisecond}.Draw(n.world.Rand), func() {
		if m.held--; deep {
			m.empty()
		}
		m.start()
	})
}
