package ledgersim

import (
	"crypto/ed25519"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
	"github.com/synod/synod/internal/sim/search"
)

func campaign(t *testing.T, cfg search.Config, runs int) search.Summary {
	return search.Campaign(t.Context(), cfg, 1, runs, func(search.Result) bool { return true })
}

func TestSeedsAreCleanAndRepeat(t *testing.T) {
	for ordering, runs := range map[string]int{"raft": 6, "paxos": 6, "pbft": 3, "pow": 60} {
		cfg := Configure(search.Config{Engine: ordering, Length: DefaultLength(ordering)})
		summary := campaign(t, cfg, runs)
		for _, failed := range summary.Failures {
			t.Errorf("%s, seed %d: %v", ordering, failed.Seed, failed.Violation)
		}
		paths := []string{pathReplay, pathGap, pathStranger, pathForgery, pathRenewal}
		if ordering == chain.ProofOfWork {
			paths = Paths(ordering)
		}
		for _, path := range paths {
			if summary.Reached[path] == 0 {
				t.Errorf("%s never reached %s", ordering, path)
			}
		}
		if search.Run(cfg, 2).Digest != search.Run(cfg, 2).Digest { //nolint:staticcheck // that they are equal is the point
			t.Errorf("%s: one seed gave two runs", ordering)
		}
	}
}

// expect runs seeds until one violates a property, which must be one of those given.
func expect(t *testing.T, run func(seed uint64) search.Result, properties ...string) {
	t.Helper()
	for seed := range uint64(40) {
		if v := run(seed + 1).Violation; v != nil {
			if !slices.Contains(properties, v.Property) {
				t.Errorf("seed %d: %v", seed+1, v)
			}
			return
		}
	}
	t.Error("the bug was not found")
}

// meddler changes what a machine is given, or what it returns.
type meddler struct {
	*chain.Machine
	apply func(*chain.Machine, machine.Command) []byte
}

func (m meddler) Apply(cmd machine.Command) []byte { return m.apply(m.Machine, cmd) }

func TestBugsInTheMachineAreFound(t *testing.T) {
	meddle := func(apply func(*chain.Machine, machine.Command) []byte) func(*chain.Machine) machine.StateMachine {
		return func(m *chain.Machine) machine.StateMachine { return meddler{m, apply} }
	}
	for name, bug := range map[string]struct {
		engine, property string
		wrap             func(*chain.Machine) machine.StateMachine
	}{
		"a byzantine-tolerant machine believes signatures": {"pbft", Validity, func(*chain.Machine) machine.StateMachine {
			return chain.NewMachine(func(ed25519.PublicKey, []byte, []byte) bool { return true }, true)
		}},
		"a receipt has a wrong path": {"raft", Receipts, meddle(func(m *chain.Machine, cmd machine.Command) []byte {
			result := m.Apply(cmd)
			if len(result) > chain.HeaderSize+64 {
				result[len(result)-1]++
			}
			return result
		})},
		"a block is stored twice": {"raft", Validity, meddle(func(m *chain.Machine, cmd machine.Command) []byte {
			result := m.Apply(cmd)
			if s := m.Store(); s != nil && s.Tip().Height == 1 {
				s.Append(chain.NewBlock(s.Tip(), cmd.Time, chain.ReadTransactions(wire.NewReader(cmd.Data[1:]))))
			}
			return result
		})},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := Configure(search.Config{Engine: bug.engine, Kinds: []string{}, Length: 3 * time.Second})
			cfg.NewWorkload = func() search.Workload {
				w := newWorkload(bug.engine)
				w.wrap = bug.wrap
				return w
			}
			expect(t, func(seed uint64) search.Result { return search.Run(cfg, seed) }, bug.property, Receipts)
		})
	}
}

// faulty lets a bug change a node's effects.
type faulty struct {
	*pow.Node
	spoil func(*process.Effects)
}

func (f faulty) Flush(now process.Time, out *process.Effects) process.Time {
	defer f.spoil(out)
	return f.Node.Flush(now, out)
}

// unsynced is a disk whose files are never synced.
type (
	unsynced     struct{ process.Disk }
	unsyncedFile struct{ process.File }
)

func (unsyncedFile) Sync() error { return nil }

func (d unsynced) Open(name string) (process.File, error) {
	f, err := d.Disk.Open(name)
	return unsyncedFile{f}, err
}

func TestBugsInAMinerAreFound(t *testing.T) {
	for name, bug := range map[string]struct {
		properties []string
		configure  func(*pow.Config)
		spoil      func(*process.Effects)
	}{
		"it settles a block early": {properties: []string{Finality}, configure: func(cfg *pow.Config) {
			hasty := *cfg.Rules
			hasty.Depth--
			cfg.Rules = &hasty
		}},
		"it halts for a shallow fork": {properties: []string{JustHalt}, spoil: func(out *process.Effects) {
			if len(out.Logs) > 0 {
				out.Halt = pow.ErrDeepFork
			}
		}},
		"it stays on its own chain after a deep fork": {properties: []string{OneChain, cluster.Termination}, spoil: func(out *process.Effects) {
			if errors.Is(out.Halt, pow.ErrDeepFork) {
				out.Halt = nil
			}
		}},
		"it drops a settled block's news": {properties: []string{cluster.Termination}, spoil: func(out *process.Effects) {
			out.Outputs = slices.DeleteFunc(out.Outputs, func(o any) bool {
				s, settled := o.(pow.Settled)
				return settled && len(s.Transactions) > 0 && s.Anchor.Block.Height > 40
			})
		}},
		"it does not sync its blocks": {properties: []string{cluster.NoFalseAlarm, Validity}, spoil: func(out *process.Effects) {
			for i, job := range out.Jobs {
				out.Jobs[i].Run = func(d process.Disk) process.Event { return job.Run(unsynced{d}) }
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := Configure(search.Config{Engine: chain.ProofOfWork})
			if bug.configure != nil {
				cfg.Kinds = []string{}
			}
			cfg.Play = func(cfg search.Config, seed uint64, faults []fault.Fault) search.Result {
				n := newNetwork(cfg, seed)
				n.wrap = func(cfg pow.Config) (process.Process, *pow.Node) {
					if bug.configure != nil {
						bug.configure(&cfg)
						node := pow.New(cfg)
						return node, node
					}
					node := pow.New(cfg)
					return faulty{node, bug.spoil}, node
				}
				return n.play(faults)
			}
			expect(t, func(seed uint64) search.Result { return search.Run(cfg, seed) }, bug.properties...)
		})
	}
}

// A partition of two nodes from two lasts until the weaker side has so many blocks of its own.
func TestAHealedPartitionConvergesOrHaltsByItsDepth(t *testing.T) {
	for _, deep := range []bool{false, true} {
		n := newNetwork(search.Config{Nodes: 4}, 1)
		n.rules, _ = chain.NewRules(chain.Charter{Ordering: chain.ProofOfWork, Depth: 6, Interval: interval, Difficulty: 200}, verify)
		n.known.add(n.rules.Genesis)
		weak, strong := n.miners[:2], n.miners[2:]
		for i, m := range n.miners {
			m.tries = []int{2, 0, 10, 10}[i]
			for _, other := range n.miners {
				m.link(other)
			}
		}
		for _, m := range n.miners {
			m.start()
		}
		n.Run(5 * time.Second)
		n.Network.Filter = func(p *sim.Packet) bool { return (p.From.Addr < "n3") == (p.To.Addr < "n3") }
		own := map[bool]uint64{false: 4, true: 7}[deep] + weak[0].status.Tip.Height
		n.RunUntil(time.Hour, func() bool { return weak[0].status.Tip.Height >= own })
		if strong[0].status.Tip.Work <= weak[0].status.Tip.Work {
			t.Fatal("the weak side is ahead")
		}
		n.Network.Filter = nil
		n.demandConvergence()
		halts, undone := n.Reached[pathDeepFork], weak[0].status.Undone
		if n.Violation != nil || deep && halts != 2 || !deep && (halts != 0 || undone < 4) {
			t.Errorf("deep %v: %d halts, %d blocks undone, %v", deep, halts, undone, n.Violation)
		}
	}
}

func TestThePapersFormulaGivesItsTable(t *testing.T) {
	for _, row := range []struct {
		q    float64
		z    int
		want float64
	}{{0.1, 1, 0.2045873}, {0.1, 5, 0.0009137}, {0.1, 10, 0.0000012}, {0.3, 5, 0.1773523}} {
		if got := paperOdds(row.q, row.z); math.Abs(got-row.want) > 1e-7 {
			t.Errorf("%+v: got %.7f", row, got)
		}
	}
}

func TestAPrivateMinerSucceedsAsOftenAsItShould(t *testing.T) {
	race := Race{Power: 0.2, Depth: 3, Runs: 3000, Seed: 1}
	table, err := race.Measure(func() bool { return true })
	if err != nil || len(table) != race.Depth {
		t.Fatal(table, err)
	}
	near := func(got, p float64) bool { return math.Abs(got-p) < 4*math.Sqrt(p*(1-p)/float64(race.Runs)) }
	for _, o := range table {
		if !near(o.Level, o.LevelExact) || !near(o.Ahead, o.AheadExact) {
			t.Errorf("%+v", o)
		}
	}
}
