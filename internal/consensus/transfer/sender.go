package transfer

import (
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// maxChunkJobs bounds the chunks being read for one peer. Further requests are
// dropped, and asked again.
const maxChunkJobs = 2 * chunksInFlight

// archiveCheckGap bounds how often peers can have this member read its whole archive.
const archiveCheckGap = time.Minute

// A Sender answers peers' requests for chunks.
type Sender struct {
	Loop  *loop.Loop
	Files *Files
	Send  func(to engine.NodeID, m Chunk)

	readers []engine.NodeID // the peer of each chunk that is being read
	checkAt process.Time
}

// CanServe reports whether there is a snapshot, and room for another of this peer's requests.
// A peer's incarnations share a NameHash if members may lie, and otherwise there is but one at a time.
func (s *Sender) CanServe(peer engine.NodeID) bool {
	return s.Files.Newest.Slot != 0 && lists.Count(s.readers, peer.SameName) < maxChunkJobs
}

// Serve answers a request of a peer that CanServe allows.
func (s *Sender) Serve(peer engine.NodeID, m Request) {
	if m.Slot == ArchiveSlot {
		s.serveArchive(peer, m)
		return
	}
	file := s.Files.find(m.Slot)
	if file == nil {
		file, m.Offset = &s.Files.Newest, 0
	}
	if m.Offset >= file.Size {
		return
	}
	file.wantedUntil = s.Loop.Now.Add(s.Loop.LongestWait(chunksInFlight * m.Length))
	name := datadir.SnapshotName(s.Files.owner, file.Slot)
	s.reply(peer, Chunk{Slot: file.Slot, Size: file.Size, Offset: m.Offset}, m.Length, func(disk process.Disk, data []byte) error {
		return datadir.WithFile(disk.Open, name, func(f process.File) error {
			_, err := f.ReadAt(data, m.Offset)
			snapshot.EvictPassed(f, m.Offset, m.Offset+int64(len(data)))
			return err
		})
	})
}

func (s *Sender) serveArchive(peer engine.NodeID, m Request) {
	file, size := s.Files.Archive, s.Files.archived.Size
	if m.Offset >= size {
		return
	}
	s.reply(peer, Chunk{Slot: ArchiveSlot, Size: size, Offset: m.Offset}, m.Length, func(_ process.Disk, data []byte) error {
		_, err := file.ReadAt(data, m.Offset)
		return err
	})
}

// reply sends a chunk of at most length bytes, once a job has read them.
func (s *Sender) reply(peer engine.NodeID, m Chunk, length int64, read func(process.Disk, []byte) error) {
	s.readers = append(s.readers, peer)
	s.Loop.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
		m.Data = make([]byte, min(length, m.Size-m.Offset))
		return func() {
			s.readers = s.readers[1:]
			s.Send(peer, m)
		}, read(disk, m.Data)
	})
}

// CheckArchive reads the whole archive, unless it has lately, and calls damaged if it is.
func (s *Sender) CheckArchive(damaged func(error)) {
	file, durable := s.Files.Archive, s.Files.archived
	if file == nil || s.Loop.Now < s.checkAt {
		return
	}
	s.checkAt = process.Never
	s.Loop.Run(process.LaneBulk, func(process.Disk) (loop.Completion, error) {
		err := archive.Verify(file, archive.Prefix{}, durable)
		return func() {
			if err != nil {
				damaged(err)
			}
			s.checkAt = s.Loop.Now.Add(archiveCheckGap)
		}, nil
	})
}
