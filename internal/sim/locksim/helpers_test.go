package locksim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/sim/meshsim"
	"github.com/synod/synod/topology"
)

// roundLimit is far beyond what any network here needs without loss.
const roundLimit = 5000

var channels = []string{"r", "g", "b"}

// wired returns a network of n nodes with random colours. It asks about each pair once.
func wired(seed uint64, n int, linked func(low, high int) bool) Config {
	c := meshsim.Config{
		Seed: seed, Quantities: channels, Neighbours: make([][]int, n),
		Readings: meshsim.RandomReadings(seed, n, channels...),
	}
	for high := range n {
		c.Names = append(c.Names, fmt.Sprint(high))
		for low := range high {
			if linked(low, high) {
				c.Neighbours[high] = append(c.Neighbours[high], low)
			}
		}
	}
	return Config{Config: c}
}

// A family gives a network for each seed.
type family func(seed uint64) Config

func shape(t *testing.T, name string) family {
	t.Helper()
	g, err := topology.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return func(seed uint64) Config {
		return wired(seed, g.Len(), func(low, high int) bool { return slices.Contains(g.Neighbours(low), high) })
	}
}

// tangle is ten nodes, of which each pair is linked with the given chance.
func tangle(chance float64) family {
	return func(seed uint64) Config {
		random := rand.New(rand.NewPCG(seed, 0))
		return wired(seed, 10, func(int, int) bool { return random.Float64() < chance })
	}
}

func thesis(links string) family {
	return func(seed uint64) Config { return WorkedRun(links, seed) }
}

func (f family) with(change func(*Config)) family {
	return func(seed uint64) Config {
		c := f(seed)
		change(&c)
		return c
	}
}

func original(c *Config) { c.Original = true }

func losing(share float64) func(*Config) { return func(c *Config) { c.Faults.Loss = share } }

func run(t *testing.T, config Config) Result {
	t.Helper()
	r, err := Run(config, roundLimit)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// runs uses the seeds that `synod sim mesh --runs` does.
func (f family) runs(t *testing.T, count uint64) (results []Result) {
	t.Helper()
	for seed := range count {
		results = append(results, run(t, f(1+seed)))
	}
	return results
}

// quantile is the least figure that the share p of the results do not exceed.
func quantile(results []Result, p float64, figure func(Result) float64) float64 {
	values := make([]float64, len(results))
	for i, r := range results {
		values[i] = figure(r)
	}
	slices.Sort(values)
	return values[int(math.Ceil(p*float64(len(values))))-1]
}

func rounds(r Result) float64 {
	if r.Rounds == meshsim.Never {
		return math.Inf(1)
	}
	return float64(r.Rounds)
}

func finalError(r Result) float64 { return r.Errors[len(r.Errors)-1] }

// documented checks that a table of the benchmark results has a row that ends with these cells.
func documented(t *testing.T, cells ...string) {
	t.Helper()
	manual, err := os.ReadFile("../../../bench/README.md")
	if err != nil {
		t.Fatal(err)
	}
	row := "| " + strings.Join(cells, " | ") + " |"
	if t.Log(row); !strings.Contains(string(manual), row+"\n") {
		t.Error("bench/README.md lacks that row")
	}
}
