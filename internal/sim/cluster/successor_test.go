package cluster_test

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// stateless leaves all the remembering to the checkers.
type stateless struct{}

func (stateless) Apply(machine.Command) []byte { return nil }
func (stateless) Freeze() io.WriterTo          { return strings.NewReader("") }
func (stateless) Restore(io.Reader) error      { return nil }

// loadUntilDisaster writes through every member, over a network that loses packets
// and past restarts, and then cuts all the power. It returns what was acknowledged.
func loadUntilDisaster(c *cluster.Cluster) (acknowledged []*cluster.Command) {
	random := c.Rand
	c.Run(2 * time.Second)
	c.Network.Loss = 50
	for range 300 + random.IntN(300) {
		m, command := c.Members[random.IntN(len(c.Members))], c.NewCommand(make([]byte, 200))
		if random.IntN(150) == 0 {
			m.PowerCut()
			c.After(100*time.Millisecond, m.Start)
		}
		m.Propose(command, time.Second, func(_ []byte, err error) {
			if err == nil {
				acknowledged = append(acknowledged, command)
			}
		})
		c.Run(time.Duration(random.IntN(5000)) * time.Microsecond)
	}
	for _, m := range c.Members {
		m.PowerCut()
	}
	return acknowledged
}

// A write is acknowledged once a quorum has it on disk. So a recovery must find it on
// every member of some quorum, whatever each had learnt of its fate.
func TestAQuorumOfRecoveriesHoldsEachAcknowledgedWrite(t *testing.T) {
	for _, kind := range engines.All {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			undecided := 0
			for seed := range uint64(8) {
				c := cluster.New(cluster.Options{Seed: seed, Engine: kind.Name, NewMachine: func() machine.StateMachine { return stateless{} }})
				acknowledged, legacies := loadUntilDisaster(c), map[string]*cluster.Legacy{}
				for _, m := range c.Members {
					legacy, found, err := c.Recover([]*cluster.Member{m}, c.NewMachine)
					if err != nil || c.Violation != nil {
						t.Fatalf("seed %d: %s: %v, %v", seed, m.Name, err, c.Violation)
					}
					legacies[m.Name], undecided = legacy, undecided+found.Commands
				}
				for _, command := range acknowledged {
					if !c.HasQuorum(func(m engine.Member) bool { return legacies[m.Name].Holds(command) }) {
						t.Fatalf("seed %d: too few recoveries hold %v", seed, command)
					}
				}
			}
			if undecided == 0 {
				t.Error("no member ever held an undecided command")
			}
		})
	}
}

// loadUntilUpheaval writes through every member while leaders are cut off, one after
// another and with their logs full of writes that go nowhere. It ends as loadUntilDisaster does.
// The commands since the last cut are returned too: true for those on the side that is cut off.
func loadUntilUpheaval(c *cluster.Cluster) (acknowledged []*cluster.Command, doomed map[*cluster.Command]bool) {
	random := c.Rand
	c.Run(2 * time.Second)
	c.Network.Loss = 30
	var cut []*cluster.Member
	c.Network.Filter = func(p *sim.Packet) bool {
		isCut := func(n *sim.Node) bool {
			return slices.ContainsFunc(cut, func(m *cluster.Member) bool { return m.Node == n })
		}
		return isCut(p.From) == isCut(p.To)
	}
	for range 1 + random.IntN(3) {
		cut, doomed = []*cluster.Member{cmp.Or(c.Leader(), c.Members[0])}, map[*cluster.Command]bool{}
		if !c.Kind.Byzantine && random.IntN(2) == 0 {
			cut = append(cut, c.Members[random.IntN(len(c.Members))])
		}
		for after, step := 1+random.IntN(12), 0; after > 0 && step < 1000; step++ {
			m, command := c.Members[random.IntN(len(c.Members))], c.NewCommand(nil)
			if step < 20 {
				m, command = cut[0], c.NewCommand(make([]byte, 2500)) // a batch by itself
			}
			doomed[command] = slices.Contains(cut, m)
			m.Propose(command, 100*time.Millisecond, func(_ []byte, err error) {
				if err == nil {
					acknowledged, after = append(acknowledged, command), after-1
				}
			})
			c.Run(time.Duration(random.IntN(10_000)) * time.Microsecond)
		}
	}
	for _, m := range c.Members {
		m.PowerCut()
	}
	return acknowledged, doomed
}

// Cluster.Recover checks each pair for lost writes. No pair may run a doomed write after one
// that was acknowledged meanwhile. All the members together must give
// back the true history itself, with nothing of a deposed leader's within it.
func TestSurvivorsTogetherHoldWhatEachDoes(t *testing.T) {
	for _, kind := range engines.All {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			gained := 0
			for seed := range uint64(12) {
				c := cluster.New(cluster.Options{Seed: seed, Engine: kind.Name, Founders: 5, NewMachine: func() machine.StateMachine { return stateless{} }})
				acknowledged, doomed := loadUntilUpheaval(c)
				recovery := func(survivors ...*cluster.Member) []*cluster.Command {
					legacy, _, err := c.Recover(survivors, c.NewMachine)
					if err != nil || c.Violation != nil {
						t.Fatalf("seed %d: %v, %v", seed, err, c.Violation)
					}
					if late := doomedTooLate(legacy.Commands(), acknowledged, doomed); late != nil {
						t.Fatalf("seed %d: %v follows an acknowledged write", seed, late)
					}
					return legacy.Commands()
				}
				gained += gainOfPairs(c.Members, acknowledged, recovery)
				truth := historyThrough(c, acknowledged)
				if all := recovery(c.Members...); len(all) < len(truth) || !slices.Equal(all[:len(truth)], truth) {
					t.Fatalf("seed %d: all members give %v, and the history is %v", seed, all, truth)
				}
			}
			if gained == 0 {
				t.Error("a second survivor never added an acknowledged write")
			}
		})
	}
}

// gainOfPairs counts the acknowledged commands that a second survivor adds to a first.
func gainOfPairs(members []*cluster.Member, acknowledged []*cluster.Command, recovery func(...*cluster.Member) []*cluster.Command) (gained int) {
	for i, a := range members {
		for _, b := range members[:i] {
			gained += len(without(without(acknowledged, recovery(a)), without(acknowledged, recovery(a, b))))
		}
	}
	return gained
}

// historyThrough returns the true history, up to the last command that was acknowledged.
func historyThrough(c *cluster.Cluster, acknowledged []*cluster.Command) (truth []*cluster.Command) {
	c.Replay(func(command *cluster.Command, _ machine.Command) { truth = append(truth, command) })
	for len(truth) > 0 && !slices.Contains(acknowledged, truth[len(truth)-1]) {
		truth = truth[:len(truth)-1]
	}
	return truth
}

func without(commands, those []*cluster.Command) []*cluster.Command {
	return slices.DeleteFunc(slices.Clone(commands), func(c *cluster.Command) bool { return slices.Contains(those, c) })
}

func doomedTooLate(commands, acknowledged []*cluster.Command, doomed map[*cluster.Command]bool) *cluster.Command {
	overtaken := false
	for _, command := range commands {
		dead, recent := doomed[command]
		if dead && overtaken {
			return command
		}
		overtaken = overtaken || recent && slices.Contains(acknowledged, command)
	}
	return nil
}

// A wiped founder of the old cluster that runs on still asks to bootstrap that one.
func TestRestoredFoundersRefuseABlankFounderOfTheOldCluster(t *testing.T) {
	c := cluster.New(cluster.Options{Seed: 1, Engine: "raft", Founders: 3, NewMachine: func() machine.StateMachine { return stateless{} }})
	c.Run(2 * time.Second)
	founders, stray := c.Members[:2], c.Members[2]
	legacy, _, err := c.Recover(founders, c.NewMachine)
	if err != nil {
		t.Fatal(err)
	}
	stray.Wipe()
	stray.Retire()
	stray.Start()
	if err := c.Succeed(legacy, founders); err != nil {
		t.Fatal(err)
	}
	for _, m := range founders { // the first is blank for long enough to hear the stray
		m.Start()
		c.Run(2 * time.Second)
	}
	if c.Violation != nil || !c.HasDecided() || stray.Status.ClusterID != 0 {
		t.Errorf("violation %v, the successor has decided: %v, and the stray is in cluster %x", c.Violation, c.HasDecided(), stray.Status.ClusterID)
	}
}
