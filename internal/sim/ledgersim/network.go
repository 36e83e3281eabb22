package ledgersim

import (
	"cmp"
	"errors"
	"fmt"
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
	*sim.World
	seed   uint64
	length time.Duration
	rules  *chain.Rules
	miners []*miner
	known  headers
	// wrap, in a test, plants a bug in each node.
	wrap func(pow.Config) (process.Process, *pow.Node)

	working  bool // clients start new appends
	payloads int
	receipts int
	faults   fault.Injector
}

func newNetwork(cfg search.Config, seed uint64) *network {
	random := sim.NewRand(seed, 1)
	size := cmp.Or(cfg.Nodes, 2+random.IntN(5))
	n := &network{World: sim.New(seed), seed: seed, length: cfg.Length, working: true}
	n.Network.Latency.Most = sim.Pick(random, []time.Duration{time.Millisecond, 10 * time.Millisecond, 40 * time.Millisecond})
	n.Tracer, n.Describe = cfg.Trace, func(p *sim.Packet) (string, uint64) { return pow.KindOf(p.Frame), 0 }
	n.faults.World = n.World
	tries := 0
	for i := range size {
		m := &miner{Node: n.Add(process.Address(fmt.Sprint("n", i+1))), network: n, tries: random.IntN(5)}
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

func (n *network) play(faults []fault.Fault) search.Result {
	n.Guard(func() { n.run(faults) })
	return search.ResultOf(&n.faults, n.seed, len(n.miners), n.receipts)
}

func (n *network) run(faults []fault.Fault) {
	for _, m := range n.miners {
		m.start()
	}
	for _, author := range authors {
		(&client{network: n, author: author}).later()
	}
	for _, f := range faults {
		n.After(f.At, func() { n.inflict(f) })
	}
	n.Run(n.length)
	n.working = false
	n.faults.HealAll()
	n.demandConvergence()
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
		Clock: func() time.Duration { return 1<<60 + n.Now() + m.skew }, Rand: sim.NewRand(n.Rand.Uint64(), 1),
	}
	m.node = pow.New(cfg)
	var p process.Process = m.node
	if n.wrap != nil {
		p, m.node = n.wrap(cfg)
	}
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
	if m.network.Tracer != nil {
		m.network.Trace(sim.Event{Type: "log", Node: m.Label, Text: fmt.Sprint(line.Message, " ", line.Attrs)})
	}
	if line.Message == "refused a block" { // no clock is far enough out for that
		m.network.Violate(cluster.NoFalseAlarm, "%s refused an honest block: %v", m.Label, line.Attrs)
	}
}

func (m *miner) Hangup(reason string) {
	m.network.Violate(cluster.NoFalseAlarm, "%s refused an honest peer: %s", m.Label, reason)
}

func (m *miner) Ended(err error) {
	n := m.network
	deep := errors.Is(err, pow.ErrDeepFork)
	switch {
	case deep:
		m.checkHalt()
	case errors.Is(err, simdisk.ErrIO), errors.Is(err, simdisk.ErrFull):
		n.Count(cluster.PathDiskHalt)
	case !errors.Is(err, simdisk.ErrCrashed):
		n.Violate(cluster.NoFalseAlarm, "%s halted: %v", m.Label, err)
	}
	for _, c := range slices.Clone(m.waiting) {
		c.leave()
	}
	m.status = nil
	m.held++
	n.After(sim.Span{Least: time.Millisecond, Most: 300 * time.Millisecond}.Draw(n.Rand), func() {
		if m.held--; deep {
			m.empty()
		}
		m.start()
	})
}

const tracedBlocks = 64

// traceState tells of a chain as of a log, with the final blocks decided. In place of a
// term each block has a number from its hash, by which a replay shows forks.
func (m *miner) traceState(s pow.Status) {
	n := m.network
	if n.Tracer == nil {
		return
	}
	state := &sim.State{Role: "miner", Last: s.Tip.Height, Decided: s.Final.Height}
	if m.tries == 0 {
		state.Role = "follower"
	}
	for block := s.Tip; block.Height > 0 && len(state.Terms) < tracedBlocks; block = n.known.byHash[block.Parent] {
		hash := block.Hash()
		state.Terms = append(state.Terms, [2]uint64{block.Height, 1 + uint64(hash[len(hash)-1])%99})
	}
	slices.Reverse(state.Terms)
	n.Trace(sim.Event{Type: "state", Node: m.Label, State: state})
}
