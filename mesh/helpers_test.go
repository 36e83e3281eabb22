package mesh

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/synod/synod/internal/testing/testkit"
)

const waitLimit = testkit.Timeout

// brisk is the interval of the tests' nodes.
const brisk = 4 * time.Millisecond

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	must       = testkit.Must
	eventually = testkit.Eventually
)

func start(t *testing.T, cfg Config) *Node {
	t.Helper()
	if cfg.Interval == 0 {
		cfg.Interval = brisk
	}
	n, err := Start(cfg)
	must(t, err)
	t.Cleanup(n.Stop)
	return n
}

// startLine runs a node for each Config, named "0", "1", ..., and wires them.
func startLine(t *testing.T, method Method, configs ...Config) (nodes []*Node) {
	t.Helper()
	for i, cfg := range configs {
		cfg.Name, cfg.Method = fmt.Sprint(i), method
		nodes = append(nodes, start(t, cfg))
	}
	wire(t, nodes...)
	return nodes
}

// wire makes each node the neighbour of the next, and of no other.
func wire(t *testing.T, nodes ...*Node) {
	t.Helper()
	for i, n := range nodes {
		var neighbours []Neighbour
		for _, j := range []int{i - 1, i + 1} {
			if j >= 0 && j < len(nodes) {
				neighbours = append(neighbours, Neighbour{nodes[j].name, nodes[j].Addr()})
			}
		}
		must(t, n.SetNeighbours(neighbours...))
	}
}

// reads is the Config of a node with one reading, of x.
func reads(x float64) Config { return Config{Readings: []Reading{{Name: "x", Value: x}}} }

func await(t *testing.T, what string, good func(Estimate) bool, nodes ...*Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	for _, n := range nodes {
		if last, err := n.Wait(ctx, good); err != nil {
			t.Fatalf("node %s never had %s; it has %+v", n.name, what, last)
		}
	}
}

// awaitMean waits until each node has settled within 0.1% of a mean of x.
func awaitMean(t *testing.T, want float64, nodes ...*Node) {
	t.Helper()
	await(t, fmt.Sprint("the mean ", want), func(e Estimate) bool {
		x, ok := e.Quantity("x")
		return ok && e.Settled && math.Abs(x.Mean-want) <= math.Abs(want)/1000
	}, nodes...)
}

func forEachUDPMethod(t *testing.T, test func(*testing.T, Method)) {
	for _, method := range []Method{Tree, Flow} {
		t.Run(string(method), func(t *testing.T) {
			t.Parallel()
			test(t, method)
		})
	}
}
