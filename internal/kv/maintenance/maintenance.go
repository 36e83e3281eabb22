package maintenance

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// DefaultCheckInterval is the default of [Settings.CheckInterval].
const DefaultCheckInterval = 5 * time.Minute

// Settings say which tasks a member has.
type Settings struct {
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

// A Pace is the times that no operator sets.
type Pace struct {
	// Look is how often the tasks look at the store, unless their settings need more.
	Look time.Duration
	// Proposal bounds a task's wait for the cluster.
	Proposal time.Duration
	// RevisionPeriod is the time between compactions under [Settings.KeepRevisions].
	RevisionPeriod time.Duration
	// Dispute is how long a check whose digests differ waits for the voters who
	// could say which is right. The next then raises the alarm anyway.
	Dispute time.Duration
}

// DefaultPace returns that for real use. Its RevisionPeriod is etcd's.
func DefaultPace() Pace {
	return Pace{Look: time.Second, Proposal: 7 * time.Second, RevisionPeriod: 5 * time.Minute, Dispute: 30 * time.Second}
}

// minLookInterval bounds how often any settings make a task look.
const minLookInterval = 10 * time.Millisecond

// A worker is all that a task may touch.
type worker struct {
	member  calls.Member
	running calls.Context
	pace    Pace
	logger  *slog.Logger
}

// A Task runs until it is done or its context ends.
type Task func(running calls.Context)

// Tasks returns those that the settings call for. They are to run side by side.
func Tasks(m calls.Member, settings Settings, pace Pace, logger *slog.Logger) (tasks []Task) {
	add := func(run func(worker)) {
		tasks = append(tasks, func(running calls.Context) { run(worker{m, running, pace, logger}) })
	}
	add(worker.logAlarms)
	if settings.Quota != 0 {
		add(func(w worker) { w.setQuota(max(settings.Quota, 0)) })
	}
	if settings.KeepFor > 0 || settings.KeepRevisions > 0 {
		add(func(w worker) { w.compact(newCompactor(settings, pace)) })
	}
	if ChecksCorruption(m) {
		add(func(w worker) {
			newChecker(w, cmp.Or(settings.CheckInterval, DefaultCheckInterval), settings.CheckAtStart).run()
		})
	}
	return tasks
}

// Repeat calls step at once and then at intervals, of 10 ms at least, until it reports false or ctx ends.
func Repeat(ctx calls.Context, m calls.Member, interval time.Duration, step func() (again bool)) {
	for {
		next := m.Now().Add(max(interval, minLookInterval))
		if !step() || m.Sleep(ctx, next.Sub(m.Now())) != nil {
			return
		}
	}
}

func (w worker) repeat(interval time.Duration, step func() (again bool)) {
	Repeat(w.running, w.member, interval, step)
}

func (w worker) since(t time.Time) time.Duration { return w.member.Now().Sub(t) }

func (w worker) propose(req store.Request) error {
	_, err := calls.Call{Member: w.member, Context: w.running, Identity: calls.Itself()}.ProposeWithin(w.pace.Proposal, req)
	return err
}

// mayNot reports whether this node has no say in maintenance, as only one under PBFT can lack.
func mayNot(err error) bool {
	return errors.Is(err, replica.ErrNotPermitted) || errors.Is(err, auth.ErrDenied)
}

// catchUp is a barrier that waits for as long as the member runs. It reports whether it has passed.
func (w worker) catchUp() bool { return calls.Barrier(w.running, w.member) == nil }

// setQuota gives the cluster this member's quota, once. If members kept insisting,
// or each new leader did, two that disagree would move it to and fro.
func (w worker) setQuota(want int64) {
	w.repeat(w.pace.Look, func() (again bool) {
		if !w.catchUp() {
			return true
		}
		var old int64
		w.member.Local(func(s *store.Store) { old = s.Peek().Quota() })
		if old == want {
			return false
		}
		switch err := w.propose(&store.SetQuota{Bytes: want}); {
		case err == nil:
			w.logger.Info("set the cluster's quota", "bytes", want, "was", old)
		case errors.Is(err, store.ErrNotCarried):
			w.logger.Info("asked for a quota, which is set once more than a third of the voters have asked for the same", "wanted", want, "bytes", old)
		case mayNot(err):
			w.logger.Warn("only a writer can set the cluster's quota, and with authentication on only a voter or a named one", "wanted", want, "bytes", old)
		default:
			return true
		}
		return false
	})
}
