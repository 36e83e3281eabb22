package meshsim

import (
	"flag"
	"slices"
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/topology"
)

var moreSeeds = flag.Int("seeds", 0, "run this many seeds of each seeded test")

// seeds returns 1, 2, ... up to the -seeds flag or else the usual number.
func seeds(usual int) []uint64 {
	var list []uint64
	for seed := range max(usual, *moreSeeds) {
		list = append(list, uint64(seed+1))
	}
	return list
}

func eachMethod(t *testing.T, test func(*testing.T, Method)) {
	for _, method := range []Method{Tree, Flow} {
		t.Run(string(method), func(t *testing.T) {
			t.Parallel()
			test(t, method)
		})
	}
}

// configOf describes a topology with random readings of the quantity "v".
func configOf(t testing.TB, spec string, method Method, seed uint64) Config {
	t.Helper()
	graph, err := topology.Load(spec)
	must(t, err)
	config := Config{Method: method, Names: graph.Names(), Readings: RandomReadings(seed, graph.Len(), "v"), Seed: seed}
	for i := range graph.Len() {
		config.Neighbours = append(config.Neighbours, graph.Neighbours(i))
	}
	return config
}

func start(t testing.TB, config Config) *Network {
	t.Helper()
	n, err := New(config)
	must(t, err)
	return n
}

func rest(t testing.TB, n *Network, maxRounds int) {
	t.Helper()
	if !n.Run(maxRounds) {
		t.Fatalf("not at rest after %d rounds: settled %v, error %g", maxRounds, n.Settled(), n.Error())
	}
}

var must = testkit.Must

func reading(name string, value, weight averaging.Value) averaging.Reading {
	return averaging.Reading{Name: name, Value: value * averaging.One, Weight: weight * averaging.One}
}

// parentOf returns the parent of node i in the tree, or -1.
func parentOf(n *Network, i int) int {
	at := slices.IndexFunc(n.Status(i).Links, func(l averaging.LinkStatus) bool { return l.Parent })
	if at < 0 {
		return -1
	}
	return n.Neighbours(i)[at]
}

// rootOf returns the root above node i, in a network that is at rest.
func rootOf(n *Network, i int) int {
	for parentOf(n, i) >= 0 {
		i = parentOf(n, i)
	}
	return i
}

func median(values []int) int { return slices.Sorted(slices.Values(values))[len(values)/2] }
