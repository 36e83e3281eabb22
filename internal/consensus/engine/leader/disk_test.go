package leader

import (
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

var diskConfig = engine.Config{HeartbeatInterval: 1, ElectionTimeout: 5, StallTimeout: 40}

// poll polls the disk of an engine whose newest record is last.
func poll(d *Disk, now process.Time, last engine.WriteSeq, decided engine.Slot, undecided bool) (saved bool, wake process.Time) {
	cfg := diskConfig
	cfg.Out = &engine.Output{LastWrite: last}
	wake = d.Poll(now, &cfg, decided, undecided, func() engine.WriteSeq {
		saved = true
		return cfg.Out.Append(nil, nil)
	})
	return saved, wake
}

func TestADiskIsTimedFromTheFirstWriteAfterARest(t *testing.T) {
	var d Disk
	expect := func(now process.Time, want bool) {
		t.Helper()
		if got := d.Stalled(now, &diskConfig); got != want {
			t.Errorf("at %d, Stalled is %t", now, got)
		}
	}
	expect(100, false)
	poll(&d, 100, 1, 0, false)
	poll(&d, 130, 2, 0, false)
	expect(139, false)
	expect(140, true)
	d.Synced(150, 1)
	expect(189, false)
	expect(190, true)
	d.Synced(200, 2)
	expect(1000, false)
}

func TestWhenAnEngineSavesItsState(t *testing.T) {
	for name, c := range map[string]struct {
		now       process.Time
		last      engine.WriteSeq
		decided   engine.Slot
		undecided bool
		due       bool
		wake      process.Time
	}{
		"nothing to save":    {now: 200, last: 7, wake: process.Never},
		"a busy disk":        {now: 200, last: 8, decided: 1, undecided: true, wake: process.Never},
		"not yet quiet":      {now: 100, last: 7, decided: 1, wake: 101},
		"quiet":              {now: 101, last: 7, decided: 1, due: true, wake: process.Never},
		"a leader, waiting":  {now: 104, last: 7, undecided: true, wake: process.Never},
		"a leader, for long": {now: 105, last: 7, undecided: true, due: true, wake: process.Never},
	} {
		var d Disk
		d.Synced(100, 7)
		if due, wake := poll(&d, c.now, c.last, c.decided, c.undecided); due != c.due || wake != c.wake {
			t.Errorf("%s: got %t and %d", name, due, wake)
		}
	}
}
