package replica

import (
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// maxChunkJobs bounds the chunks being read for one peer. Further requests are
// dropped, and asked again.
const maxChunkJobs = 2 * chunksInFlight

// The sender of a snapshot keeps no state for the transfer, except that it
// holds on to a file for as long as chunks of it are asked for.
func (m chunkRequest) handle(r *Replica, e envelope) error {
	s := &r.snapshots
	if s.newest.slot == 0 || occurrences(s.readers, e.from) == maxChunkJobs || r.withholdsSnapshot() {
		return nil
	}
	if m.slot == archiveSlot {
		m.serveArchive(r, e.from)
		return nil
	}
	file := s.find(m.slot)
	if file == nil {
		file, m.offset = &s.newest, 0
	}
	if m.offset >= file.size {
		return nil
	}
	file.wantedUntil = r.now.Add(r.cfg.longestWait(chunksInFlight * m.length))
	reply := chunk{slot: file.slot, size: file.size, offset: m.offset}
	length := min(m.length, file.size-m.offset)
	name := datadir.SnapshotName(r.identity.ID, file.slot)
	s.readers = append(s.readers, e.from)
	r.run(process.LaneChores, func(disk process.Disk) (completion, error) {
		reply.data = make([]byte, length)
		err := datadir.WithFile(disk.Open, name, func(f process.File) error {
			_, err := f.ReadAt(reply.data, reply.offset)
			snapshot.EvictPassed(f, reply.offset, reply.offset+length)
			return err
		})
		return func() {
			s.readers = s.readers[1:]
			r.send(e.from, reply)
		}, err
	})
	return nil
}

// occurrences counts a node in a list. Its incarnations share a tag if it is
// wary, and otherwise there is but one at a time.
func occurrences(nodes []engine.NodeID, node engine.NodeID) (n int) {
	for _, each := range nodes {
		if each.Tag() == node.Tag() {
			n++
		}
	}
	return n
}

// The state in memory is sound, so a rotten file is simply made again.
func (m badSnapshot) handle(r *Replica, _ envelope) error {
	if m.slot == archiveSlot {
		r.checkArchive()
	} else if s := &r.snapshots; m.slot == s.newest.slot && m.slot != 0 && !s.taking && !r.wary() {
		r.out.Log(slog.LevelWarn, "a peer found this member's snapshot damaged; taking another", "slot", uint64(m.slot))
		s.rotten = true
	}
	return nil
}
