package search

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// DefaultLength is how long faults come and go.
const DefaultLength = 15 * time.Second

type run struct {
	*cluster.Cluster
	cfg      Config
	tactics  tactics
	workload Workload
	diskTime sim.Span

	faulty      bool // the first phase is on
	working     bool // clients are
	twinned     bool // some members run twice
	active      []*harm
	inflicted   []fault.Inflicted
	ambushes    []ambush
	held        map[*cluster.Member]int
	awaitingEnd map[*cluster.Member][]func()
	unanswered  map[*cluster.Member]int // calls of the patient client
	change      *replica.Change         // the one that the operator is after
}

// Run makes the run of one seed.
func Run(cfg Config, seed uint64) Result {
	cfg.Length, cfg.Rate = cmp.Or(cfg.Length, DefaultLength), cmp.Or(cfg.Rate, 100)
	cfg.Engine = cmp.Or(cfg.Engine, engines.All[0].Name)
	faults := cfg.schedule(seed).Only(cfg.Only)
	if cfg.Play != nil {
		result := cfg.Play(cfg, seed, faults)
		result.scheduled = faults.Numbers()
		return result
	}
	r := newRun(cfg, seed)
	r.Guard(func() { r.play(faults) })
	r.Guard(r.CloseViews)
	return Result{
		Seed: seed, Nodes: r.Founders, Violation: r.Violation, Inflicted: r.inflicted,
		Simulated: r.World.Now(), Operations: r.Acknowledged, Digest: r.World.Digest(), Reached: r.Reached,
		scheduled: faults.Numbers(),
	}
}

func newRun(cfg Config, seed uint64) *run {
	const ms = time.Millisecond
	random := sim.NewRand(seed, 1)
	nodes := pick(random, tacticsFor[cfg.Engine].sizes)
	r := &run{
		cfg: cfg, tactics: tacticsFor[cfg.Engine], workload: cfg.NewWorkload(), faulty: true, working: true,
		held: map[*cluster.Member]int{}, awaitingEnd: map[*cluster.Member][]func(){}, unanswered: map[*cluster.Member]int{},
		diskTime: sim.Span{Least: ms / 10, Most: pick(random, []time.Duration{ms, ms, 5 * ms, 25 * ms})},
	}
	r.Cluster = cluster.New(cluster.Options{
		Seed: seed, Engine: cfg.Engine, Founders: cmp.Or(cfg.Nodes, nodes), NewMachine: r.workload.NewMachine, Limits: drawLimits(random, r.diskTime.Most),
		SecondClusters: true, Trace: cfg.Trace, DigestEveryStep: cfg.DigestEveryStep,
	})
	r.World.Network.Latency.Most = pick(random, []time.Duration{ms / 2, ms / 2, 3 * ms, 15 * ms})
	if r.Kind.Byzantine && random.IntN(2) == 0 {
		r.NewObserver().Start()
	}
	for _, m := range r.Members {
		r.equip(m)
	}
	r.OnEnd = append(r.OnEnd, r.supervise)
	r.OnSend = append(r.OnSend, r.springAmbush)
	return r
}

func drawLimits(random *rand.Rand, syncTime time.Duration) replica.Limits {
	limits := cluster.SmallLimits()
	// A batch must hold what arrives during a sync, or the cluster is overloaded
	// before any fault, and no bound on its progress is fair.
	limits.BatchBytes = max(64<<random.IntN(7), 32*syncTime.Milliseconds())
	limits.WindowBytes = 2 << 10 << random.IntN(5)
	limits.CacheBytes = 256 << random.IntN(7)
	limits.SegmentBytes = 4 << 10 << random.IntN(3)
	// With the smallest, a leader keeps next to no log behind its snapshot.
	limits.SnapshotBytes = pick(random, []int64{256, 256, 16 << 10, 32 << 10, 64 << 10, 128 << 10})
	limits.ChunkBytes = 512 << random.IntN(5)
	return limits
}

func (r *run) equip(m *cluster.Member) { m.JobTime[process.LaneJournal] = r.diskTime }

func (r *run) allows(k fault.Kind) bool {
	return r.cfg.Kinds == nil || slices.Contains(r.cfg.Kinds, k.Name)
}

func (r *run) play(faults []fault.Fault) {
	if slices.ContainsFunc(faults, func(f fault.Fault) bool { return f.Kind == fault.Upgrade.Name }) {
		for _, m := range r.Members {
			m.BeginOld()
		}
	}
	r.workload.Begin(r.Cluster)
	r.work()
	var minority *fault.Fault
	for _, f := range faults {
		if f.Kind == minorityKind {
			minority = &f
		} else {
			r.World.After(f.At, func() { r.inflict(f) })
		}
	}
	r.World.Run(r.cfg.Length)
	r.faulty = false
	r.healAll()
	for _, m := range r.Members {
		upgrade(m)
	}
	if minority != nil && r.Violation == nil {
		r.demandProgress(*minority)
	}
	r.working = false
	if r.Violation == nil {
		r.demandTermination()
	}
	if r.Violation == nil {
		r.workload.Finish()
	}
	r.Verify()
}

// work starts client operations at random, at the configured rate.
func (r *run) work() {
	gap := sim.Span{Most: 2 * time.Second / time.Duration(r.cfg.Rate)}
	var step func()
	step = func() {
		if !r.working {
			return
		}
		m := pick(r.World.Rand, r.Members)
		if m.Removed() {
			m = pick(r.World.Rand, r.present())
		}
		r.workload.Step(m)
		if r.World.Rand.IntN(10) == 0 {
			r.callPatiently(m)
		}
		r.World.After(gap.Draw(r.World.Rand), step)
	}
	r.World.After(0, step)
}

// present returns the members that have not been told of their removal.
func (r *run) present() []*cluster.Member {
	return slices.DeleteFunc(slices.Clone(r.Members), (*cluster.Member).Removed)
}

func (r *run) inflict(f fault.Fault) {
	h := &harm{run: r, Fault: f, random: sim.NewRand(f.OwnSeed, 0)}
	h.target = pick(h.random, r.present())
	if leader := r.Leader(); h.random.IntN(2) == 0 && leader != nil {
		h.target = leader
	}
	k, _ := fault.Find(kinds, f.Kind) // the schedule was drawn from them
	r.begin(h, k.inflict)
}

// begin inflicts a harm, and has it heal after its length if it has one.
func (r *run) begin(h *harm, inflict func(*harm) string) {
	h.At = r.World.Now()
	what := inflict(h)
	if what == "" {
		return
	}
	r.inflicted = append(r.inflicted, fault.Inflicted{Fault: h.Fault, What: what})
	r.Trace(cluster.Event{Type: "fault", ID: uint64(h.Number), Kind: h.Kind, Text: what})
	r.active = append(r.active, h)
	if h.Length > 0 {
		r.World.After(h.Length, h.heal)
	}
}

func (r *run) healAll() {
	r.ambushes = nil
	for _, h := range r.active {
		h.heal()
	}
	r.active = nil
}

// supervise restarts a member whose process has ended, as systemd would.
func (r *run) supervise(m *cluster.Member) {
	waiting := r.awaitingEnd[m]
	delete(r.awaitingEnd, m)
	r.World.After(0, func() {
		for _, fn := range waiting {
			if r.faulty {
				fn()
			}
		}
	})
	r.World.After(sim.Span{Least: time.Millisecond, Most: 300 * time.Millisecond}.Draw(r.World.Rand), func() { r.revive(m) })
}

func (r *run) revive(m *cluster.Member) {
	if r.held[m] == 0 && !m.Removed() {
		m.Start()
	}
}
