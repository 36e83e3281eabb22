package pbft

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// Every node takes its snapshots at the same slots, in the same bytes. A digest
// that f+1 voters report is therefore right, whoever then sends the file.

// snapshots is what the engine knows of this node's own.
type snapshots struct {
	newest   engine.SnapshotMeta
	previous engine.Slot
	// covered is the slot of the last one for which log was released.
	covered engine.Slot
	// diverged is that of the last one which honest voters do not share.
	diverged engine.Slot
}

func (p *PBFT) snapshotID() message.Snapshot {
	s := &p.snapshots.newest
	return message.Snapshot{Slot: s.Slot, Size: s.Size, Digest: s.Digest}
}

// Snapshotted implements engine.Engine.
func (p *PBFT) Snapshotted(now process.Time, snapshot engine.SnapshotMeta) {
	p.now, p.statusAt = now, now
	s := &p.snapshots
	if snapshot.Slot <= s.newest.Slot {
		return
	}
	s.newest, s.previous = snapshot, s.newest.Slot
	if snapshot.Slot <= p.log.tip.Slot {
		return
	}
	p.log, p.timekeeper.anchor = log{tip: snapshot.Position}, now
	if eraAfter(snapshot.Position) != p.era() {
		p.membership = snapshot.Membership
		p.beginEra()
	}
	p.trimWindow()
	p.measurePipeline()
}

func (p *PBFT) pollSnapshots() {
	s, own := &p.snapshots, p.snapshotID()
	if p.count(func(m *message.Status) bool { return m.Snapshot.Slot == own.Slot && m.Snapshot != own }) >= p.someHonest() {
		s.diverged = own.Slot
	}
	vouched, sources := p.vouchedSnapshot()
	// Of any f+1 honest voters that are ahead, either one has the log that this
	// node lacks, or all say that they have released it.
	released := p.count(func(m *message.Status) bool { return m.Released > p.log.tip.Slot })
	if vouched.Slot > p.log.tip.Slot && released >= p.someHonest() {
		p.out.Certified = &engine.CertifiedSnapshot{Slot: vouched.Slot, Size: vouched.Size, Digest: vouched.Digest, Sources: sources}
	}
	// Once a quorum has a snapshot, any quorum holds f+1 that can vouch for it.
	holders := 1 + p.count(func(m *message.Status) bool { return m.Snapshot == own || m.Snapshot.Slot > own.Slot })
	if s.covered < own.Slot && (holders >= p.quorum() || !p.seated) {
		p.releaseLog()
	}
}

// vouchedSnapshot returns the newest one that f+1 other voters have.
func (p *PBFT) vouchedSnapshot() (newest message.Snapshot, sources []engine.NodeID) {
	for _, v := range p.voters {
		candidate := v.status.Snapshot
		if candidate.Slot > newest.Slot && p.count(func(m *message.Status) bool { return m.Snapshot == candidate }) >= p.someHonest() {
			newest = candidate
		}
	}
	for _, v := range p.voters {
		if p.isPresent(v) && v.status.Snapshot == newest {
			sources = append(sources, v.id)
		}
	}
	return newest, sources
}

// releaseLog lets go of the records that the newest snapshot covers.
func (p *PBFT) releaseLog() {
	p.snapshots.covered = p.snapshots.newest.Slot
	p.log.decisions = slices.Clone(p.log.from(p.releasePoint() + 1))

	oldest := p.journalStanding()
	for _, d := range p.log.decisions {
		oldest = min(oldest, d.Write, d.proof)
	}
	for _, s := range p.window {
		for _, b := range s.batches {
			oldest = min(oldest, b.write)
		}
	}
	p.out.Release = oldest
}

// releasePoint returns the slot through which the log may go. What live peers
// still need is kept, back to the previous snapshot at most, so that one which
// is fetching that snapshot can go on from the log.
func (p *PBFT) releasePoint() engine.Slot {
	point, kept := p.snapshots.newest.Slot, int64(0)
	for ; point > p.log.released() && kept < p.cfg.RetainBytes; point-- {
		kept += p.log.from(point)[0].size
	}
	for _, v := range slices.Concat(p.voters, p.observers) {
		if p.isPresent(v) {
			point = min(point, max(v.status.Decided, p.snapshots.previous))
		}
	}
	return max(point, p.log.released())
}
