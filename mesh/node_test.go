package mesh

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
)

func TestTreeGivesExactTotals(t *testing.T) {
	nodes := startLine(t, Tree,
		Config{Readings: []Reading{{"x", 0.1, 0}, {"y", -4, 0}}}, Config{}, Config{Readings: []Reading{{"x", 0.2, 3}}})
	want := Estimate{Settled: true, Nodes: 3, Quantities: []Quantity{
		{Name: "x", Mean: 0.175, Sum: 0.7, Weight: 4, Count: 2, Min: 0.1, Max: 0.2},
		{Name: "y", Mean: -4, Sum: -4, Weight: 1, Count: 1, Min: -4, Max: -4},
	}}
	await(t, fmt.Sprintf("%+v", want), want.equal, nodes...)
}

func TestMeanFollowsReadings(t *testing.T) {
	forEachUDPMethod(t, func(t *testing.T, method Method) {
		nodes := startLine(t, method, reads(10), Config{}, reads(30))
		awaitMean(t, 20, nodes...)
		must(t, nodes[1].Set(Reading{Name: "x", Value: 60, Weight: 2}))
		awaitMean(t, 40, nodes...)
		must(t, nodes[0].Clear("x"))
		awaitMean(t, 50, nodes...)
		must(t, errors.Join(nodes[1].Clear(), nodes[2].Clear()))
		await(t, "no quantity", func(e Estimate) bool { return len(e.Quantities) == 0 }, nodes...)
	})
}

func TestEachSensorOfANodeCounts(t *testing.T) {
	forEachUDPMethod(t, func(t *testing.T, method Method) {
		nodes := startLine(t, method, reads(10), Config{})
		must(t, errors.Join(nodes[0].SetSensor("a", Reading{Name: "x", Value: 20}), nodes[0].SetSensor("b", Reading{Name: "x", Value: 60})))
		awaitMean(t, 30, nodes...)
		if x, _ := nodes[1].Estimate().Quantity("x"); method == Tree && (x.Count != 3 || x.Min != 10 || x.Max != 60) {
			t.Errorf("got %+v", x)
		}
		must(t, nodes[0].Clear())
		awaitMean(t, 40, nodes...)
		must(t, nodes[0].ClearSensor("b", "x"))
		awaitMean(t, 20, nodes...)

		var err error
		sensors := 1
		for ; err == nil; sensors++ {
			err = nodes[0].SetSensor(fmt.Sprint(sensors), Reading{Name: "x", Value: 20})
		}
		if !errors.Is(err, ErrReading) || sensors != 4096+1 {
			t.Errorf("sensor %d: %v", sensors, err)
		}
	})
}

func TestMeanFollowsNodes(t *testing.T) {
	forEachUDPMethod(t, func(t *testing.T, method Method) {
		nodes := startLine(t, method, reads(10), reads(20), reads(60))
		awaitMean(t, 30, nodes...)
		nodes[1].Stop()
		awaitMean(t, 10, nodes[0])
		awaitMean(t, 60, nodes[2])
		eventually(t, "the link is down", func() bool { return nodes[0].Status().Links[0].State == Down })

		wire(t, nodes[0], nodes[2])
		awaitMean(t, 35, nodes[0], nodes[2])

		again := reads(50)
		again.Name, again.Method = "1", method
		nodes[1] = start(t, again)
		wire(t, nodes...)
		awaitMean(t, 40, nodes...)
	})
}

func TestNodeWithAnotherKeyIsLeftOut(t *testing.T) {
	forEachUDPMethod(t, func(t *testing.T, method Method) {
		configs := []Config{reads(10), reads(20), reads(600)}
		for i, key := range []string{"a", "a", "b"} {
			configs[i].Key = []byte(strings.Repeat(key, 16))
		}
		nodes := startLine(t, method, configs...)
		eventually(t, "its datagrams are dropped", func() bool { return nodes[1].Status().Forged > 3 })
		awaitMean(t, 15, nodes[:2]...)
		awaitMean(t, 600, nodes[2])
	})
}

func TestBadDatagramsAreCountedAndSkipped(t *testing.T) {
	nodes := startLine(t, Tree, reads(1), reads(3))
	awaitMean(t, 2, nodes...)
	conn, err := net.Dial("udp", nodes[0].Addr())
	must(t, err)
	defer func() { _ = conn.Close() }()
	for _, junk := range []string{"", "hello", strings.Repeat("\xff", 8000)} {
		_, err := conn.Write([]byte(junk))
		must(t, err)
	}
	start(t, Config{Name: "unlisted", Neighbours: []Neighbour{{"0", nodes[0].Addr()}}, Readings: reads(99).Readings})
	eventually(t, "all are counted", func() bool {
		s := nodes[0].Status()
		return s.Malformed == 3 && s.Strangers > 0 && s.Sent > 0 && s.Received > s.Malformed+s.Strangers
	})
	must(t, nodes[1].Set(Reading{Name: "x", Value: 5}))
	awaitMean(t, 3, nodes...)
}

func TestBadReadingSetsNothing(t *testing.T) {
	n := startLine(t, Tree, reads(1))[0]
	for _, bad := range []Reading{
		{"y", math.NaN(), 0}, {"y", math.Inf(-1), 0}, {"y", 2e12, 0},
		{"y", 1, -1}, {"y", 1, 1e-9}, {"y", 1, 2e6}, {"y", 1, math.NaN()},
		{"", 1, 0}, {"\x1b[2J", 1, 0}, {strings.Repeat("y", 65), 1, 0}, {"x", 3, 0},
	} {
		if err := n.Set(Reading{Name: "x", Value: 2}, bad); !errors.Is(err, ErrReading) {
			t.Errorf("%+v gives %v", bad, err)
		}
	}
	must(t, n.Set(Reading{Name: "z"}))
	await(t, "z, and the first x", func(e Estimate) bool { return len(e.Quantities) == 2 && e.Quantities[0].Mean == 1 }, n)
}

func TestOneQuantityTooManyIsRefused(t *testing.T) {
	n := startLine(t, Tree, reads(1))[0]
	for i := range 255 {
		must(t, n.Set(Reading{Name: fmt.Sprint(i)}))
	}
	if err := n.Set(Reading{Name: "more"}); !errors.Is(err, ErrReading) {
		t.Fatalf("the 257th quantity gives %v", err)
	}
	must(t, errors.Join(n.Set(Reading{Name: "x"}), n.Clear("0"), n.Set(Reading{Name: "more"})))
	await(t, "all 256", func(e Estimate) bool {
		_, ok := e.Quantity("more")
		return ok && len(e.Quantities) == 256
	}, n)
}

func TestStoppedNodeKeepsItsLastEstimate(t *testing.T) {
	n := startLine(t, Tree, reads(7))[0]
	awaitMean(t, 7, n)
	n.Stop()
	n.Estimate().Quantities[0].Mean = 0 // which is the caller's own copy
	if seen := slices.Collect(n.Watch(t.Context())); len(seen) != 1 || seen[0].Quantities[0].Mean != 7 {
		t.Errorf("watched %+v", seen)
	}
	_, waitErr := n.Wait(t.Context(), func(Estimate) bool { return false })
	for i, err := range []error{waitErr, n.Set(Reading{Name: "x"}), n.Clear(), n.SetNeighbours()} {
		if !errors.Is(err, ErrStopped) {
			t.Errorf("call %d gives %v", i, err)
		}
	}
}

func TestSlowWatcherSkipsToTheNewest(t *testing.T) {
	n := startLine(t, Tree, reads(1))[0]
	awaitMean(t, 1, n)
	var seen []float64
	for estimate := range n.Watch(t.Context()) {
		if seen = append(seen, estimate.Quantities[0].Mean); len(seen) == 2 {
			break
		}
		for _, x := range []float64{2, 3, 4} {
			must(t, n.Set(Reading{Name: "x", Value: x}))
			awaitMean(t, x, n)
		}
	}
	if !slices.Equal(seen, []float64{1, 4}) {
		t.Errorf("watched %v", seen)
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	n := start(t, Config{Name: "a"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := n.Wait(ctx, func(Estimate) bool { cancel(); return false }); !errors.Is(err, context.Canceled) {
		t.Errorf("Wait gives %v", err)
	}
}
