package replica

import (
	"fmt"
	"log/slog"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/transfer"
)

// startTransfers hands package transfer the files, and its own three frames.
func (r *Replica) startTransfers(found *recovery) {
	r.files = transfer.NewFiles(r.identity.ID, found.Checkpoint, found.archive)
	r.sender = &transfer.Sender{Loop: &r.Loop, Files: &r.files, Send: func(to engine.NodeID, m transfer.Chunk) { r.send(to, chunk(m)) }}
	r.fetcher = &transfer.Fetcher{
		Loop: &r.Loop, Files: &r.files, ChunkBytes: r.cfg.Limits.ChunkBytes, Halt: r.halt,
		Ask:    func(peer engine.NodeID, m transfer.Request) { r.send(peer, chunkRequest(m)) },
		Reject: func(peer engine.NodeID, slot engine.Slot) { r.send(peer, badSnapshot{slot: slot}) },
		Installed: func(checkpoint engine.SnapshotMeta) {
			r.requireVersion(checkpoint.Version)
			r.snapshotStored(checkpoint)
		},
	}
}

func (m chunkRequest) handle(r *Replica, e envelope) error {
	if r.sender.CanServe(e.from) && !r.withholdsSnapshot() {
		r.sender.Serve(e.from, transfer.Request(m))
	}
	return nil
}

func (m chunk) handle(r *Replica, e envelope) error {
	r.fetcher.Receive(e.from, transfer.Chunk(m))
	return nil
}

// The state in memory is sound, so a rotten file is simply made again.
func (m badSnapshot) handle(r *Replica, _ envelope) error {
	if m.slot == transfer.ArchiveSlot {
		r.sender.CheckArchive(r.archiveDamaged)
	} else if s := &r.snapshots; m.slot == r.files.Newest.Slot && m.slot != 0 && !s.taking && !r.trust.alignedSnapshots {
		r.Out.Log(slog.LevelWarn, "a peer found this member's snapshot damaged; taking another", "slot", uint64(m.slot))
		s.rotten = true
	}
	return nil
}

// archiveDamaged stops the member, so that another sends the tail. Unlike a snapshot, an archive
// cannot be made again. The member does not resync by itself, as it may be needed to readmit that peer.
func (r *Replica) archiveDamaged(err error) {
	if r.identity.Alone() {
		r.Out.Log(slog.LevelError, "this member's archive is damaged, so no other can join", "dir", r.cfg.Dir, "damage", err.Error())
		return
	}
	r.halt(fmt.Errorf("%w (%s: %w); start the member again, and once the others are sound, empty its directory", ErrDamaged, r.cfg.Dir, err))
}
