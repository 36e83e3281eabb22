package replica

import (
	"testing"
	"time"
)

// The other members are back after eight seconds, which is then the length of the grace.
func TestTheGraceEndsEarlyOnlyOnceThisMemberHasRecoveredToo(t *testing.T) {
	r, _ := idleMember(nil)
	h := &r.horizon
	pass := func(d time.Duration) {
		r.Now = r.Now.Add(d)
		h.poll(0)
	}
	r.applied.atBoot = 10
	h.serve(r.applied.atBoot, 0)
	pass(8 * time.Second)
	if pass(reconnectTime + time.Second); !h.holds() {
		t.Fatal("log time runs, while this member is still replaying its log")
	}
	r.applied.Slot = r.applied.atBoot
	if pass(0); !h.holds() {
		t.Fatal("log time runs before this member's clients can have come back")
	}
	if pass(reconnectTime); h.holds() {
		t.Fatal("log time is held, though all are back")
	}
}
