package gear_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/gear"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/gear/gearhost"
	"github.com/synod/synod/internal/topology/wiring"
	"github.com/synod/synod/topology"
)

func TestAPutWaitsForANeighbourThatIsNotUpYet(t *testing.T) {
	cfgA, cfgB := wired(t, gear.Config{})
	a := start(t, cfgA)
	must(t, x.PutTo(a, "b", 1), x.PutTo(a, "b", 2))
	values := drain(t, start(t, cfgB), x.Take)
	if first, second := receive(t, values), receive(t, values); first != 1 || second != 2 {
		t.Errorf("got %d and %d", first, second)
	}
}

func TestCloseDeliversWhatWasPut(t *testing.T) {
	a, b := pair(t, gear.Config{})
	values := drain(t, b, x.Take)
	for i := range 2000 {
		must(t, x.PutTo(a, "b", i))
	}
	must(t, a.Close())
	for want := range 2000 {
		if got := receive(t, values); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	}
}

func TestDiningPhilosophersAllFinish(t *testing.T) {
	const meals = 30
	forks := gear.NewKey[string]("fork")
	var eaten atomic.Int64
	table := graph(t, `digraph { edge [label=right]; a -> b -> c -> d -> e -> a }`)
	err := gear.RunGraph(deadline(t), table, gear.Config{}, func(n *gear.Node) error {
		var own, other string
		had := 0
		return errors.Join(forks.Put(n, n.Name()), n.Setup("eat", func(r *gear.Run) error {
			if eaten.Add(1); own != n.Name() {
				return errors.New("the forks are mixed up")
			}
			if had++; had < meals {
				r.Again()
			}
			return errors.Join(forks.Put(r, own), forks.PutTo(r, "right", other))
		}, forks.Take(&own), forks.TakeFrom("right", &other)))
	})
	if !errors.Is(err, gear.ErrLeftover) || strings.Count(err.Error(), "\n") != 5 || eaten.Load() != 5*meals {
		t.Errorf("after %d meals: %v", eaten.Load(), err)
	}
}

func TestSnapshotsOfARunningBankConserveItsTotal(t *testing.T) {
	// A gear changes the purse that it has taken, which a snapshot must not be reading.
	purses := gear.NewKey[map[string]int]("purse")
	a, b := pair(t, gear.Config{})
	var stop atomic.Bool
	for n, other := range map[*gear.Node]string{a: "b", b: "a"} {
		var here, there map[string]int
		must(t, n.Serve("pay", func(r *gear.Run) error {
			if stop.Load() {
				return nil
			}
			here["coins"]--
			there["coins"]++
			return errors.Join(purses.PutTo(r, other, here), purses.Put(r, there))
		}, purses.Take(&here), purses.TakeFrom(other, &there)))
		for range 3 {
			must(t, purses.Put(n, map[string]int{"coins": 100}))
		}
	}
	defer stop.Store(true)
	for i := range 50 {
		snapshot, err := []*gear.Node{a, b}[i%2].Snapshot(deadline(t))
		must(t, err)
		held, err := purses.In(snapshot)
		total := 0
		for _, purse := range slices.Concat(held["a"], held["b"]) {
			total += purse["coins"]
		}
		if err != nil || total != 600 || snapshot.Terminated() || snapshot.Deadlocked() {
			t.Fatalf("the total is %d, %v:\n%s", total, err, snapshot)
		}
	}
}

func TestANodeTooManyIsToldSo(t *testing.T) {
	address := serve(t, wiring.Plan{Names: []string{"only"}})
	if name := start(t, gear.Config{Manager: address}).Name(); name != "only" {
		t.Errorf("the node is %q", name)
	}
	_, err := gear.Start(deadline(t), gear.Config{Manager: address})
	mentions(t, err, "a node too many")
}

func TestGearsFollowTheTreeWhenItIsMended(t *testing.T) {
	cfg := gear.Config{Manager: serve(t, wiring.Plan{Arity: 1})}
	root, middle, leaf := start(t, cfg), start(t, cfg), start(t, cfg)
	values := drain(t, leaf, func(into *int) gear.Input { return x.TakeFrom(gear.Parent, into) })
	must(t, x.Put(root, 1), x.Put(middle, 2))
	first := receive(t, values)
	must(t, middle.Close())
	if second := receive(t, values); first != 2 || second != 1 {
		t.Errorf("got %d and %d", first, second)
	}
	must(t, y.PutTo(leaf, gear.Parent, 3))
	receive(t, drain(t, root, y.Take))
	must(t, root.Close())
	eventually(t, "the leaf become the root", func() bool { return len(leaf.Neighbours()) == 0 })
	mentions(t, leaf.Wait(deadline(t)), `gear "drain" at node2: node2 has no neighbour "parent"`)
}

func TestATreeThatDisbandsAfterItsEndFailsNoGear(t *testing.T) {
	cfg := gear.Config{Manager: serve(t, wiring.Plan{Arity: 1})}
	root, slow := start(t, cfg), start(t, cfg)
	must(t, slow.Serve("fetch", nothing, x.TakeFrom(gear.Parent, nil)))
	slow.Seal()
	must(t, root.Wait(deadline(t)), root.Close())
	eventually(t, "the child become the root", func() bool { return len(slow.Neighbours()) == 0 })
	must(t, slow.Wait(deadline(t)))
}

func TestRunGraphEndsAtTheFirstErrorOfAProgram(t *testing.T) {
	g, err := topology.Load("line:2")
	must(t, err)
	mentions(t, gear.RunGraph(deadline(t), g, gear.Config{QueueLimit: 1}, func(n *gear.Node) error {
		if n.Name() == "0" {
			return errors.New("no luck")
		}
		return errors.Join(x.Put(n, 1), x.Put(n, 2))
	}), "0: no luck")
}

func TestALinkListedAtOneEndIsLogged(t *testing.T) {
	t.Parallel()
	var log journal
	cfgA, cfgB := wired(t, gear.Config{Logger: log.logger(), Patience: time.Millisecond})
	cfgB.Neighbours = nil
	start(t, cfgA)
	start(t, cfgB)
	log.await(t, "a neighbour does not answer")
	log.await(t, "a link must be listed at both ends")
}

func TestLinksAndInspectionUnderTLS(t *testing.T) {
	dir, foreign := t.TempDir(), t.TempDir()
	holders := []pki.Holder{{Name: "n1", Hosts: []string{"127.0.0.1"}}, {Name: "n2", Hosts: []string{"127.0.0.1"}}}
	_, err := pki.Make(dir, holders, time.Now())
	_, err2 := pki.Make(foreign, holders, time.Now())
	must(t, err, err2)
	cfgA, cfgB := wired(t, gear.Config{})
	cfgA.TLS, err = synod.LoadTLS(dir, "n1")
	cfgB.TLS, err2 = synod.LoadTLS(dir, "n2")
	must(t, err, err2)
	a, b := start(t, cfgA), start(t, cfgB)
	must(t, x.PutTo(a, "b", 1))
	receive(t, drain(t, b, x.Take))

	member, err := pki.Load(dir, "n2")
	stranger, err2 := pki.Load(foreign, "n2")
	must(t, err, err2)
	if s, err := gearhost.Inspect(deadline(t), a.Addr(), member, waitTimeout); err != nil || len(s.Parts) != 2 {
		t.Errorf("a member got %+v, %v", s, err)
	}
	_, err = gearhost.Inspect(deadline(t), a.Addr(), stranger, waitTimeout)
	mentions(t, err, "another CA")
	_, err = gearhost.Inspect(deadline(t), a.Addr(), nil, waitTimeout)
	mentions(t, err, "uses TLS")
	_, err = gear.Start(deadline(t), gear.Config{TLS: &synod.TLS{}})
	mentions(t, err, "empty")
	_, err = gear.Start(deadline(t), gear.Config{TLS: cfgA.TLS, Advertise: "localhost:1"})
	mentions(t, err, `not for "localhost"`)
}

func TestATraceHasTheClocksOfARealRun(t *testing.T) {
	var trace bytes.Buffer
	must(t, gear.RunTree(deadline(t), 3, 2, gear.Config{Trace: &trace}, func(n *gear.Node) error {
		if n.Name() == "node0" {
			return errors.Join(x.Put(n, 1), x.Put(n, 2), n.Setup("sum", nothing, y.Take(nil), y.Take(nil)))
		}
		return n.Setup("fetch", func(r *gear.Run) error { return y.PutTo(r, gear.Parent, 1) }, x.TakeFrom(gear.Parent, nil))
	}))
	// Reading works each clock out again.
	text, path := trace.String(), filepath.Join(t.TempDir(), "trace")
	must(t, os.WriteFile(path, trace.Bytes(), 0o600))
	read, err := causal.Load(path)
	if must(t, err); read.Extent != causal.Complete {
		t.Errorf("the extent of the trace is %v", read.Extent)
	}
	if !strings.Contains(text, `"kind":"gear","text":"sum","clock":{"node0":6,"node1":4,"node2":4}`) {
		t.Errorf("the last gear does not follow all else:\n%s", text)
	}
}

func TestWaitLogsANeighbourThatHasLeft(t *testing.T) {
	var log journal
	a, b := pair(t, gear.Config{Logger: log.logger(), Patience: time.Millisecond})
	must(t, x.PutTo(b, "a", 1), b.Close())
	ended := make(chan error)
	go func() { ended <- a.Wait(t.Context()) }()
	log.await(t, `msg="cannot tell whether the network has ended" node=a cause="b has left"`)
	must(t, a.Close())
	mentions(t, receive(t, ended), "the node is closed", "b has left")
}
