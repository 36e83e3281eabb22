package script

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/simdisk"
)

// A fault is done to one member.
type fault func(*run, *cluster.Member, *words)

// plainly makes a fault of something that needs only the member.
func plainly(do func(*cluster.Member)) fault {
	return func(_ *run, m *cluster.Member, _ *words) { do(m) }
}

var errAccused = errors.New("the script has accused it")

var faults = map[string]fault{
	"start":        plainly((*cluster.Member).Start),
	"kill":         plainly((*cluster.Member).Kill),
	"crash":        plainly((*cluster.Member).PowerCut),
	"seem-gone":    plainly((*cluster.Member).SeemGone),
	"relocate":     plainly((*cluster.Member).Relocate),
	"wipe":         plainly((*cluster.Member).Wipe),
	"spoil":        plainly((*cluster.Member).Spoil),
	"downgrade":    plainly(func(m *cluster.Member) { m.Speaks, m.Holds = version.V1, false }),
	"upgrade":      plainly(func(m *cluster.Member) { m.Speaks, m.Holds = version.Latest, false }),
	"hold-version": plainly(func(m *cluster.Member) { m.Speaks, m.Holds = version.Latest, true }),
	"accuse":       plainly(func(m *cluster.Member) { m.Doubt = errAccused }),
	"acquit":       plainly(func(m *cluster.Member) { m.Doubt = nil }),
	"disk-full":    plainly(func(m *cluster.Member) { m.Disk.SetFull(true) }),
	"disk-free":    plainly(func(m *cluster.Member) { m.Disk.SetFull(false) }),
	"fail-sync":    plainly(func(m *cluster.Member) { m.Disk.FailNextSync() }),
	"pause":        func(r *run, m *cluster.Member, _ *words) { r.notesOf(m.Name).resume = m.Pause() },
	"stall":        func(r *run, m *cluster.Member, _ *words) { r.notesOf(m.Name).resume = m.StallDisk() },
	"skew":         func(_ *run, m *cluster.Member, w *words) { m.Skew = w.duration() },
	"slow-disk":    (*run).slowDisk,
	"run-copy":     func(r *run, m *cluster.Member, _ *words) { r.notesOf(m.Name).double = m.Copy() },
	"supervise":    func(r *run, m *cluster.Member, _ *words) { r.notesOf(m.Name).supervised = true },
	"resume":       (*run).resume, "stop": (*run).stop, "crash-within": (*run).crashWithin,
	"rot": (*run).rot, "lose": (*run).lose, "back-up": (*run).backUp, "put-back": (*run).putBack,
	"zero": (*run).zero, "tear": (*run).tear, "other-checks": (*run).otherChecks,
	"forget-writers": plainly(func(m *cluster.Member) { m.WritersUnsaid = true }),

	"lie": (*run).lie, "twin": (*run).twin, "repent": (*run).repent,
}

func (r *run) inflict(f fault, w *words) {
	members := r.who(w.next())
	arguments := *w
	for _, m := range members {
		*w = arguments
		f(r, m, w)
	}
	r.pass(settleTime)
}

func (r *run) resume(m *cluster.Member, _ *words) {
	n := r.notesOf(m.Name)
	if n.resume == nil {
		failf("%s is neither paused nor stalled", m.Name)
	}
	n.resume()
	n.resume = nil
}

func (r *run) slowDisk(m *cluster.Member, w *words) {
	takes := w.duration()
	m.JobTime[process.LaneJournal] = sim.Span{Least: takes, Most: takes}
}

func (r *run) stop(m *cluster.Member, _ *words) {
	m.Stop()
	r.await(m.Name+" to stop", func() bool { return !m.Running() })
}

func (r *run) crashWithin(m *cluster.Member, w *words) {
	m.Disk.DieAfter(r.World.Rand.IntN(max(w.number(), 1)))
	r.notesOf(m.Name).doomed = true
}

func (r *run) noteEnd(m *cluster.Member) {
	if n := r.notesOf(m.Name); n.doomed {
		n.doomed = false
		m.Disk.PowerCut()
	}
	if r.notesOf(m.Name).supervised {
		r.World.After(restartTime, m.Start)
	}
}

// locate returns a file of the member's, and an offset in it that matters.
func locate(m *cluster.Member, what string) (file string, offset int64) {
	for _, name := range slices.Backward(m.Disk.Names()) {
		contents := m.Disk.Contents(name)
		if what == "identity" && name == "member" || what == "snapshot" && strings.HasPrefix(name, "snapshot-") {
			return name, int64(len(contents) / 2)
		}
		if at := bytes.Index(contents, dataOf(what)); at >= 0 && slices.Contains(m.JournalFiles(), name) {
			return name, int64(at)
		}
	}
	failf("the disk of %s does not hold %s", m.Name, what)
	return "", 0
}

func (r *run) rot(m *cluster.Member, w *words) {
	if err := m.Disk.Rot(locate(m, w.next())); err != nil {
		failf("%v", err)
	}
	m.Damaged = true
}

func (r *run) lose(m *cluster.Member, w *words) {
	file, _ := locate(m, w.next())
	if err := m.Disk.Remove(file); err != nil {
		failf("%v", err)
	}
	m.Damaged = true
}

// A backup is a copy of a member's directory.
type backup struct {
	disk        *simdisk.Disk
	incarnation engine.NodeID
	known       engine.Slot // to be decided
	putBack     bool
}

func (r *run) backUp(m *cluster.Member, _ *words) {
	if m.Running() {
		failf("%s is running", m.Name)
	}
	r.notesOf(m.Name).backup = &backup{disk: m.Disk.Clone(r.World.Rand), incarnation: m.Incarnation, known: m.Known()}
}

func (r *run) putBack(m *cluster.Member, _ *words) {
	b := r.notesOf(m.Name).backup
	if m.Running() || b == nil {
		failf("%s is running, or has no backup", m.Name)
	}
	m.Disk, m.Damaged, b.putBack = b.disk.Clone(r.World.Rand), true, true
}

func (r *run) noteStatus(m *cluster.Member) {
	n := r.notesOf(m.Name)
	if n.first == 0 {
		n.first = m.Status.Incarnation
	}
	// An old copy looks sound at boot, yet its member has cause to give it up.
	if b := n.backup; b != nil && b.putBack && b.incarnation == m.Incarnation {
		m.Damaged = true
	}
}

var haltReasons = map[string]error{
	"removed": replica.ErrRemoved, "damaged": replica.ErrDamaged, "data-lost": replica.ErrDataLost,
	"no-writers": replica.ErrNoWriters,
	"unreadable": journal.ErrVersion, "second-cluster": replica.ErrSecondCluster, "too-new": version.ErrTooNew,
	"disk-full": simdisk.ErrFull, "disk-error": simdisk.ErrIO, "crashed": simdisk.ErrCrashed, "misplaced": replica.ErrMisplaced,
}
