package cluster

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/sim/simdisk"
)

// LastMoment is how much older than a journal's last write a record must be, for its loss to be
// noticed after a crash: the 10 ms that are promised, on a clock that runs slow.
const LastMoment = 11 * time.Millisecond

// A diskWatch has what the next boots owe for the state that a member's disk is in.
type diskWatch struct {
	disk *simdisk.Disk // the rest is void if the member is given another

	// lostBy is an incarnation whose journal has lost more than its last moment.
	lostBy engine.NodeID
	// unfinished is a write that the next boot must drop, and report and keep. It is
	// of the present incarnation.
	unfinished []byte
	reported   bool
}

func (m *Member) watchDisk() *diskWatch {
	if m.owed.disk != m.Disk {
		m.owed = diskWatch{disk: m.Disk}
	}
	return &m.owed
}

// Rot flips a bit somewhere in one of the member's files. It spares an archive,
// which no boot reads, so that nothing claims to repair it.
func (m *Member) Rot(file string) {
	if strings.HasPrefix(file, "archive-") {
		return
	}
	if _, err := m.Disk.RotAnywhere(file); err == nil {
		m.Damaged = true
	}
}

// JournalFiles returns the names of the present journal's files, oldest first.
func (m *Member) JournalFiles() []string {
	return slices.DeleteFunc(m.Disk.Names(), func(name string) bool {
		owner, ok := journal.Owner(name)
		return !ok || engine.NodeID(owner) != m.Incarnation
	})
}

// LastRecord finds the last good record of the member's journal, and its file.
func (m *Member) LastRecord() (file string, last journal.Location, ok bool) {
	owner := uint64(m.Incarnation)
	log, err := journal.Inspect(m.Disk.Clone(m.cluster.Rand), owner, func(_ journal.Record, at journal.Location) error {
		last = at
		return nil
	})
	return journal.SegmentName(owner, last.Segment), last, err == nil && log.Close() == nil && last.Size > 0
}

// NextWrite returns a test of whether the present boot has synced a record that it has yet to make.
func (m *Member) NextWrite() (synced func() bool) {
	boot := m.engine
	if boot == nil {
		return func() bool { return false }
	}
	last := boot.out.LastWrite
	return func() bool { return m.Running() && m.engine == boot && boot.durable > last }
}

// LoseTail zeroes or cuts off a segment of a member that is down, from an offset on. The member
// must have made and synced a record at least LastMoment after it wrote the one that is there, so it
// must not start again as if nothing had happened. That holds until mend puts the bytes back.
func (m *Member) LoseTail(file string, offset int64, cut bool) (mend func(), err error) {
	disk, sound, lose := m.Disk, m.Disk.Contents(file), m.Disk.Zero
	if cut {
		lose = disk.Cut
	}
	if err := lose(file, offset); err != nil {
		return nil, err
	}
	m.Damaged, m.watchDisk().lostBy = true, m.Incarnation
	m.cluster.Count(PathTailLost)
	return func() {
		if disk.Overwrite(file, sound, 0) == nil {
			m.watchDisk().lostBy = 0
		}
	}, nil
}

// Tear ends the journal of a member that is down with the start of one more record, as a
// power cut may. It reports false if the last segment has no record to take that from.
func (m *Member) Tear() bool {
	file, last, ok := m.LastRecord()
	if !ok || slices.Contains(m.Disk.Names(), journal.SegmentName(uint64(m.Incarnation), last.Segment+1)) {
		return false
	}
	const frame = 32 // with less, nothing tells it from a former life of the file
	start := m.Disk.Contents(file)[last.Offset:][:max(last.Size/2, frame)]
	w := m.watchDisk()
	w.unfinished, w.reported = bytes.TrimRight(start, "\x00"), false
	return m.Disk.Overwrite(file, start, int64(last.Offset+last.Size)) == nil
}

// logged is told of each line of the member's log.
func (w *diskWatch) logged(line process.Log) {
	if w.unfinished != nil && strings.HasPrefix(line.Message, "dropped an unfinished write") {
		w.reported = true
		if slices.Contains(line.Attrs, "not_copied") { // the disk is full
			w.unfinished = nil
		}
	}
}

// checkNoSyncFailed is for a member that takes what it has replayed to be durable. Of a
// journal's files, only the one that is being filled with zeros may fail without harm.
func (m *Member) checkNoSyncFailed(as engine.NodeID) {
	failed := m.Disk.FailedSync()
	if owner, ok := journal.Owner(failed); ok && owner == uint64(as) && !strings.HasSuffix(failed, "-prepared") {
		m.cluster.Violate(Durability, "%s goes on from its journal, though a sync of %s has failed", m.Name, failed)
	}
}

// checkMayGoOn is for a member that has not halted for a disk's error. It may do without what it could not
// read from a file, and without the copy of an unfinished write if it could not write that.
func (m *Member) checkMayGoOn(failed *fs.PathError) {
	switch op := simdisk.Op(failed.Op); {
	case op == simdisk.Open, op == simdisk.Stat, op == simdisk.Read:
	case strings.HasPrefix(failed.Path, "dropped-") && (op == simdisk.Create || op == simdisk.Write):
	default:
		m.cluster.Violate(ErrorHeeded, "%s goes on as if this had not happened: %v", m.Name, failed)
	}
}

// checkDiskRecovered is for a member that has just recovered, as some incarnation.
func (m *Member) checkDiskRecovered(as engine.NodeID) {
	c, w := m.cluster, m.watchDisk()
	if w.lostBy == as {
		c.Violate(LossNoticed, "%s started as if healthy, though the end of its journal was lost well beyond its last moment", m.Name)
	}
	if w.unfinished == nil || as != m.Incarnation {
		return
	}
	c.Count(PathWriteDropped)
	keeps := func(name string) bool {
		return strings.HasPrefix(name, "dropped-") && bytes.Contains(m.Disk.Contents(name), w.unfinished)
	}
	if !w.reported || !slices.ContainsFunc(m.Disk.Names(), keeps) {
		c.Violate(KeptAside, "%s dropped an unfinished write from its journal, and did not both say so and keep a copy", m.Name)
	}
}
