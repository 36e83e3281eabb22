package storesim

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/maintenance"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// A maintenanceSet runs the real maintenance on every member, in some runs, with seconds for its hours.
type maintenanceSet struct {
	divergence
	on       bool
	settings maintenance.Settings
	pace     maintenance.Pace
	tasks    []*scope
	// diskMargin, unless zero, has each member keep room on its disk.
	diskMargin int64
	marked     map[*cluster.Member]bool
	// reached has each revision with the first moment that any store had it, by World.ClockBound.
	reached []milestone
}

type milestone struct {
	revision int64
	at       time.Duration
}

// A maintainer is a boot as its maintenance sees it. It checks what is proposed.
type maintainer struct {
	*boot
	set        *maintenanceSet
	lastReport *store.Report
}

func newMaintenanceSet(leases *leaseSet) maintenanceSet {
	return maintenanceSet{marked: map[*cluster.Member]bool{}, divergence: divergence{client: leases.client, leases: leases, reports: map[store.Moment]*[2]*store.Report{}}}
}

func (s *maintenanceSet) draw() {
	if s.on = s.oneIn(2); !s.on {
		return
	}
	period := func() time.Duration { return 500 * time.Millisecond << s.Rand.IntN(3) }
	s.pace = maintenance.Pace{Look: period() / 2, Proposal: period(), RevisionPeriod: period(), Dispute: period()}
	s.settings = maintenance.Settings{CheckInterval: -1, CheckAtStart: s.oneIn(2)}
	switch s.Rand.IntN(3) {
	case 0:
		s.settings.KeepFor = period()
	case 1:
		s.settings.KeepRevisions = 1 << s.Rand.IntN(8)
	}
	if s.oneIn(4) {
		s.settings.Quota = 2000 << s.Rand.IntN(3)
	}
	if s.oneIn(3) {
		s.diskMargin = 4 << 10 << s.Rand.IntN(5)
	}
	if !s.oneIn(8) && !s.Kind.Byzantine {
		s.settings.CheckInterval = period()
		s.plantCanary()
	}
}

func (s *maintenanceSet) compacts() bool {
	return s.settings.KeepFor > 0 || s.settings.KeepRevisions > 0
}

// startTasks is told of each change of a member's status. A server begins its maintenance once it has recovered.
func (s *maintenanceSet) startTasks(m *cluster.Member) {
	if !s.on || !m.Status.Recovered || serverOf(m).maintainer != nil {
		return
	}
	b := &maintainer{boot: s.bootOf(m), set: s}
	b.server.maintainer = b
	quiet := slog.New(slog.DiscardHandler)
	tasks := maintenance.Tasks(b, s.settings, s.pace, quiet)
	if s.diskMargin > 0 {
		tasks = append(tasks, maintenance.DiskTasks(b, b, s.pace, quiet)...)
	}
	for _, task := range tasks {
		s.tasks = append(s.tasks, b.spawn(func(ctx *scope) {
			if ctx.hasEnded() == nil {
				task(ctx)
			}
		}))
	}
}

// noteStep is told whenever any store may have changed.
func (s *maintenanceSet) noteStep(changed *server) {
	if !s.on {
		return
	}
	v := changed.Peek()
	if n := len(s.reached); s.settings.KeepFor > 0 && (n == 0 || v.Revision() > s.reached[n-1].revision) {
		s.reached = append(s.reached, milestone{v.Revision(), s.ClockBound()})
	}
	if s.victim == nil && v.Raised(store.Corrupt) {
		s.Violate(cluster.NoFalseAlarm, "the alarms %v are raised, and no store has diverged", v.Alarms())
	}
	changed.noteCheck()
}

func (b *maintainer) Propose(ctx calls.Context, id string, req store.Request) ([]byte, error) {
	switch req := req.(type) {
	case *store.Compact:
		b.checkRetention(req.Revision)
	case *store.SetAlarm:
		if free := b.member.Disk.Free(); req.Raised && (free > 1<<40 || b.client.Kind.Byzantine) {
			b.set.Violate(cluster.NoFalseAlarm, "%s raises NOSPACE under %s, with %d bytes free", b.member.Name, b.client.Engine, free)
		}
	case *store.Report:
		if b.checkReport(req); b.set.holdsBack(b.member) {
			return nil, replica.NotApplied(replica.ErrBusy)
		}
	}
	return b.boot.Propose(ctx, id, req)
}

// Space implements [maintenance.Disk].
func (b *maintainer) Space() (maintenance.Space, error) {
	disk := b.member.Disk
	return maintenance.Space{
		Usage: datadir.UsageOf(disk.Names(), disk.Size), Free: min(disk.Free(), 1<<60), Margin: b.set.diskMargin, Marked: b.set.marked[b.member],
	}, nil
}

// Mark implements [maintenance.Disk].
func (b *maintainer) Mark(marked bool) { b.set.marked[b.member] = marked }

// Snapshot implements [maintenance.Disk].
func (b *maintainer) Snapshot(ctx calls.Context) error {
	return b.call(ctx.(*scope), func(done func(error)) *cluster.Call { return b.member.Snapshot(0, done) })
}

// checkRetention holds a compaction to leaving readable every state that is to be kept.
func (b *maintainer) checkRetention(to int64) {
	s, present := b.set, b.server.Peek().Revision()
	s.Count(PathAutoCompaction)
	if present-to < s.settings.KeepRevisions {
		s.Violate(Retention, "%s, at revision %d, compacts to %d, and was to keep %d", b.member.Name, present, to, s.settings.KeepRevisions)
	}
	if i := slices.IndexFunc(s.reached, func(m milestone) bool { return m.revision >= to }); i >= 0 {
		if age := s.ClockBound() - s.reached[i].at; age < s.settings.KeepFor-time.Millisecond { // clocks round
			s.Violate(Retention, "%s compacts to revision %d, which is %v old, and was to keep %v", b.member.Name, to, age, s.settings.KeepFor)
		}
	}
}

// finish requires a store that is no longer written to be compacted as far as may be, and ends the tasks.
func (s *maintenanceSet) finish(members []*cluster.Member) {
	var v *store.View
	compacted := func() bool {
		v = serverOf(sim.Pick(s.Rand, members)).Peek()
		return v.Revision()-s.settings.KeepRevisions <= max(v.Compacted(), 1)
	}
	if s.compacts() && !s.Poll(settleLimit, settlePeriod, compacted) {
		s.Violate(Retention, "%v after the last write, revision %d is compacted only to %d, with the settings %+v", settleLimit, v.Revision(), v.Compacted(), s.settings)
	}
	s.on, s.stopped = false, true
	for _, ctx := range s.tasks {
		ctx.end(context.Canceled)
	}
}
