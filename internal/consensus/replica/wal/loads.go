package wal

import (
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// loads are the calls of [Log.Load] that have not ended.
//
// They take turns with the writes, so they share what they read. An engine that hears stale replies
// sends its window again and again, and the copies would otherwise keep it from its own disk.
type loads struct {
	reading map[engine.WriteSeq]*Record // copies, whose batches are set on the journal's lane
	latest  *turn
}

// A turn is one job on the journal's lane, with the loads that end when it does.
type turn struct{ ends []func() }

// Load reads the batches of some records and passes them to then. Loads end in
// the order in which they began. It returns false if a record was released.
func (w *Log) Load(seqs []engine.WriteSeq, then func([][]byte)) bool {
	if slices.ContainsFunc(seqs, func(seq engine.WriteSeq) bool { return seq < w.first }) {
		return false
	}
	records := make([]*Record, len(seqs))
	var unread []engine.WriteSeq
	for i, seq := range seqs {
		if records[i] = w.loads.reading[seq]; records[i] != nil {
			continue
		}
		if records[i] = new(*w.at(seq)); records[i].batch == nil && records[i].Size > 0 {
			w.loads.reading[seq], unread = records[i], append(unread, seq)
		}
	}
	if len(unread) > 0 || w.loads.latest == nil {
		w.read(unread)
	}
	w.loads.latest.ends = append(w.loads.latest.ends, func() {
		then(lists.Map(records, func(r *Record) []byte { return r.batch }))
	})
	return true
}

// read begins a turn.
func (w *Log) read(seqs []engine.WriteSeq) {
	log, t := w.journal, new(turn)
	records := lists.Map(seqs, func(seq engine.WriteSeq) *Record { return w.loads.reading[seq] })
	w.loads.latest = t
	w.loop.Run(process.LaneJournal, func(process.Disk) (loop.Completion, error) {
		for _, record := range records {
			stored, err := log.Read(record.Location)
			if err != nil {
				return nil, err
			}
			record.batch = stored.Batch
		}
		return func() { w.loads.end(t, seqs) }, nil
	})
}

func (l *loads) end(t *turn, read []engine.WriteSeq) {
	for _, seq := range read {
		delete(l.reading, seq)
	}
	for ; len(t.ends) > 0; t.ends = t.ends[1:] { // which may grow
		t.ends[0]()
	}
	if l.latest == t {
		l.latest = nil
	}
}
