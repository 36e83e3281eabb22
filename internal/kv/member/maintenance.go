package member

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// DefaultCheckInterval is the default of [Maintenance.CheckInterval].
const DefaultCheckInterval = 5 * time.Minute

// Maintenance says what a member does to the store unasked.
type Maintenance struct {
	// Quota becomes the whole cluster's when this member has started, and
	// outlasts it. If negative there is none. Zero leaves the quota as it is,
	// which in a new cluster is [store.DefaultQuota].
	Quota int64

	// KeepFor or KeepRevisions, if positive, makes the member compact the
	// history that is older.
	KeepFor       time.Duration
	KeepRevisions int64

	// CheckInterval is how often the member, while it leads, has all compare
	// their states. If negative it never does. The default is [DefaultCheckInterval].
	CheckInterval time.Duration
	// CheckAtStart makes it ask for one corruption check once it has caught up.
	CheckAtStart bool
}

const (
	// The tasks look at the store this often, or as their settings need, within limits.
	lookInterval    = time.Second
	minLookInterval = 10 * time.Millisecond
	// proposalTimeout bounds a task's wait for the cluster.
	proposalTimeout = 7 * time.Second
)

// A worker is all that a task of maintenance may touch.
type worker struct {
	node    *synod.Node
	store   *store.Store // only to be touched inside the node's ReadLocal
	logger  *slog.Logger
	running context.Context
}

// tasks returns those that the settings call for. Each runs until it is done or the member stops.
func (w worker) tasks(settings Maintenance) []func() {
	tasks := []func(){w.logAlarms}
	if settings.Quota != 0 {
		tasks = append(tasks, func() { w.setQuota(max(settings.Quota, 0)) })
	}
	if settings.KeepFor > 0 || settings.KeepRevisions > 0 {
		tasks = append(tasks, func() { w.compact(newCompactor(settings)) })
	}
	if checksCorruption(w.node) {
		tasks = append(tasks, newChecker(w, settings).run)
	}
	return tasks
}

// repeat calls step at once and then at intervals, until it reports false or ctx ends.
func repeat(ctx context.Context, interval time.Duration, step func() (again bool)) {
	ticker := time.NewTicker(max(interval, minLookInterval))
	defer ticker.Stop()
	for step() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (w worker) propose(req store.Request) error {
	ctx, cancel := context.WithTimeout(w.running, proposalTimeout)
	defer cancel()
	_, err := calls.ResultOf(w.node.Propose(ctx, store.Encode(req)))
	return err
}

// catchUp waits, for as long as the member runs, until it has applied all that was
// acknowledged before the call. It reports whether it has.
func (w worker) catchUp() bool { return barrier(w.running, w.node) == nil }

// setQuota gives the cluster this member's quota, once. If members kept insisting,
// or each new leader did, two that disagree would move it to and fro.
func (w worker) setQuota(want int64) {
	repeat(w.running, lookInterval, func() (again bool) {
		if !w.catchUp() {
			return true
		}
		var old int64
		w.node.ReadLocal(func() { old = w.store.Peek().Quota() })
		if old == want {
			return false
		}
		switch err := w.propose(&store.SetQuota{Bytes: want}); {
		case err == nil:
			w.logger.Info("set the cluster's quota", "bytes", want, "was", old)
		case errors.Is(err, synod.ErrNotPermitted):
			w.logger.Warn("only a writer can set the cluster's quota", "wanted", want, "bytes", old)
		default:
			return true
		}
		return false
	})
}

// Defragment gives back the disk that compacted history takes in this member, by
// having it take a snapshot. One that may not, under PBFT, has nothing to do.
func (m *Member) Defragment(ctx context.Context) error {
	if byzantine(m.Node) {
		return nil
	}
	m.catchUpBriefly(ctx)
	m.awaitSweep(ctx)
	return m.Node.Snapshot(ctx)
}

// awaitSweep waits until the store has freed what was compacted before the call, which
// a snapshot would otherwise keep. The sweep needs a leader, so the wait ends without one.
func (m *Member) awaitSweep(ctx context.Context) {
	var compacted int64
	m.Node.ReadLocal(func() { compacted = m.store.Peek().Compacted() })
	repeat(ctx, minLookInterval, func() (unswept bool) {
		m.Node.ReadLocal(func() { unswept = !m.store.Peek().Swept(compacted) })
		return unswept && hasLeader(m.Node)
	})
}
