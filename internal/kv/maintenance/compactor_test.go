package maintenance

import (
	"fmt"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

// Three members, out of step, watch a store that gains a revision each second.
func TestCompactorsKeepTheRetentionAndLittleMore(t *testing.T) {
	for _, c := range []struct {
		Settings
		keep, period int64 // in seconds, and so in revisions
	}{
		{Settings{KeepFor: 10 * time.Minute}, 600, 600},
		{Settings{KeepFor: 3 * time.Hour}, 10_800, 3600},
		{Settings{KeepRevisions: 1000}, 1000, 300},
	} {
		members := []*compactor{newCompactor(c.Settings, DefaultPace()), newCompactor(c.Settings, DefaultPace()), newCompactor(c.Settings, DefaultPace())}
		compacted, compactions, step, end := int64(-1), int64(0), c.period/samplesPerPeriod, c.keep+20*c.period
		for rev := int64(1); rev <= end; rev++ {
			if i := rev % step; i < 3 {
				now := time.Unix(rev, 0)
				members[i].observe(now, rev)
				if target, ok := members[i].due(now, compacted, false); ok {
					testkit.Same(t, "revisions kept", rev-target, c.keep)
					compacted, compactions = target, compactions+1
				}
			}
			if rev-compacted > c.keep+c.period+2*step {
				t.Fatalf("%+v: at revision %d, only %d is compacted", c, rev, compacted)
			}
			if rev == end/2 {
				members[0] = newCompactor(c.Settings, DefaultPace()) // a restart
			}
		}
		testkit.Same(t, "at most one compaction in a period", compactions <= 20, true)
		testkit.Same(t, "samples are bounded", int64(len(members[1].samples)) <= (c.keep+c.period)/step+1, true)
	}
}

func TestAnIdleStoreIsCompactedOnceAndAFullOneSooner(t *testing.T) {
	c, start := newCompactor(Settings{KeepFor: time.Hour}, DefaultPace()), time.Now()
	c.observe(start, 50)
	due := func(after time.Duration, compacted int64, full bool) string {
		c.observe(start.Add(after), 50)
		return fmt.Sprint(c.due(start.Add(after), compacted, full))
	}
	testkit.Same(t, "full, within the retention", due(59*time.Minute, -1, true), "0 false")
	testkit.Same(t, "full", due(time.Hour, -1, true), "50 true")
	testkit.Same(t, "not full", due(time.Hour, -1, false), "50 false")
	testkit.Same(t, "a period later", due(2*time.Hour, -1, false), "50 true")
	testkit.Same(t, "once done", due(9*time.Hour, 50, false), "50 false")
}
