package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// receiver notes when each frame arrives.
type receiver struct {
	idler
	world    *World
	arrivals []time.Duration
}

func (r *receiver) Handle(_ process.Time, e process.Event, _ *process.Effects) {
	if _, is := e.(process.Message); is {
		r.arrivals = append(r.arrivals, r.world.Now().Round(10*time.Millisecond))
	}
}

// A link carries 1,000 bytes a second, and then changes while a large frame is leaving.
func TestAFrameThatIsLeavingFollowsTheBandwidth(t *testing.T) {
	const ms = time.Millisecond
	for bandwidth, want := range map[int][]time.Duration{
		1000: {16000 * ms, 16500 * ms},
		500:  {31000 * ms, 32000 * ms},
		5000: {4000 * ms, 4100 * ms},
		0:    {1000 * ms, 1000 * ms},
	} {
		w, from := idleNode(t)
		w.Network = Network{Bandwidth: 1000}
		to, r := w.Add("n2"), &receiver{world: w}
		to.Start(r, r)
		w.Carry(&Packet{From: from, To: to, Frame: make([]byte, 16000)})
		w.Carry(&Packet{From: from, To: to, Frame: make([]byte, 500)})
		w.Run(950 * ms)
		w.Network.Bandwidth = bandwidth
		if w.Run(time.Minute); !slices.Equal(r.arrivals, want) {
			t.Errorf("after a change to %d bytes a second the frames arrived at %v, want %v", bandwidth, r.arrivals, want)
		}
	}
}
