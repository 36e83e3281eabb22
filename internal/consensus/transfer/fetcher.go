package transfer

import (
	"errors"
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// chunksInFlight is small, so that a transfer never fills the queues of a slow
// network, where heartbeats would wait too.
const chunksInFlight = 4

// A Fetcher downloads a peer's snapshot, when the engine wants one.
type Fetcher struct {
	Loop       *loop.Loop
	Files      *Files
	ChunkBytes int64
	// SyncBytes is how much is written between syncs.
	SyncBytes int64
	// Ask sends a request, and Reject the news that a peer's file is damaged.
	Ask    func(peer engine.NodeID, m Request)
	Reject func(peer engine.NodeID, slot engine.Slot)
	// Installed is told of a snapshot that has become durable. It must add it to Files.
	Installed func(engine.SnapshotMeta)
	Halt      func(error)

	download
	source sourceChoice
}

// A download is one attempt, from one peer.
type download struct {
	from        engine.NodeID // zero if there is no download
	wantedUntil process.Time  // the engine has not asked for it since
	verifying   bool

	retry   loop.Backoff
	heardAt process.Time // of the last chunk, or else the first request
	retried bool         // since then

	// certified, if set, is the only file that will do.
	certified *engine.CertifiedSnapshot
	// tail is set once the file is in, and the download has turned to the archive.
	tail *tail

	slot engine.Slot // zero until the first chunk says which snapshot it is
	size int64
	// Offsets: taken from the network, and asked for.
	received, asked int64
	writing         int // chunks on their way to the disk
}

// Poll keeps the download going. The engine asks for one by naming a source, or where
// no one peer is believed, a certified snapshot.
func (f *Fetcher) Poll(source engine.NodeID, certified *engine.CertifiedSnapshot) {
	if certified != nil {
		source = f.chooseSource(certified)
	}
	if f.verifying {
		return
	}
	if source != 0 {
		if source != f.from {
			f.start(source)
		}
		f.wantedUntil = f.Loop.Now.Add(8 * f.Loop.ElectionTimeout)
	}
	switch {
	case f.from == 0:
	case f.Loop.Due(f.wantedUntil):
		f.abandon()
	case f.slot != 0 && f.received == f.size:
		if f.writing == 0 && f.tail != nil {
			f.graftTail()
		} else if f.writing == 0 {
			f.verify()
		}
	default:
		f.askForChunks()
	}
}

func (f *Fetcher) start(source engine.NodeID) {
	f.download = download{from: source, writing: f.writing, heardAt: f.Loop.Now}
	f.Loop.Renew(&f.retry)
}

// abandon gives back the disk, since there may be no other download to write over the files.
func (f *Fetcher) abandon() {
	f.download = download{writing: f.writing}
	fetched, tail := datadir.ScratchName(f.Files.owner, "fetched"), datadir.ScratchName(f.Files.owner, "tail")
	// Chunks are written in this lane too, so those of the next download come after.
	f.Loop.Do(process.LaneChores, func(disk process.Disk) error {
		return errors.Join(datadir.RemoveFile(disk, fetched), datadir.RemoveFile(disk, tail))
	}, nil)
}

func (f *Fetcher) askForChunks() {
	length := f.ChunkBytes
	if f.Loop.Retry(&f.retry, chunksInFlight*length) {
		f.asked, f.retried = f.received, true
	}
	end := min(max(f.size, 1), f.received+int64(chunksInFlight-f.writing)*length)
	for ; f.asked < end; f.asked += length {
		f.Ask(f.from, Request{Slot: f.slot, Offset: f.asked, Length: length})
	}
}

// noteChunk counts any chunk as a sign that the link is at work. The one that is
// wanted may be queued behind copies of an earlier one.
func (f *Fetcher) noteChunk() {
	if !f.retried {
		f.Loop.AllowFor(&f.retry, f.Loop.Now.Sub(f.heardAt), chunksInFlight*f.ChunkBytes)
	}
	f.heardAt, f.retried = f.Loop.Now, false
	f.Loop.Renew(&f.retry)
}

// Receive writes a chunk to the disk, if it is the next that is wanted.
func (f *Fetcher) Receive(from engine.NodeID, m Chunk) {
	if !from.SameName(f.from) || f.verifying || m.Slot <= f.Files.Newest.Slot {
		return
	}
	if f.noteChunk(); f.writing == chunksInFlight {
		return
	}
	name, start := datadir.ScratchName(f.Files.owner, "fetched"), int64(0)
	if m.Slot == ArchiveSlot {
		if f.tail == nil {
			return
		}
		m, name, start = m.asTail(f.size), datadir.ScratchName(f.Files.owner, "tail"), f.tail.from.Size
	}
	if m.Slot > f.slot && m.Offset == 0 && f.certified == nil { // the first, or the sender has moved on
		f.slot, f.size, f.received, f.asked = m.Slot, m.Size, 0, 0
	}
	if m.Slot != f.slot || m.Size != f.size || m.Offset != f.received || int64(len(m.Data)) != min(f.ChunkBytes, f.size-f.received) {
		return
	}
	f.allowNextChunk()
	f.received += int64(len(m.Data))
	f.asked = max(f.asked, f.received)
	f.writing++
	m.Offset, m.Size = m.Offset-start, m.Size-start
	syncBytes := f.SyncBytes
	f.Loop.Do(process.LaneChores, func(disk process.Disk) error { return m.writeTo(disk, name, syncBytes) }, func() { f.writing-- })
}

func (m Chunk) writeTo(disk process.Disk, name string, syncBytes int64) error {
	open := disk.Open
	if m.Offset == 0 {
		open = disk.Create
	}
	return datadir.WithFile(open, name, func(f process.File) error {
		_, err := f.WriteAt(m.Data, m.Offset)
		if end := m.Offset + int64(len(m.Data)); err == nil && (end == m.Size || end/syncBytes > m.Offset/syncBytes) {
			err = f.Sync()
		}
		return err
	})
}

// verify checks the whole file and makes it durable. Only then does the
// engine hear of it, and the machine is restored after that.
func (f *Fetcher) verify() {
	f.verifying = true
	owner, from, slot, certified := f.Files.owner, f.from, f.slot, f.certified
	archived := f.Files.archived
	f.Loop.Run(process.LaneBulk, func(disk process.Disk) (loop.Completion, error) {
		scratch := datadir.ScratchName(owner, "fetched")
		meta, err := datadir.VerifySnapshot(disk, scratch)
		wrong := meta.Slot != slot || certified != nil && meta.Digest != certified.Digest
		// A traitor must not be able to stop this member with a version number.
		foreign := certified != nil && (errors.Is(err, snapshot.ErrVersion) || errors.Is(err, version.ErrTooNew))
		if errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, wire.ErrMalformed) || foreign || err == nil && wrong {
			return func() { f.fetchAgain(from, slot) }, nil
		}
		if err != nil {
			return nil, err
		}
		if meta.Archive.Size > archived.Size {
			return func() { f.fetchTail(tail{archived, meta}) }, nil
		}
		return f.install(disk, owner, meta)
	})
}

func (f *Fetcher) fetchAgain(from engine.NodeID, bad engine.Slot) {
	f.abandon()
	f.Loop.Out.Log(slog.LevelWarn, "a fetched snapshot is damaged; asking again", "slot", uint64(bad))
	f.Reject(from, bad)
}

// install is the end of a job, which commits a fetched snapshot.
func (f *Fetcher) install(disk process.Disk, owner engine.NodeID, meta engine.SnapshotMeta) (loop.Completion, error) {
	return func() {
		f.download, f.source.stalls = download{}, 0
		f.Loop.Out.Log(slog.LevelInfo, "installed a snapshot", "slot", uint64(meta.Slot), "bytes", meta.Size)
		f.Installed(meta)
	}, datadir.CommitFile(disk, datadir.ScratchName(owner, "fetched"), datadir.SnapshotName(owner, meta.Slot))
}

// sourceChoice is the choice of whom to fetch a certified snapshot from. The file comes
// from one voter, so that a bad one has only one to blame, and the next try goes
// to another.
type sourceChoice struct {
	turn     int
	stalls   int // in a row; each doubles the next source's time for a chunk
	giveUpAt process.Time
}

const maxStallDoublings = 6

// chooseSource returns whom the download is from, and starts one if need be.
func (f *Fetcher) chooseSource(v *engine.CertifiedSnapshot) engine.NodeID {
	s := &f.source
	if f.from != 0 {
		if f.received == f.size || f.Loop.Now < s.giveUpAt {
			return f.from
		}
		s.stalls = min(s.stalls+1, maxStallDoublings)
	}
	s.turn++
	f.start(v.Sources[s.turn%len(v.Sources)])
	f.certified, f.slot, f.size = v, v.Slot, v.Size
	f.allowNextChunk()
	return f.from
}

func (f *Fetcher) allowNextChunk() {
	s := &f.source
	s.giveUpAt = f.Loop.Now.Add(2 * f.Loop.ElectionTimeout << s.stalls)
}

// A tail is the part of an archive that a fetched snapshot waits for.
type tail struct {
	from     archive.Prefix
	snapshot engine.SnapshotMeta
}

// fetchTail turns the download from a verified snapshot to its archive.
func (f *Fetcher) fetchTail(t tail) {
	if f.Files.Archive == nil {
		f.Halt(errors.New("the other members' state machine has an archive, and this one's has none"))
		return
	}
	f.tail, f.verifying, f.slot = &t, false, ArchiveSlot
	f.received, f.asked, f.size = t.from.Size, t.from.Size, t.snapshot.Archive.Size
	f.wantedUntil, f.heardAt = f.Loop.Now.Add(8*f.Loop.ElectionTimeout), f.Loop.Now
	f.Loop.Renew(&f.retry)
	f.allowNextChunk()
}

// asTail returns a chunk of the sender's archive, which may have grown since, as
// one of the archive that is wanted.
func (m Chunk) asTail(wanted int64) Chunk {
	m.Size, m.Data = wanted, m.Data[:min(int64(len(m.Data)), max(wanted-m.Offset, 0))]
	return m
}

// graftTail checks the tail and makes it durable, and then its snapshot.
func (f *Fetcher) graftTail() {
	f.verifying = true
	owner, from, t, file := f.Files.owner, f.from, *f.tail, f.Files.Archive
	f.Loop.Run(process.LaneBulk, func(disk process.Disk) (loop.Completion, error) {
		scratch := datadir.ScratchName(owner, "tail")
		err := datadir.WithFile(disk.Open, scratch, func(part process.File) error { return archive.Graft(file, part, t.from, t.snapshot.Archive) })
		if errors.Is(err, archive.ErrDamaged) {
			return func() { f.fetchAgain(from, ArchiveSlot) }, nil
		}
		if err == nil {
			err = datadir.RemoveFile(disk, scratch)
		}
		if err != nil {
			return nil, err
		}
		return f.install(disk, owner, t.snapshot)
	})
}
