package search

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// A nemesis inflicts the faults of one run on its cluster.
type nemesis struct {
	*cluster.Cluster
	cfg        Config
	tactics    tactics
	compacter  Compacter  // nil if the workload is none
	diverger   Diverger   // likewise
	restorable Restorable // likewise
	faults     fault.Injector

	operator   *operator
	supervisor supervisor
	traps      []trap
	claimed    []claim
	lookout    lookout
	probed     []error // the causes of quarantine that probeQuarantine has seen
	replayer   replayer
	stopped    bool // the first phase is over
	twinned    bool // some members run twice
}

func newNemesis(cfg Config, workload Workload, o *operator) *nemesis {
	n := &nemesis{
		Cluster: o.Cluster, cfg: cfg, tactics: tacticsFor[cfg.Engine], faults: fault.Injector{World: o.World}, operator: o,
		supervisor: supervisor{world: o.World, held: map[*cluster.Member]int{}, awaitingEnd: map[*cluster.Member][]func(){}},
	}
	n.compacter, _ = workload.(Compacter)
	n.restorable, _ = workload.(Restorable)
	n.diverger, _ = workload.(Diverger)
	n.OnEnd = append(n.OnEnd, n.supervisor.ended)
	n.OnSend = append(n.OnSend, n.springTrap)
	n.OnStatus = append(n.OnStatus, n.probeQuarantine)
	n.OnCount = n.reached
	n.OnState = append(n.OnState, n.lookout.entered)
	return n
}

// probeQuarantine proposes to a member as it enters quarantine. A refusal is what the cluster judges its other calls by.
func (n *nemesis) probeQuarantine(m *cluster.Member) {
	if cause := m.Status.Quarantine; cause != nil && !slices.Contains(n.probed, cause) {
		n.probed = append(n.probed, cause)
		m.Propose(n.NewProbe(), time.Second, func([]byte, error) {})
	}
}

func (n *nemesis) allows(k fault.Kind) bool {
	return n.cfg.Kinds == nil || slices.Contains(n.cfg.Kinds, k.Name)
}

func (n *nemesis) inflict(f fault.Fault) {
	random := sim.NewRand(f.OwnSeed, 0)
	target := sim.Pick(random, n.Present())
	if leader := n.Leader(); random.IntN(2) == 0 && leader != nil {
		target = leader
	}
	k, _ := fault.Find(kinds, f.Kind) // the schedule was drawn from them
	if in := n.aim(f, random, target); f.Awaits == "" {
		in.begin(k.inflict)
	} else {
		in.awaitMoment(k.inflict)
	}
}

func (n *nemesis) aim(f fault.Fault, random *rand.Rand, target *cluster.Member) *injection {
	return &injection{nemesis: n, Injection: fault.Injection{Fault: f, Random: random}, target: target}
}

// stop ends the first phase.
func (n *nemesis) stop() {
	n.stopped, n.traps, n.lookout, n.replayer.stopped = true, nil, lookout{}, true
	n.faults.HealAll()
	for _, m := range n.Members {
		upgrade(m)
	}
}

// unlessStopped returns fn, to be called only during the first phase.
func (n *nemesis) unlessStopped(fn func()) func() {
	return func() {
		if !n.stopped {
			fn()
		}
	}
}

// An injection is a fault at work on a cluster.
type injection struct {
	*nemesis
	fault.Injection
	target *cluster.Member // the leader, as often as not
}

func (in *injection) begin(inflict func(*injection) string) {
	in.faults.Inflict(&in.Injection, func() string { return inflict(in) })
}

// against returns a further injection of the same fault.
func (in *injection) against(victim *cluster.Member) *injection {
	return in.aim(in.Fault, in.Random, victim)
}

// within calls strike after a random delay.
func (in *injection) within(most time.Duration, strike func()) {
	in.After(sim.Span{Most: most}.Draw(in.Random), in.unlessStopped(strike))
}

// onceThat calls strike soon after a condition comes to hold, if it does within the limit.
func (in *injection) onceThat(holds func() bool, limit time.Duration, strike func()) {
	const looks = 64
	deadline := in.Now() + limit
	var look func()
	look = func() {
		if holds() {
			strike()
		} else if in.Now() < deadline {
			in.within(2*limit/looks, look)
		}
	}
	in.within(0, look)
}

// whenEnded calls fn just after the target's process next ends.
func (in *injection) whenEnded(fn func()) { in.supervisor.whenEnded(in.target, in.unlessStopped(fn)) }

// keepDown stops the supervisor from restarting a member until the fault heals.
func (in *injection) keepDown(m *cluster.Member) { in.OnHeal(in.supervisor.hold(m)) }

// except returns the present members but those given.
func (n *nemesis) except(members ...*cluster.Member) []*cluster.Member {
	return slices.DeleteFunc(n.Present(), func(m *cluster.Member) bool { return slices.Contains(members, m) })
}

func names(members []*cluster.Member) string {
	return fmt.Sprint(lists.Map(members, func(m *cluster.Member) string { return m.Name }))
}

// A supervisor restarts a member whose process has ended, as systemd would.
type supervisor struct {
	world       *sim.World
	held        map[*cluster.Member]int
	awaitingEnd map[*cluster.Member][]func()
}

func (s supervisor) whenEnded(m *cluster.Member, fn func()) {
	s.awaitingEnd[m] = append(s.awaitingEnd[m], fn)
}

func (s supervisor) ended(m *cluster.Member) {
	if errors.Is(m.Err, replica.ErrNoPeerListed) {
		m.Join = true // the operator does as the error says
	}
	if m.Traitor && errors.Is(m.Err, replica.ErrRemoved) { // its twin has resynced, and so taken its place
		s.world.After(0, func() { m.Wipe(); m.Err = nil }) // likewise
	}
	for _, fn := range s.awaitingEnd[m] {
		s.world.After(0, fn)
	}
	delete(s.awaitingEnd, m)
	s.world.After(sim.Span{Least: time.Millisecond, Most: 300 * time.Millisecond}.Draw(s.world.Rand), func() { s.revive(m) })
}

func (s supervisor) hold(m *cluster.Member) (release func()) {
	s.held[m]++
	return func() {
		s.held[m]--
		s.revive(m)
	}
}

func (s supervisor) revive(m *cluster.Member) {
	if s.held[m] == 0 && !m.Removed() {
		m.Start()
	}
}
