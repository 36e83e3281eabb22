package pbft

import (
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// snapshots is state transfer (§4.3), and the release of the log that it allows.
//
// Every node takes its snapshots at the same slots, in the same bytes. A digest
// that f+1 voters report is therefore right, whoever then sends the file.
type snapshots struct {
	replicas    *replicas
	log         *log
	out         *engine.Output
	retainBytes int64

	newest   message.Snapshot // of this node's own
	previous engine.Slot
	// covered is the slot of the last one for which log was released.
	covered engine.Slot
	// diverged is that of the last one which honest voters do not share.
	diverged engine.Slot
}

func idOf(s engine.SnapshotMeta) message.Snapshot {
	return message.Snapshot{Slot: s.Slot, Size: s.Size, Digest: s.Digest}
}

// add notes a snapshot that is on disk.
func (s *snapshots) add(snapshot engine.SnapshotMeta) {
	if snapshot.Slot > s.newest.Slot {
		s.newest, s.previous = idOf(snapshot), s.newest.Slot
	}
}

// poll compares this node's snapshot with the others', and asks for theirs if it must.
// It reports whether the log that its own covers may go.
func (s *snapshots) poll() (mayRelease bool) {
	r, own, decided := s.replicas, s.newest, s.log.tip.Slot
	if r.someHonestSay(func(m *message.Status) bool { return m.Snapshot.Slot == own.Slot && m.Snapshot != own }) {
		s.diverged = own.Slot
	}
	certified, sources := s.certified()
	// Of any f+1 honest voters that are ahead, either one has the log that this
	// node lacks, or all say that they have released it.
	if certified.Slot > decided && r.someHonestSay(func(m *message.Status) bool { return m.Released > decided }) {
		s.out.Certified = &engine.CertifiedSnapshot{Slot: certified.Slot, Size: certified.Size, Digest: certified.Digest, Sources: sources}
	}
	// Once a quorum has a snapshot, any quorum holds f+1 that can certify it.
	holders := 1 + r.count(func(m *message.Status) bool { return m.Snapshot == own || m.Snapshot.Slot > own.Slot })
	return s.covered < own.Slot && (holders >= r.quorum() || !r.voting)
}

// certified returns the newest one that f+1 other voters have.
func (s *snapshots) certified() (newest message.Snapshot, sources []engine.NodeID) {
	for _, v := range s.replicas.voters {
		theirs := v.status.Snapshot
		if theirs.Slot > newest.Slot && s.replicas.someHonestSay(func(m *message.Status) bool { return m.Snapshot == theirs }) {
			newest = theirs
		}
	}
	for _, v := range s.replicas.voters {
		if s.replicas.isPresent(v) && v.status.Snapshot == newest {
			sources = append(sources, v.id)
		}
	}
	return newest, sources
}

// releasePoint returns the slot through which the log may go. What live peers
// still need is kept, back to the previous snapshot at most, so that one which
// is fetching that snapshot can go on from the log.
func (s *snapshots) releasePoint() engine.Slot {
	point, kept := s.newest.Slot, int64(0)
	for ; point > s.log.released() && kept < s.retainBytes; point-- {
		kept += s.log.from(point)[0].size
	}
	for _, v := range slices.Concat(s.replicas.voters, s.replicas.observers) {
		if s.replicas.isPresent(v) {
			point = min(point, max(v.status.Decided, s.previous))
		}
	}
	return max(point, s.log.released())
}
