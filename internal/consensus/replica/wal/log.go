// Package wal stands between an engine and its journal. It commits records in groups, keeps
// the latest batches in memory, reads the others back, and lets old segments go.
//
//rules:class pure
package wal

import (
	"fmt"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// sealInterval bounds how old the writes are whose loss can go unnoticed, while they
// come with no pause for a seal of their own.
const sealInterval = 10 * time.Millisecond

// Config describes a Log.
type Config struct {
	Journal journal.Options
	// CacheBytes bounds the durable batches that are kept in memory, and SpareBytes the
	// segments that are kept only so as to be used again.
	CacheBytes, SpareBytes int64
	// SealAfter is the pause in writes after which the journal is sealed.
	SealAfter time.Duration
	// Synced is told how far the records are durable, and how long the last group took.
	Synced func(durable engine.WriteSeq, took time.Duration)
}

// A Log holds the engine's records, by their numbers.
type Log struct {
	loop    *loop.Loop
	cfg     Config
	journal *journal.Journal // belongs to process.LaneJournal

	first   engine.WriteSeq // the number of records[0]
	records []Record
	durable engine.WriteSeq
	queued  []journal.Record // the next group
	writing bool
	began   process.Time // of the group that is being written
	sealAt  process.Time // unless another group comes first
	// resealAt is when a group next takes along a seal of those before it.
	resealAt process.Time

	cacheFrom  engine.WriteSeq // records from here on have their batches
	cacheBytes int64
	loads      loads

	// Records below release may go once releaseAfter is durable.
	release, releaseAfter engine.WriteSeq
	releasing             bool
	wantsSpare            bool // the journal has no file to become its next segment
	preparingSpare        bool
}

// A Record is what is kept in memory of one.
type Record struct {
	Location journal.Location // set once the record is durable
	Size     int64            // of the batch
	batch    []byte           // nil once it has left the cache
}

// A Replay gives the records that a journal holds to a new engine, whose output is Out.
type Replay struct {
	Engine  engine.Engine
	Out     *engine.Output
	Records []Record
}

// Visit takes the journal's next record.
func (r *Replay) Visit(record journal.Record, at journal.Location) error {
	r.Records = append(r.Records, Record{Location: at, Size: int64(len(record.Batch))})
	r.Out.LastWrite++
	if err := r.Engine.Replay(r.Out.LastWrite, record.Head, len(record.Batch)); err != nil {
		return fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	return nil
}

func (w *Log) at(seq engine.WriteSeq) *Record { return &w.records[seq-w.first] }

// New goes on from the records that a boot has found in the journal.
func New(l *loop.Loop, cfg Config, j *journal.Journal, found []Record) *Log {
	last := engine.WriteSeq(len(found))
	return &Log{
		loop: l, cfg: cfg, journal: j, first: 1, records: found, durable: last, cacheFrom: last + 1, sealAt: process.Never,
		loads: loads{reading: map[engine.WriteSeq]*Record{}},
	}
}

// Durable returns the number of the last record that has been synced.
func (w *Log) Durable() engine.WriteSeq { return w.durable }

// Size returns that of a record's batch.
func (w *Log) Size(seq engine.WriteSeq) int64 { return w.at(seq).Size }

// Stalled reports whether a group has been on its way to the disk for so long.
func (w *Log) Stalled(timeout time.Duration) bool {
	return w.writing && w.loop.Now.Sub(w.began) >= timeout
}

// Add queues the engine's new records, and notes which old ones it has let go.
func (w *Log) Add(o *engine.Output) {
	for _, record := range o.Records {
		size := int64(len(record.Batch))
		w.records = append(w.records, Record{Size: size, batch: record.Batch})
		w.queued = append(w.queued, journal.Record{Head: record.Head, Batch: record.Batch})
		w.cacheBytes += size
	}
	if o.Release != 0 {
		w.release, w.releaseAfter = o.Release, o.LastWrite
	}
}

// Poll begins the next write, seal or release that is due.
func (w *Log) Poll() {
	switch {
	case w.writing:
	case len(w.queued) > 0:
		w.writeGroup()
	case w.loop.Due(w.sealAt):
		w.sealAt = process.Never
		w.Seal(nil)
	}
	w.releaseSegment()
}

// writeGroup is group commit: one write and one sync for every record that
// arrived during the last.
func (w *Log) writeGroup() {
	log, group := w.journal, w.queued
	w.queued, w.writing, w.began = nil, true, w.loop.Now
	seal := w.loop.Now >= w.resealAt
	if seal {
		w.resealAt = w.loop.Now.Add(sealInterval)
	}
	w.loop.Run(process.LaneJournal, func(process.Disk) (loop.Completion, error) {
		if seal {
			log.SealWithNext()
		}
		locations, err := log.Append(group)
		wantsSpare := log.WantsSpare()
		return func() { w.groupWritten(locations, wantsSpare) }, err
	})
}

// Drain writes the last group of a member that is stopping, and tells nobody of it.
func (w *Log) Drain() {
	if log, group := w.journal, w.queued; len(group) > 0 {
		w.loop.Run(process.LaneJournal, func(process.Disk) (loop.Completion, error) {
			_, err := log.Append(group)
			return nil, err
		})
	}
}

// Seal seals the journal behind the writes that have begun, and then calls done.
func (w *Log) Seal(done loop.Completion) {
	log := w.journal
	w.loop.Do(process.LaneJournal, func(process.Disk) error { return log.Seal() }, done)
}

func (w *Log) groupWritten(locations []journal.Location, wantsSpare bool) {
	for _, location := range locations {
		w.durable++
		w.at(w.durable).Location = location
	}
	w.writing, w.sealAt = false, w.loop.Now.Add(w.cfg.SealAfter)
	for w.cacheBytes > w.cfg.CacheBytes && w.cacheFrom <= w.durable {
		w.evict()
	}
	w.wantsSpare = wantsSpare && !w.releasing // a release behind this group may provide one
	if w.wantsSpare && int64(w.at(w.durable).Location.Offset) > w.cfg.Journal.SegmentSize/2 {
		w.prepareSpare()
	}
	w.cfg.Synced(w.durable, w.loop.Now.Sub(w.began))
}

func (w *Log) evict() {
	record := w.at(w.cacheFrom)
	w.cacheBytes -= record.Size
	record.batch = nil
	w.cacheFrom++
}

// prepareSpare pre-writes the next segment, away from the journal's lane.
func (w *Log) prepareSpare() {
	if w.preparingSpare {
		return
	}
	w.preparingSpare = true
	log, options := w.journal, w.cfg.Journal
	w.loop.Do(process.LaneChores, func(disk process.Disk) error { return journal.PrepareSpare(disk, options) }, func() {
		w.loop.Do(process.LaneJournal, func(process.Disk) error { return log.AdoptSpare() }, func() { w.preparingSpare = false })
	})
}

// releaseSegment drops the oldest segment if it is not needed. They go one at a
// time, so that a long release does not hold up writes. While writes keep coming,
// some wait until they can become the spare, which otherwise has to be filled with
// zeros, and so written twice.
func (w *Log) releaseSegment() {
	if w.releasing || w.release <= w.first || w.durable < w.releaseAfter {
		return
	}
	oldest := w.records[0].Location.Segment
	unneeded := int64(w.at(w.release).Location.Segment-oldest) * w.cfg.Journal.SegmentSize
	busy := w.sealAt != process.Never || w.writing
	if unneeded == 0 || busy && !w.wantsSpare && unneeded <= w.cfg.SpareBytes {
		return
	}
	for w.records[0].Location.Segment == oldest {
		if w.cacheFrom == w.first {
			w.evict()
		}
		w.first, w.records = w.first+1, w.records[1:]
	}
	w.releasing, w.wantsSpare = true, false
	log, keep := w.journal, w.records[0].Location
	w.loop.Do(process.LaneJournal, func(process.Disk) error { return log.Release(keep) }, func() { w.releasing = false })
}

// Cached returns the batches of some records, if all are in memory.
func (w *Log) Cached(seqs []engine.WriteSeq) ([][]byte, bool) {
	batches := make([][]byte, len(seqs))
	for i, seq := range seqs {
		if seq < w.first || seq < w.cacheFrom && w.at(seq).Size > 0 {
			return nil, false
		}
		batches[i] = w.at(seq).batch
	}
	return batches, true
}

// EachCached visits the durable batches that are in memory.
func (w *Log) EachCached(visit func(batch []byte)) {
	for _, record := range w.records[:w.durable+1-w.first] {
		if len(record.batch) > 0 {
			visit(record.batch)
		}
	}
}
