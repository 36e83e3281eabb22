package paxos

import (
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
)

// Each message that no node would send stands beside the nearest that one would.
func TestImpossibleMessagesAreRefused(t *testing.T) {
	const lastOpen = 5 + engine.MaxOpenSlots
	reportOf := func(slot Slot, accepted Ballot) promise { return promise{[]report{{slot, accepted, 1}}} }
	for name, c := range map[string]struct{ bad, good message }{
		"a value of an unknown kind":   {acceptOf(6, Value{Kind: Change + 1, Origin: 1}), acceptOf(6, batch(1, 0))},
		"a value of no ballot":         {acceptOf(6, batch(0, 0)), acceptOf(6, batch(1, 0))},
		"a value of too high a ballot": {acceptOf(6, batch(maxBallot+1, 0)), acceptOf(6, batch(maxBallot, 0))},
		"a value for slot zero":        {acceptOf(0, batch(1, 0)), acceptOf(1, batch(1, 0))},
		"a membership of another slot": {acceptOf(6, stopAt(7, 1)), acceptOf(6, stopAt(6, 1))},
		"a report of a decided slot":   {reportOf(5, 1), reportOf(6, 1)},
		"a report beyond the open":     {reportOf(lastOpen+1, 1), reportOf(lastOpen, 1)},
		"a report of no ballot":        {reportOf(6, 0), reportOf(6, 1)},
	} {
		h := header{ballot: 2, decided: 5}
		if _, _, err := decode(encode(h, c.bad), batchesOf(c.bad)); err == nil {
			t.Errorf("%s was taken", name)
		}
		if _, _, err := decode(encode(h, c.good), batchesOf(c.good)); err != nil {
			t.Errorf("%s, once put right, was refused: %v", name, err)
		}
	}
}

func TestImpossibleHeadersAreRefused(t *testing.T) {
	for name, h := range map[string]header{
		"no ballot":              {},
		"an era beyond its log":  {ballot: 1, era: 2, decided: 1},
		"too high a ballot":      {ballot: maxBallot + 1},
		"too many decided slots": {ballot: 1, decided: maxSlot + 1},
	} {
		if _, _, err := decode(encode(h, prepare{}), nil); err == nil {
			t.Errorf("a prepare with %s was taken", name)
		}
	}
}
