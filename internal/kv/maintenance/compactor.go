package maintenance

import (
	"errors"
	"time"

	"github.com/synod/synod/internal/kv/store"
)

// The times between compactions are etcd's.
const (
	maxCompactionPeriod = time.Hour
	samplesPerPeriod    = 10
)

// A compactor decides when to compact, and how far, from the revisions that one
// member has seen. A member that lags or has restarted has seen less, and so errs
// only by keeping more. Each can therefore act alone, and who leads does not matter.
type compactor struct {
	keepFor       time.Duration
	keepRevisions int64
	period        time.Duration
	samples       []sample // oldest first; none older than is needed, and no two of one revision
}

// A sample says that the store had reached a revision by some time.
type sample struct {
	at       time.Time
	revision int64
}

func newCompactor(settings Settings, pace Pace) *compactor {
	if settings.KeepFor > 0 {
		return &compactor{keepFor: settings.KeepFor, period: min(settings.KeepFor, maxCompactionPeriod)}
	}
	return &compactor{keepRevisions: settings.KeepRevisions, period: pace.RevisionPeriod}
}

func (c *compactor) observe(now time.Time, revision int64) {
	if n := len(c.samples); n == 0 || revision > c.samples[n-1].revision {
		c.samples = append(c.samples, sample{now, revision})
	}
	for len(c.samples) > 1 && now.Sub(c.samples[1].at)-c.period >= c.keepFor {
		c.samples = c.samples[1:]
	}
}

// oldestKept returns the oldest revision that had to be readable at some time.
func (c *compactor) oldestKept(at time.Time) (revision int64) {
	for _, s := range c.samples {
		if at.Sub(s.at) < c.keepFor {
			break
		}
		revision = s.revision
	}
	return revision - c.keepRevisions
}

// due returns the revision to compact to, if it is time: when history could have
// gone a whole period ago. So members who all watch compact hardly more often than
// one would. A store that is full does not wait.
func (c *compactor) due(now time.Time, compacted int64, full bool) (revision int64, ok bool) {
	since := now
	if !full {
		since = now.Add(-c.period)
	}
	return c.oldestKept(now), c.oldestKept(since) > max(compacted, 1)
}

func (w worker) compact(c *compactor) {
	w.repeat(c.period/samplesPerPeriod, func() (again bool) {
		var present, compacted int64
		var full, corrupt bool
		w.member.Local(func(s *store.Store) {
			v := s.Peek()
			present, compacted = v.Revision(), v.Compacted()
			full, corrupt = v.Raised(store.NoSpace), v.Raised(store.Corrupt)
		})
		now := w.member.Now()
		c.observe(now, present)
		revision, ok := c.due(now, compacted, full)
		return !ok || corrupt || !w.member.Status().HasLeader || w.compactTo(revision)
	})
}

// compactTo reports false if there is no use in trying again.
func (w worker) compactTo(revision int64) bool {
	switch err := w.propose(&store.Compact{Revision: revision}); {
	case err == nil:
		w.logger.Info("compacted the history", "revision", revision)
	case mayNot(err):
		w.logger.Warn("only a writer can compact, and with authentication on only a voter or a named one; automatic compaction is off on this node")
		return false
	case !errors.Is(err, store.ErrCompacted) && !errors.Is(err, store.ErrNotCarried) && w.running.Err() == nil:
		w.logger.Warn("could not compact the history, and will try again", "revision", revision, "cause", err)
	}
	return true
}
