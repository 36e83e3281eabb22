// Package transfer brings a snapshot to a member that the log can no longer catch up.
//
// The receiver's [Fetcher] asks for each chunk, and so sets the pace. The peer's [Sender] keeps
// no state for it, except that [Files] holds on to a file for as long as chunks of it are asked for.
//
// A machine's archive is the same bytes on every member, and only grows. A snapshot
// names a prefix of it, and becomes durable only after the archive has, up to there.
// So a member that has fetched a snapshot goes on to fetch the tail that its own archive
// lacks, which any peer has whose newest snapshot is no older.
//
// Taking snapshots, restoring them and encoding the frames are left to the replica.
//
//rules:class pure
package transfer

import (
	"math"

	"github.com/synod/synod/internal/consensus/engine"
)

// ArchiveSlot stands for the archive in a Request or a Chunk.
const ArchiveSlot = engine.Slot(math.MaxUint64)

// A Request asks for part of a snapshot. If the peer has none of that slot, it sends the
// start of its newest.
type Request struct {
	Slot           engine.Slot
	Offset, Length int64
}

// A Chunk is a part of a file of Size bytes.
type Chunk struct {
	Slot         engine.Slot
	Size, Offset int64
	Data         []byte
}
