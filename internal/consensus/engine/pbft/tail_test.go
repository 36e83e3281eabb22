package pbft

import (
	"reflect"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

func TestARecoveredTailHasTheBatchesThatSurviveAtTheirLogTimes(t *testing.T) {
	entry := func(step time.Duration) message.Entry {
		return message.Entry{Batch: message.Digest{byte(step)}, Step: step}
	}
	p := newRig(t, -1).start(t, 1, -1,
		message.PrePrepare{Slot: 1, Entry: entry(1)},
		message.PrePrepare{Slot: 2, Entry: entry(2)},                       // its parent is not slot 1, so its step does not count
		message.PrePrepare{Slot: 4, Entry: entry(4)},                       // after a gap no parent can be checked
		message.Prepared{Proof: proofOf(message.Prepares, 0, 5, entry(8))}, // its batch is lost
		message.PrePrepare{Slot: 6, Entry: entry(16)},
	)
	want := engine.Tail{Last: 6, Kept: []engine.Undecided{
		{Position: engine.Position{Slot: 1, Time: 1}, Write: 1},
		{Position: engine.Position{Slot: 2, Time: 1}, Write: 2},
		{Position: engine.Position{Slot: 4, Time: 5}, Write: 3},
		{Position: engine.Position{Slot: 6, Time: 29}, Write: 5},
	}}
	if got := p.RecoverTail([]engine.Engine{p}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
