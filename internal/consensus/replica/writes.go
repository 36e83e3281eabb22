package replica

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
)

// sealInterval bounds how old the writes are whose loss can go unnoticed, while they
// come with no pause for a seal of their own.
const sealInterval = 10 * time.Millisecond

// writes stands between the engine and the journal. It commits records in
// groups, and finds a record's batch by its number.
type writes struct {
	journal *journal.Journal // belongs to process.LaneJournal

	first   engine.WriteSeq // the number of records[0]
	records []written
	durable engine.WriteSeq
	queued  []journal.Record // the next group
	writing bool
	began   process.Time // of the group that is being written
	sealAt  process.Time // unless another group comes first
	// resealAt is when a group next takes along a seal of those before it.
	resealAt process.Time

	cacheFrom  engine.WriteSeq // records from here on have their batches
	cacheBytes int64

	// Records below release may go once releaseAfter is durable.
	release, releaseAfter engine.WriteSeq
	releasing             bool
	wantsSpare            bool // the journal has no file to become its next segment
	preparingSpare        bool
}

type written struct {
	location journal.Location // set once the record is durable
	size     int64            // of the batch
	batch    []byte           // nil once it has left the cache
}

func (w *writes) at(seq engine.WriteSeq) *written { return &w.records[seq-w.first] }

func (r *Replica) journalOptions(owner engine.NodeID) journal.Options {
	return journal.Options{Owner: uint64(owner), SegmentSize: r.cfg.Limits.SegmentBytes}
}

func (r *Replica) takeRecords(o *engine.Output) {
	w := &r.writes
	for _, record := range o.Records {
		size := int64(len(record.Batch))
		w.records = append(w.records, written{size: size, batch: record.Batch})
		w.queued = append(w.queued, journal.Record{Head: record.Head, Batch: record.Batch})
		w.cacheBytes += size
	}
	if o.Release != 0 {
		w.release, w.releaseAfter = o.Release, o.LastWrite
	}
}

func (r *Replica) pollWrites() {
	w := &r.writes
	switch {
	case w.writing:
	case len(w.queued) > 0:
		r.writeGroup()
	case r.due(w.sealAt):
		w.sealAt = process.Never
		log := w.journal
		r.run(process.LaneJournal, func(process.Disk) (completion, error) { return nil, log.Seal() })
	}
	r.releaseSegment()
}

// writeGroup is group commit: one write and one sync for every record that
// arrived during the last.
func (r *Replica) writeGroup() {
	w := &r.writes
	log, group := w.journal, w.queued
	w.queued, w.writing, w.began = nil, true, r.now
	seal := r.now >= w.resealAt
	if seal {
		w.resealAt = r.now.Add(sealInterval)
	}
	r.run(process.LaneJournal, func(process.Disk) (completion, error) {
		if seal {
			log.SealWithNext()
		}
		locations, err := log.Append(group)
		wantsSpare := log.WantsSpare()
		return func() { r.groupWritten(locations, wantsSpare) }, err
	})
}

// recordDecided writes the last group of a member that is stopping. Its next boot then
// knows every write that it has acknowledged from one that was never decided.
func (r *Replica) recordDecided() {
	r.engine.RecordDecided()
	if r.markRaises(r.engineOut.Records); r.upgrading.marking > 0 || r.phase == halted {
		return
	}
	if r.takeRecords(r.engineOut); len(r.writes.queued) > 0 {
		log, group := r.writes.journal, r.writes.queued
		r.run(process.LaneJournal, func(process.Disk) (completion, error) {
			_, err := log.Append(group)
			return nil, err
		})
	}
}

func (r *Replica) groupWritten(locations []journal.Location, wantsSpare bool) {
	w := &r.writes
	for _, location := range locations {
		w.durable++
		w.at(w.durable).location = location
	}
	r.health.syncs.observe(r.now.Sub(w.began))
	w.writing, w.sealAt = false, r.now.Add(2*r.cfg.HeartbeatInterval)
	for w.cacheBytes > r.cfg.Limits.CacheBytes && w.cacheFrom <= w.durable {
		w.evict()
	}
	w.wantsSpare = wantsSpare && !w.releasing // a release behind this group may provide one
	if w.wantsSpare && int64(w.at(w.durable).location.Offset) > r.cfg.Limits.SegmentBytes/2 {
		r.prepareSpare()
	}
	r.engine.Durable(r.now, w.durable)
}

func (w *writes) evict() {
	record := w.at(w.cacheFrom)
	w.cacheBytes -= record.size
	record.batch = nil
	w.cacheFrom++
}

// prepareSpare pre-writes the next segment, away from the journal's lane.
func (r *Replica) prepareSpare() {
	w := &r.writes
	if w.preparingSpare {
		return
	}
	w.preparingSpare = true
	log, options := w.journal, r.journalOptions(r.identity.ID)
	adopt := func(process.Disk) (completion, error) {
		return func() { w.preparingSpare = false }, log.AdoptSpare()
	}
	r.run(process.LaneChores, func(disk process.Disk) (completion, error) {
		return func() { r.run(process.LaneJournal, adopt) }, journal.PrepareSpare(disk, options)
	})
}

// releaseSegment drops the oldest segment if it is not needed. They go one at a
// time, so that a long release does not hold up writes. While writes keep coming,
// some wait until they can become the spare, which otherwise has to be filled with
// zeros, and so written twice.
func (r *Replica) releaseSegment() {
	w := &r.writes
	if w.releasing || w.release <= w.first || w.durable < w.releaseAfter {
		return
	}
	oldest := w.records[0].location.Segment
	unneeded := int64(w.at(w.release).location.Segment-oldest) * r.cfg.Limits.SegmentBytes
	busy := w.sealAt != process.Never || w.writing
	if unneeded == 0 || busy && !w.wantsSpare && unneeded <= 2*r.cfg.Limits.SnapshotBytes {
		return
	}
	for w.records[0].location.Segment == oldest {
		if w.cacheFrom == w.first {
			w.evict()
		}
		w.first, w.records = w.first+1, w.records[1:]
	}
	w.releasing, w.wantsSpare = true, false
	log, keep := w.journal, w.records[0].location
	r.run(process.LaneJournal, func(process.Disk) (completion, error) {
		return func() { w.releasing = false }, log.Release(keep)
	})
}

// cached returns the batches of some records, if all are in memory.
func (w *writes) cached(seqs []engine.WriteSeq) ([][]byte, bool) {
	batches := make([][]byte, len(seqs))
	for i, seq := range seqs {
		if seq < w.first || seq < w.cacheFrom && w.at(seq).size > 0 {
			return nil, false
		}
		batches[i] = w.at(seq).batch
	}
	return batches, true
}

// load reads the batches of some records and passes them to then. Loads end in
// the order in which they began. It returns false if a record was released.
func (r *Replica) load(seqs []engine.WriteSeq, then func([][]byte)) bool {
	w := &r.writes
	records := make([]written, len(seqs))
	for i, seq := range seqs {
		if seq < w.first {
			return false
		}
		records[i] = *w.at(seq)
	}
	log := w.journal
	r.run(process.LaneJournal, func(process.Disk) (completion, error) {
		batches := make([][]byte, len(records))
		for i, record := range records {
			if batches[i] = record.batch; record.batch == nil && record.size > 0 {
				stored, err := log.Read(record.location)
				if err != nil {
					return nil, err
				}
				batches[i] = stored.Batch
			}
		}
		return func() { then(batches) }, nil
	})
	return true
}
