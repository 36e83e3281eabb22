package leader

import (
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// An engine asks to be polled at HeartbeatAt, so it would spin if nothing were due then.
func TestHeartbeatsGoAtOnceAndThenAtEachIntervalOrForARead(t *testing.T) {
	s := New[*Peer](100, &engine.Config{HeartbeatInterval: 10}, 0)
	expect := func(now process.Time, want bool, next process.Time) {
		t.Helper()
		if got := s.StartHeartbeats(now, 0); got != want || s.HeartbeatAt != next {
			t.Errorf("at %d, StartHeartbeats is %t, and the next are due at %d", now, got, s.HeartbeatAt)
		}
	}
	expect(100, true, 110)
	expect(109, false, 110)
	expect(110, true, 120)
	s.Reads.Add(2, 7)
	expect(113, true, 120)
	expect(114, false, 120)
}
