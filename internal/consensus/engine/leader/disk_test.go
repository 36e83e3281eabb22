package engine

import (
	"testing"

	"github.com/synod/synod/internal/base/process"
)

var diskConfig = &Config{HeartbeatInterval: 1, ElectionTimeout: 5, StallTimeout: 40}

func TestADiskIsTimedFromTheFirstWriteAfterARest(t *testing.T) {
	var d DiskProgress
	expect := func(now process.Time, want bool) {
		t.Helper()
		if got := d.Stalled(now, diskConfig); got != want {
			t.Errorf("at %d, Stalled is %t", now, got)
		}
	}
	expect(100, false)
	d.Polled(100, 1)
	d.Polled(130, 2)
	expect(139, false)
	expect(140, true)
	d.Synced(150, 1)
	expect(189, false)
	expect(190, true)
	d.Synced(200, 2)
	expect(1000, false)
}

func TestWhenAnEngineSavesItsState(t *testing.T) {
	var d DiskProgress
	d.Synced(100, 7)
	for name, c := range map[string]struct {
		now                process.Time
		last               WriteSeq
		unsaved, undecided bool
		due                bool
		wake               process.Time
	}{
		"nothing to save":    {now: 200, last: 7, wake: process.Never},
		"a busy disk":        {now: 200, last: 8, unsaved: true, undecided: true, wake: process.Never},
		"not yet quiet":      {now: 100, last: 7, unsaved: true, wake: 101},
		"quiet":              {now: 101, last: 7, unsaved: true, due: true, wake: process.Never},
		"a leader, waiting":  {now: 104, last: 7, undecided: true, wake: process.Never},
		"a leader, for long": {now: 105, last: 7, undecided: true, due: true, wake: process.Never},
	} {
		if due, wake := d.SaveDue(c.now, diskConfig, c.last, c.unsaved, c.undecided); due != c.due || wake != c.wake {
			t.Errorf("%s: got %t and %d", name, due, wake)
		}
	}
}
