package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

// A machine's archive is the same bytes on every member, and only grows. A snapshot
// holds a mark in it, and becomes durable only after the archive has, up to there.
// So a member that has fetched a snapshot goes on to fetch what its own archive
// lacks, which any peer has whose newest snapshot is no older.

// archiveSlot stands for the archive in the frames of a snapshot's transfer.
const archiveSlot = engine.Slot(math.MaxUint64)

// archiveCheckGap bounds how often peers can have this member read its whole archive.
const archiveCheckGap = time.Minute

// archiving is the replica's side of an archive.
type archiving struct {
	file    process.File // nil if the machine has none; for any lane
	durable archive.Mark // that of the newest snapshot
	checkAt process.Time
}

// A tail is the part of an archive that a fetched snapshot waits for.
type tail struct {
	from     archive.Mark
	snapshot engine.Checkpoint
}

// fetchTail turns the download from a verified snapshot to its archive.
func (r *Replica) fetchTail(t tail) {
	if r.archive.file == nil {
		r.halt(errors.New("the other members' state machine has an archive, and this one's has none"))
		return
	}
	f := &r.fetch
	f.tail, f.verifying, f.slot = &t, false, archiveSlot
	f.received, f.asked, f.size = t.from.Size, t.from.Size, t.snapshot.Archive.Size
	f.wantedUntil, f.heardAt = r.now.Add(8*r.cfg.ElectionTimeout), r.now
	r.renew(&f.retry)
	r.allowNextChunk()
}

func (m chunkRequest) serveArchive(r *Replica, to engine.NodeID) {
	s, file, size := &r.snapshots, r.archive.file, r.archive.durable.Size
	if m.offset >= size {
		return
	}
	s.readers = append(s.readers, to)
	r.run(process.LaneChores, func(process.Disk) (completion, error) {
		reply := chunk{slot: archiveSlot, size: size, offset: m.offset, data: make([]byte, min(m.length, size-m.offset))}
		_, err := file.ReadAt(reply.data, reply.offset)
		return func() {
			s.readers = s.readers[1:]
			r.send(to, reply)
		}, err
	})
}

// asTail returns a chunk of the sender's archive, which may have grown since, as
// one of the archive that is wanted.
func (m chunk) asTail(wanted int64) chunk {
	m.size, m.data = wanted, m.data[:min(int64(len(m.data)), max(wanted-m.offset, 0))]
	return m
}

// graftTail checks the tail and makes it durable, and then its snapshot.
func (r *Replica) graftTail() {
	r.fetch.verifying = true
	owner, from, t, file := r.identity.ID, r.fetch.from, *r.fetch.tail, r.archive.file
	r.run(process.LaneBulk, func(disk process.Disk) (completion, error) {
		scratch := datadir.ScratchName(owner, "tail")
		err := datadir.WithFile(disk.Open, scratch, func(part process.File) error { return archive.Graft(file, part, t.from, t.snapshot.Archive) })
		if errors.Is(err, archive.ErrDamaged) {
			return func() { r.fetchAgain(from, archiveSlot) }, nil
		}
		if err == nil {
			err = datadir.RemoveFile(disk, scratch)
		}
		if err != nil {
			return nil, err
		}
		return r.install(disk, owner, t.snapshot)
	})
}

// checkArchive answers a peer that was sent a bad tail. Unlike a snapshot, an archive
// cannot be made again. The member does not refill by itself, as it may be needed to
// readmit that peer, but stops, so that another sends the tail.
func (r *Replica) checkArchive() {
	a := &r.archive
	if a.file == nil || r.now < a.checkAt {
		return
	}
	a.checkAt = process.Never
	file, durable := a.file, a.durable
	r.run(process.LaneBulk, func(process.Disk) (completion, error) {
		err := archive.Verify(file, archive.Mark{}, durable)
		return func() {
			switch {
			case err == nil:
			case r.identity.Alone():
				r.out.Log(slog.LevelError, "this member's archive is damaged, so no other can join", "dir", r.cfg.Dir, "damage", err.Error())
			default:
				r.halt(fmt.Errorf("%w (%s: %w); start the member again, and once the others are sound, empty its directory", ErrDamaged, r.cfg.Dir, err))
			}
			a.checkAt = r.now.Add(archiveCheckGap)
		}, nil
	})
}
