package mesh

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/synod/synod/internal/testing/testcluster"
)

// startLockLine has long rounds and short waits, so that it is quick and yet no
// frame is late on a busy machine.
func startLockLine(t *testing.T, original bool, colours ...[]Reading) (nodes []*Node) {
	port := testcluster.Ports(t, len(colours))
	for i, readings := range colours {
		cfg := Config{
			Name: fmt.Sprint(i), Method: Lock, Listen: testcluster.Loopback(port + i), Readings: readings,
			Interval: 2 * time.Second, Lock: LockOptions{Original: original, Wait: 50 * time.Millisecond},
		}
		for _, j := range []int{i - 1, i + 1} {
			if j >= 0 && j < len(colours) {
				cfg.Neighbours = append(cfg.Neighbours, Neighbour{fmt.Sprint(j), testcluster.Loopback(port + j)})
			}
		}
		nodes = append(nodes, start(t, cfg))
	}
	return nodes
}

func rgb(n *Node) (c [3]float64) {
	estimate := n.Estimate()
	for i, name := range channels {
		q, _ := estimate.Quantity(name)
		c[i] = q.Mean
	}
	return c
}

func TestLockOverTCPKeepsTheSum(t *testing.T) {
	t.Parallel()
	nodes := startLockLine(t, false, colour(0, 0, 200), colour(0, 100, 0), colour(40, 0, 0), colour(0, 0, 0))
	eventually(t, "the nodes agree and the sums are whole", func() bool {
		var sum [3]float64
		for _, n := range nodes {
			for i, value := range rgb(n) {
				if mean := [3]float64{10, 25, 50}[i]; value < mean-1 || value > mean+1 {
					return false
				}
				sum[i] += value
			}
		}
		return sum == [3]float64{40, 100, 200}
	})
	for i, err := range []error{nodes[0].Set(colour(1, 2, 3)...), nodes[0].Clear(), nodes[0].SetNeighbours()} {
		if !errors.Is(err, ErrFixed) {
			t.Errorf("call %d gives %v", i, err)
		}
	}
}

func TestOriginalLockDropsTheRemainder(t *testing.T) {
	t.Parallel()
	nodes := startLockLine(t, true, colour(0, 0, 0), colour(101, 11, 3))
	eventually(t, "both round down", func() bool {
		return !slices.ContainsFunc(nodes, func(n *Node) bool { return rgb(n) != [3]float64{50, 5, 1} })
	})
}

func TestLockOverSerialLine(t *testing.T) {
	cable, device, err := pty.Open()
	must(t, err)
	defer func() { _, _ = cable.Close(), device.Close() }()
	n := start(t, Config{
		Name: "0", Method: Lock, Readings: colour(0, 0, 100), Neighbours: []Neighbour{{"1", "serial:" + device.Name()}},
		Interval: waitLimit, Lock: LockOptions{Wait: 50 * time.Millisecond},
	})
	expect := func(want string) {
		t.Helper()
		got := make([]byte, len(want))
		if _, err := io.ReadFull(cable, got); err != nil || string(got) != want {
			t.Fatalf("the cable carried %q, %v; want %q", got, err, want)
		}
	}
	expect("__0_GET_000_000_000")
	_, err = cable.WriteString("booting\r\n__7_GET_000_000_000__1_RES_020_100_000")
	must(t, err)
	expect("__0_PUT_010_050_050")
	eventually(t, "the node has the mean", func() bool { return rgb(n) == [3]float64{10, 50, 50} })
	eventually(t, "it has counted two bad frames", func() bool { return n.Status().Malformed == 2 })
	if n.Addr() != "" {
		t.Errorf("the node listens on %q", n.Addr())
	}
}
