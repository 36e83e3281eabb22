package transfer

import (
	"errors"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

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
