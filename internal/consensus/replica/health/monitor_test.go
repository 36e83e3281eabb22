package health

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// A ping has gone unanswered only when the next is due.
func TestAPeerIsDownOnceEnoughPingsInARowGoUnanswered(t *testing.T) {
	l := &loop.Loop{Out: new(process.Effects)}
	m := Monitor{Loop: l, Interval: time.Second, Tolerance: func() int { return 0 }}
	m.Watch(1, engine.Membership{Voters: []engine.Member{{ID: 1, Name: "a"}, {ID: 2, Name: "b"}}}, "a")
	peer := m.Named("b")
	for outage := 1; outage <= 2; outage++ {
		m.Answered(peer, 2, Pong{})
		for unanswered := range MissedPulses + 3 {
			m.Pulse(0)
			if well := peer.IsWell(2); well != (unanswered < MissedPulses) {
				t.Fatalf("outage %d: with %d pings unanswered, IsWell is %t", outage, unanswered, well)
			}
			l.Now = l.Now.Add(m.Interval)
		}
	}
	if len(l.Out.Logs) != 3 {
		t.Errorf("want a line for each outage and one for the return between them, and got %v", l.Out.Logs)
	}
}
