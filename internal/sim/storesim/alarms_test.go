package storesim

import (
	"testing"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestTheLastRoomForAnAlarmGoesToTheFirstMemberAsked(t *testing.T) {
	m := modelAlarms{mostAlarms: 1, slot: 7}
	m.startCheck([]store.Participant{{ID: 1}, {ID: 2}, {ID: 3, Voter: true}})
	for _, id := range []uint64{2, 1, 3} {
		m.report(&store.Report{Slot: 7, Member: id, Digest: store.Digest{byte(id)}})
	}
	testkit.Same(t, "the alarms", m.alarms, []store.Alarm{{Kind: store.Corrupt, Member: 1}})
}
