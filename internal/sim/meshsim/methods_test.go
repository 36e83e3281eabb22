package meshsim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
)

func wantMeans(t *testing.T, n *Network, i int, want ...float64) {
	t.Helper()
	near := func(q averaging.Quantity, mean float64) bool { return math.Abs(q.Mean-mean) <= 1e-5*math.Abs(mean) }
	if got := n.Estimate(i); !slices.EqualFunc(got.Quantities, want, near) {
		t.Fatalf("node %d has %+v, want the means %v", i, got, want)
	}
}

func TestWeightsRelaysAndChangingReadings(t *testing.T) {
	eachMethod(t, func(t *testing.T, method Method) {
		config := configOf(t, "line:4", method, 1)
		config.Readings = [][]averaging.Reading{{reading("t", 10, 3)}, nil, nil, {reading("t", -2, 0), reading("h", 40, 0)}}
		n := start(t, config)
		rest(t, n, 500)
		wantMeans(t, n, 1, 40, 7)

		must(t, n.SetReadings(0, reading("t", 20, 1)))
		rest(t, n, 500)
		wantMeans(t, n, 2, 40, 9)

		n.ClearReadings(3)
		rest(t, n, 2000)
		wantMeans(t, n, 3, 20)
	})
}

func TestANetworkOfRelaysSettlesOnNothing(t *testing.T) {
	eachMethod(t, func(t *testing.T, method Method) {
		config := configOf(t, "ring:5", method, 1)
		config.Readings = nil
		n := start(t, config)
		rest(t, n, 100)
		wantMeans(t, n, 0)
	})
}

func TestReadingsAtTheLimits(t *testing.T) {
	eachMethod(t, func(t *testing.T, method Method) {
		config := configOf(t, "grid:5x4", method, 1)
		for i := range config.Readings {
			config.Readings[i] = []averaging.Reading{
				{Name: "huge", Value: -averaging.MaxValue, Weight: averaging.MaxWeight},
				{Name: "tiny", Value: averaging.Value(i % 2), Weight: averaging.One},
				{Name: "zero", Weight: averaging.MinWeight},
			}
		}
		n := start(t, config)
		rest(t, n, 1000)
		wantMeans(t, n, 7, -1e12, 5e-7, 0)

		// What the huge readings leave behind must not drown small ones.
		for i := range n.Len() {
			must(t, n.SetReadings(i, averaging.Reading{Name: "huge", Value: averaging.One / 8, Weight: averaging.MinWeight}))
		}
		rest(t, n, 2000)
		wantMeans(t, n, 7, 0.125, 5e-7, 0)
	})
}

func TestTheMostQuantitiesGetThroughWhileTheyChange(t *testing.T) {
	eachMethod(t, func(t *testing.T, method Method) {
		names := make([]string, averaging.MaxQuantities)
		for q := range names {
			names[q] = fmt.Sprintf("%03d", q) + strings.Repeat("x", averaging.MaxQuantityName-3)
		}
		config := configOf(t, "line:3", method, 1)
		config.Readings, config.Faults = RandomReadings(1, 3, names...), Faults{Loss: 0.2, Reorder: 0.1}
		config.Readings[2] = nil
		n := start(t, config)
		for round := range 300 {
			must(t, n.SetReadings(0, reading(names[0], averaging.Value(round), 0)))
			n.Step()
		}
		if got := len(n.Estimate(2).Quantities); got != len(names) {
			t.Errorf("the relay knows %d quantities", got)
		}
		rest(t, n, 10_000)
	})
}

func TestAQuietNetworkSlowsDown(t *testing.T) {
	eachMethod(t, func(t *testing.T, method Method) {
		n := start(t, configOf(t, "grid:4x4", method, 1))
		rest(t, n, 1000)
		n.Step() // the last receipts
		before := n.Result()
		for range 160 {
			n.Step()
		}
		if sent, most := n.Result().Messages-before.Messages, 2*before.Links*10; sent > most || !n.AtRest() {
			t.Errorf("%d datagrams in 160 rounds, want %d at most; at rest: %v", sent, most, n.AtRest())
		}
	})
}

func TestHeavyLossDoesNotUnsettleAQuietTree(t *testing.T) {
	config := configOf(t, "grid:6x6", Tree, 1)
	config.Faults.Loss = 0.6
	n := start(t, config)
	for range 500 {
		n.Step()
	}
	for range 5000 {
		if n.Step(); !n.Settled() || n.Error() > 0 {
			t.Fatalf("round %d: settled %v, error %g", n.Round(), n.Settled(), n.Error())
		}
	}
}

func TestAOneWayLinkSplitsALine(t *testing.T) {
	eachMethod(t, func(t *testing.T, method Method) {
		config := configOf(t, "line:4", method, 1)
		config.Readings = [][]averaging.Reading{{reading("v", 1, 0)}, {reading("v", 3, 0)}, {reading("v", 10, 0)}, {reading("v", 30, 0)}}
		n := start(t, config)
		rest(t, n, 500)
		n.Cut(1, 2)
		rest(t, n, 500)
		wantMeans(t, n, 0, 2)
		wantMeans(t, n, 3, 20)
		n.Mend(1, 2)
		rest(t, n, 500)
		wantMeans(t, n, 0, 11)
	})
}

func TestTreeKeepsItsAnswerUnsettledWhileItMends(t *testing.T) {
	n := start(t, configOf(t, "ring:20", Tree, 1))
	rest(t, n, 200)
	root := rootOf(n, 0)
	watched := (root + 10) % n.Len()
	before := n.Estimate(watched)
	n.Kill(root)
	for n.Estimate(watched).Settled && n.Round() < 500 {
		n.Step()
	}
	if got := n.Estimate(watched); got.Settled || !slices.Equal(got.Quantities, before.Quantities) {
		t.Errorf("got %+v, want %+v unsettled", got, before)
	}
	rest(t, n, 200)
}

// swarm links each robot to the four nearest it on a circle, and has one overtake another.
type swarm struct {
	*Network
	order []int
}

func (s swarm) overtake(at int) {
	robot := func(offset int) int { return s.order[(at+offset+len(s.order))%len(s.order)] }
	s.Unlink(robot(0), robot(-2))
	s.Unlink(robot(1), robot(3))
	s.Link(robot(0), robot(3))
	s.Link(robot(1), robot(-2))
	s.order[at], s.order[(at+1)%len(s.order)] = robot(1), robot(0)
}

func TestFlowFollowsASwarmThatNeverHoldsStill(t *testing.T) {
	errors := map[Method]float64{}
	for _, method := range []Method{Tree, Flow} {
		s := swarm{Network: start(t, configOf(t, "ring:20", method, 1))}
		for i := range s.Len() {
			s.order = append(s.order, i)
			s.Link(i, (i+2)%s.Len())
		}
		rest(t, s.Network, 1000)
		for i := range s.Len() {
			must(t, s.SetReadings(i, reading("v", s.Readings(i)[0].Value/averaging.One+255, 0)))
		}
		random := rand.New(rand.NewPCG(1, 0))
		for range 500 {
			s.overtake(random.IntN(s.Len()))
			s.Step()
			s.Step()
			errors[method] += s.Error() / 500
		}
	}
	t.Logf("mean of the worst error: %v", errors)
	if errors[Flow] > 0.05 {
		t.Errorf("flow is %.0f%% off", 100*errors[Flow])
	}
}
