package replica

import (
	"errors"
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/snapshot"
)

const (
	// chunksInFlight is small, so that a transfer never fills the queues of a slow
	// network, where heartbeats would wait too.
	chunksInFlight = 4
	// syncEvery keeps a transfer from building a backlog of dirty pages, which
	// the journal's syncs would have to wait for.
	syncEvery = 4 << 20
)

// fetch is the download of a peer's snapshot. The receiver asks for each chunk,
// and so sets the pace.
type fetch struct {
	from        engine.NodeID // zero if there is no download
	wantedUntil process.Time  // the engine has not asked for it since
	verifying   bool

	retry   patience
	heardAt process.Time // of the last chunk, or else the first request
	retried bool         // since then

	// vouched, if set, is the only file that will do.
	vouched *engine.Vouched
	// tail is set once the file is in, and the download has turned to the archive.
	tail *tail

	slot engine.Slot // zero until the first chunk says which snapshot it is
	size int64
	// Offsets: taken from the network, and asked for.
	received, asked int64
	writing         int // chunks on their way to the disk
}

// pollFetch keeps the download going. source is set when the engine asks for one.
func (r *Replica) pollFetch(source engine.NodeID) {
	f := &r.fetch
	if f.verifying {
		return
	}
	if source != 0 {
		if source != f.from {
			r.startFetch(source)
		}
		f.wantedUntil = r.now.Add(8 * r.cfg.ElectionTimeout)
	}
	switch {
	case f.from == 0:
	case r.due(f.wantedUntil):
		*f = fetch{writing: f.writing}
	case f.slot != 0 && f.received == f.size:
		if f.writing == 0 && f.tail != nil {
			r.graftTail()
		} else if f.writing == 0 {
			r.verifyFetched()
		}
	default:
		r.askForChunks()
	}
}

func (r *Replica) startFetch(source engine.NodeID) {
	f := &r.fetch
	*f = fetch{from: source, writing: f.writing, heardAt: r.now}
	r.renew(&f.retry)
}

func (r *Replica) askForChunks() {
	f, length := &r.fetch, r.cfg.Limits.ChunkBytes
	if r.due(f.retry.until) {
		f.asked, f.retried = f.received, true
		r.backOff(&f.retry, chunksInFlight*length)
		r.wakeAt(f.retry.until)
	}
	end := min(max(f.size, 1), f.received+int64(chunksInFlight-f.writing)*length)
	for ; f.asked < end; f.asked += length {
		r.send(f.from, chunkRequest{slot: f.slot, offset: f.asked, length: length})
	}
}

// noteChunk counts any chunk as a sign that the link is at work. The one that is
// wanted may be queued behind copies of an earlier one.
func (r *Replica) noteChunk() {
	f := &r.fetch
	if !f.retried {
		r.allowFor(&f.retry, r.now.Sub(f.heardAt), chunksInFlight*r.cfg.Limits.ChunkBytes)
	}
	f.heardAt, f.retried = r.now, false
	r.renew(&f.retry)
}

func (m chunk) handle(r *Replica, e envelope) error {
	f := &r.fetch
	if e.from.Tag() != f.from.Tag() || f.verifying || m.slot <= r.snapshots.newest.slot {
		return nil
	}
	if r.noteChunk(); f.writing == chunksInFlight {
		return nil
	}
	name, start := datadir.ScratchName(r.identity.ID, "fetched"), int64(0)
	if m.slot == archiveSlot {
		if f.tail == nil {
			return nil
		}
		m, name, start = m.asTail(f.size), datadir.ScratchName(r.identity.ID, "tail"), f.tail.from.Size
	}
	if m.slot > f.slot && m.offset == 0 && f.vouched == nil { // the first, or the sender has moved on
		f.slot, f.size, f.received, f.asked = m.slot, m.size, 0, 0
	}
	if m.slot != f.slot || m.size != f.size || m.offset != f.received || int64(len(m.data)) != min(r.cfg.Limits.ChunkBytes, f.size-f.received) {
		return nil
	}
	r.allowNextChunk()
	f.received += int64(len(m.data))
	f.asked = max(f.asked, f.received)
	f.writing++
	m.offset, m.size = m.offset-start, m.size-start
	r.run(process.LaneChores, func(disk process.Disk) (completion, error) {
		return func() { f.writing-- }, m.writeTo(disk, name)
	})
	return nil
}

func (m chunk) writeTo(disk process.Disk, name string) error {
	open := disk.Open
	if m.offset == 0 {
		open = disk.Create
	}
	return datadir.WithFile(open, name, func(f process.File) error {
		_, err := f.WriteAt(m.data, m.offset)
		if end := m.offset + int64(len(m.data)); err == nil && (end == m.size || end/syncEvery > m.offset/syncEvery) {
			err = f.Sync()
		}
		return err
	})
}

// verifyFetched checks the whole file and makes it durable. Only then does the
// engine hear of it, and the machine is restored after that.
func (r *Replica) verifyFetched() {
	r.fetch.verifying = true
	owner, from, slot, vouched := r.identity.ID, r.fetch.from, r.fetch.slot, r.fetch.vouched
	archived := r.archive.durable
	r.run(process.LaneBulk, func(disk process.Disk) (completion, error) {
		scratch := datadir.ScratchName(owner, "fetched")
		checkpoint, err := datadir.VerifySnapshot(disk, scratch)
		wrong := checkpoint.Slot != slot || vouched != nil && checkpoint.Digest != vouched.Digest
		// A traitor must not be able to stop this member with a version number.
		foreign := vouched != nil && (errors.Is(err, snapshot.ErrVersion) || errors.Is(err, version.ErrTooNew))
		if errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, wire.ErrMalformed) || foreign || err == nil && wrong {
			return func() { r.fetchAgain(from, slot) }, nil
		}
		if err != nil {
			return nil, err
		}
		if checkpoint.Archive.Size > archived.Size {
			return func() { r.fetchTail(tail{archived, checkpoint}) }, nil
		}
		return r.install(disk, owner, checkpoint)
	})
}

func (r *Replica) fetchAgain(from engine.NodeID, bad engine.Slot) {
	r.fetch = fetch{}
	r.out.Log(slog.LevelWarn, "a fetched snapshot is damaged; asking again", "slot", uint64(bad))
	r.send(from, badSnapshot{slot: bad})
}

// install is the end of a job, which commits a fetched snapshot.
func (r *Replica) install(disk process.Disk, owner engine.NodeID, checkpoint engine.Checkpoint) (completion, error) {
	return func() {
		r.fetch, r.sourcing.stalls = fetch{}, 0
		r.out.Log(slog.LevelInfo, "installed a snapshot", "slot", uint64(checkpoint.Slot), "bytes", checkpoint.Size)
		r.markVersion(checkpoint.Version)
		r.snapshotStored(checkpoint)
	}, datadir.CommitFile(disk, datadir.ScratchName(owner, "fetched"), datadir.SnapshotName(owner, checkpoint.Slot))
}
