package maintenance

import (
	"log/slog"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// Log is freed only by a snapshot, which is written before the old one goes. So a member
// whose disk has no room for one cannot be freed from inside, whatever is deleted. Two tasks keep
// that room: one takes snapshots early, and the other stops the store from growing.

// A Disk is that of a member's data directory.
type Disk interface {
	Space() (Space, error)
	// Mark sets what Space gives as Marked, in this process and in later ones, if it can.
	Mark(bool)
	// Snapshot returns once the member has a durable one of all that it had applied.
	Snapshot(ctx calls.Context) error
}

// Space is how a disk is used, in bytes.
type Space struct {
	datadir.Usage
	// Free is what the member can still write.
	Free int64
	// Margin is what it needs besides the room for a snapshot: for the writes that are
	// under way as an alarm is raised, and for the deletions that follow.
	Margin int64
	// Marked says that the member has raised its alarm, and has not seen it cleared.
	Marked bool
}

// needed is the room that a store of so many bytes must leave. It allows for
// the framing of a snapshot, and for the log that is not yet worth one.
func (s Space) needed(bytes int64) int64 { return bytes + bytes/4 + s.Margin }

// available counts what snapshots have only for the moment.
func (s Space) available() int64 { return s.Free + s.Passing }

// DiskTasks returns those that keep a member's disk from filling up.
func DiskTasks(m calls.Member, disk Disk, pace Pace, logger *slog.Logger) []Task {
	guard := func(running calls.Context) {
		g := diskGuard{worker: worker{m, running, pace, logger}, disk: disk}
		g.watchDisk(disk, g.look)
	}
	reclaim := func(running calls.Context) {
		r := reclaimer{worker: worker{m, running, pace, logger}, disk: disk}
		r.watchDisk(disk, r.look)
	}
	if m.Status().Byzantine { // such members take their snapshots at the same slots
		return []Task{guard}
	}
	return []Task{guard, reclaim}
}

// watchDisk calls step with the disk's space, and more often when the member could soon fill it.
func (w worker) watchDisk(disk Disk, step func(Space)) {
	for failing := false; ; {
		wait := w.pace.Look
		space, err := disk.Space()
		if err == nil {
			if step(space); space.available() < space.needed(w.storeBytes())+16*space.Margin {
				wait /= 20
			}
		} else if !failing {
			w.logger.Warn("cannot tell how full the disk is, and so cannot raise NOSPACE in time", "cause", err)
		}
		if failing = err != nil; w.member.Sleep(w.running, wait) != nil {
			return
		}
	}
}

func (w worker) storeBytes() (bytes int64) {
	w.member.Local(func(s *store.Store) { bytes = s.Peek().Bytes() })
	return bytes
}

// A reclaimer takes a snapshot when that gives back enough of the disk. The member's own rule
// goes by the log alone, and so would keep the files of a store that has shrunk.
type reclaimer struct {
	worker
	disk Disk
	// least is the least waste since the last try. Some log is always kept, and more for a member that lags.
	least int64
}

func (r *reclaimer) look(space Space) {
	var size int64
	var swept bool
	r.member.Local(func(s *store.Store) { v := s.Peek(); size, swept = v.SnapshotBytes(), v.Swept(v.Compacted()) })
	waste, worth := max(space.Kept-size, 0), 2*size+space.Margin
	if need := space.needed(size); space.available() < need+need/2 {
		worth = max(size, space.Margin) / 8
	}
	if r.least = min(r.least, waste); waste-r.least < worth || !swept || space.Passing > 0 || space.Free < size+space.Margin/8 {
		return
	}
	r.least = waste
	if err := r.disk.Snapshot(r.running); err != nil && r.running.Err() == nil {
		r.logger.Warn("could not take a snapshot to free the disk", "cause", err)
	}
}

// A diskGuard raises NOSPACE in its member's name while the disk is short of room.
//
// A client may raise the same alarm. So the guard clears it only if it has had cause for it, which it marks on the disk.
type diskGuard struct {
	worker
	disk            Disk
	short, hadCause bool
	// A file's blocks are free only a while after its name has gone. So this much counts as passing until then.
	passing      int64
	passingUntil time.Time
}

func (g *diskGuard) look(space Space) {
	if now := g.member.Now(); space.Passing >= g.passing || now.After(g.passingUntil) {
		g.passing, g.passingUntil = space.Passing, now.Add(2*g.pace.Look)
	}
	status := g.member.Status()
	alarm := store.Alarm{Kind: store.NoSpace, Member: status.ID}
	var bytes int64
	var raised bool
	g.member.Local(func(s *store.Store) { v := s.Peek(); bytes, raised = v.Bytes(), v.HasAlarm(alarm) })
	g.judge(space, bytes, raised)

	// A member that may lie must not stop all writes, and one without a vote need not.
	self, _ := lists.Find(g.member.Peers(), func(p calls.Peer) bool { return p.ID == status.ID })
	wanted := g.short && self.Voter && !status.Byzantine
	if marked := wanted || space.Marked && raised; marked != space.Marked {
		g.disk.Mark(marked)
	}
	if g.hadCause = g.hadCause || wanted || space.Marked; g.hadCause && raised != wanted && status.HasLeader {
		_ = g.propose(&store.SetAlarm{Alarm: alarm, Raised: wanted}) // the next look tries again
	}
}

// judge wants more room to end a shortage than to begin one, or the next write would begin another.
// If the alarm is raised already, a shortage from before a restart may not have ended.
func (g *diskGuard) judge(space Space, bytes int64, raised bool) {
	need := space.needed(bytes)
	roomy := space.available() >= need+need/8 && space.Free >= space.Margin
	switch {
	case !g.short && (space.Free+g.passing < need || space.Free < space.Margin || raised && !roomy):
		g.short = true
		g.logger.Error("the disk is nearly full; delete keys and compact, or give the member more room", "free", space.available(), "needed", need)
	case g.short && roomy:
		g.short = false
		g.logger.Info("the disk has room again", "free", space.available())
	}
}
