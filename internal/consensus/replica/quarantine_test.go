package replica

import (
	"errors"
	"testing"

	"github.com/synod/synod/internal/consensus/byzantine"
)

func TestTheFirstVerdictStands(t *testing.T) {
	r, _ := idleMember(nil)
	first := errors.New("first")
	r.quarantine.condemn(first)
	r.quarantine.condemn(errors.New("second"))
	if err := r.quarantine.refusal(); !errors.Is(err, first) {
		t.Errorf("calls are refused with %v", err)
	}
}

// Each attempt pauses writes, and a peer that may lie must have no say in who leads.
func TestALeaderThatWithholdsItsSnapshotStepsAsideSeldom(t *testing.T) {
	for keyring, want := range map[byzantine.Keyring]int{nil: 2, testKeyring{}: 0} {
		r, e := idleMember(keyring)
		r.status.Leader = r.identity.ID
		r.quarantine.takeDoubt(errors.New("doubted"))
		for range 10 {
			if !r.quarantine.withholdsSnapshot(r.identity.ID + 1) {
				t.Fatal("a state that is in doubt was given out")
			}
			r.Now = r.Now.Add(r.cfg.ElectionTimeout)
		}
		if e.transfers != want {
			t.Errorf("with keyring %v it tried %d times in ten timeouts, want %d", keyring, e.transfers, want)
		}
	}
}
