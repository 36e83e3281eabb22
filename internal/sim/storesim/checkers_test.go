package storesim

import (
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/store"
)

func TestRegisterChecker(t *testing.T) {
	put := func(called, closed int64, found, value string) *access {
		return &access{writes: true, called: called, closed: closed, found: found, value: value}
	}
	get := func(called, closed int64, found string) *access {
		return &access{called: called, closed: closed, found: found}
	}
	swap := func(called, closed int64, expected, found string, swapped bool) *access {
		return &access{writes: true, conditional: true, expected: expected, value: "z", called: called, closed: closed, found: found, swapped: swapped}
	}
	for name, c := range map[string]struct {
		history []*access
		want    string
	}{
		"a read beside a write":  {[]*access{put(1, 5, "", "x"), get(2, 3, "x")}, ""},
		"a read with no answer":  {[]*access{put(1, 2, "", "x"), get(3, 0, "")}, ""},
		"a stale read":           {[]*access{put(1, 2, "", "x"), get(3, 4, "")}, Linearizability},
		"a read of the future":   {[]*access{get(1, 2, "x"), put(3, 4, "", "x")}, Linearizability},
		"a value that flickers":  {[]*access{put(1, 9, "", "x"), get(2, 3, "x"), get(4, 5, "")}, Linearizability},
		"a lost update":          {[]*access{put(1, 3, "", "x"), put(2, 4, "", "y")}, Linearizability},
		"two swaps that won":     {[]*access{swap(1, 3, "", "", true), swap(2, 4, "", "", true)}, Linearizability},
		"a swap wrongly refused": {[]*access{swap(1, 2, "", "", false)}, Linearizability},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, nil)
			s.registers[0].history = c.history
			s.checkRegisters()
			s.expect(c.want)
		})
	}

	for name, c := range map[string]struct {
		applied bool
		reads   []*access
		want    string
	}{
		"is seen late":               {true, []*access{get(4, 5, ""), get(6, 7, "x")}, ""},
		"is never applied":           {false, []*access{get(4, 5, "")}, ""},
		"is seen before its call":    {true, []*access{get(1, 2, "x")}, Linearizability},
		"is seen, and then not":      {true, []*access{get(4, 5, "x"), get(6, 7, "")}, Linearizability},
		"is seen, and never applied": {false, []*access{get(4, 5, "x")}, Linearizability},
	} {
		t.Run("a write with no answer "+name, func(t *testing.T) {
			s := newStage(t, nil)
			unanswered := put(3, 0, "", "x")
			unanswered.command = s.write(s.Leader(), &store.Put{Key: registerKeys[0], Value: []byte("x"), PrevKV: true}, nil)
			if c.applied {
				s.Run(time.Second)
			}
			s.registers[0].history = append([]*access{unanswered}, c.reads...)
			s.checkRegisters()
			s.expect(c.want)
		})
	}
}

func TestRevisionsMayNotFall(t *testing.T) {
	s := newStage(t, nil)
	s.revision = s.put("a", 1) + 1
	s.readFresh(s.Leader(), &store.Range{Span: everything}, nil)
	s.Run(time.Second)
	s.expect(Linearizability)
}

// repeater is a store that carries out each command twice, on every member alike.
type repeater struct{ *server }

func (r repeater) Apply(cmd machine.Command) []byte {
	r.server.Apply(cmd)
	return r.server.Apply(cmd)
}

func TestModelCatchesAWrongWrite(t *testing.T) {
	s := newStage(t, func(s *server) machine.StateMachine { return repeater{s} })
	s.put("a", 1)
	s.checkWrites()
	s.expect(Results)
}

func TestModelCatchesAWrongRead(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*read)
		want  string
	}{
		"nothing":               {func(*read) {}, ""},
		"a wrong value":         {func(r *read) { r.answer.KVs[0].Value = nil }, Results},
		"a missing key":         {func(r *read) { r.answer.KVs = nil }, Results},
		"a wrong count":         {func(r *read) { r.answer.Count++ }, Results},
		"a wrong revision":      {func(r *read) { r.query.Revision++ }, Results},
		"a made-up compaction":  {func(r *read) { r.answer = answer{refusal: store.ErrCompacted} }, Results},
		"an ignored compaction": {func(r *read) { r.query.Revision-- }, Results},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, nil)
			s.put("a", 1)
			compacted := s.put("b", 1)
			s.do(&store.Compact{Revision: compacted})
			s.put("a", 1)
			s.readLocal(s.Leader(), &store.Range{Span: store.Span{Key: []byte("a")}, Revision: compacted})
			c.spoil(&s.reads[0])
			s.Finish()
			s.expect(c.want)
		})
	}
}

func TestWatchChecker(t *testing.T) {
	notice := func(revision int64) delivery { return delivery{WatchResponse: store.WatchResponse{Revision: revision}} }
	cancel := func(compacted int64) delivery {
		return delivery{WatchResponse: store.WatchResponse{Canceled: true, CompactRevision: compacted}}
	}
	split := func(w *watch, revision int64) {
		part := store.WatchResponse{Revision: revision, Events: w.log[3].Events[:1], Fragment: true}
		w.log[3].Events = w.log[3].Events[1:]
		w.log = slices.Insert(w.log, 3, delivery{WatchResponse: part})
	}
	withdraw := func(w *watch, revision int64) {
		w.log, w.withdrawn, w.drainedAt = w.log[:2], true, 0
		w.record(delivery{WatchResponse: store.WatchResponse{Revision: revision, Canceled: true}})
	}
	// The log has the creation, and then revisions 2, 3 and 4, the last with two
	// events. The store has been compacted to revision 3.
	for name, c := range map[string]struct {
		spoil func(*watch)
		want  string
	}{
		"nothing":               {func(*watch) {}, ""},
		"a true notice":         {func(w *watch) { w.log = slices.Insert(w.log, 3, notice(3)) }, ""},
		"a true cancellation":   {func(w *watch) { w.log, w.drainedAt = append(w.log[:1], cancel(3)), 0 }, ""},
		"a repeat":              {func(w *watch) { w.log = append(w.log, w.log[3]) }, WatchOrder},
		"disorder":              {func(w *watch) { w.log[1].Events = slices.Concat(w.log[2].Events, w.log[1].Events) }, WatchOrder},
		"an early event":        {func(w *watch) { w.Start = 3 }, WatchOrder},
		"a gap":                 {func(w *watch) { w.log = slices.Delete(w.log, 2, 3) }, WatchEvents},
		"half a revision":       {func(w *watch) { w.log[3].Events = w.log[3].Events[:1] }, WatchEvents},
		"a wrong value":         {func(w *watch) { w.log[1].Events[0].KV.Value = nil }, WatchEvents},
		"no previous value":     {func(w *watch) { w.log[2].Events[0].Prev = store.KeyValue{} }, WatchEvents},
		"a filtered event":      {func(w *watch) { w.NoDelete = true }, WatchEvents},
		"another key's event":   {func(w *watch) { w.Span = store.Span{Key: []byte("a")} }, WatchEvents},
		"an overtaking notice":  {func(w *watch) { w.log = slices.Insert(w.log, 2, notice(3)) }, WatchProgress},
		"an unwanted notice":    {func(w *watch) { w.log = append(w.log, notice(4)); w.log[4].ID = w.ID }, WatchProgress},
		"a falling notice":      {func(w *watch) { w.log = append(w.log, notice(3)) }, WatchProgress},
		"a notice of no change": {func(w *watch) { w.log = append(w.log, notice(5)) }, WatchProgress},
		"a header ahead":        {func(w *watch) { w.log[1].Revision = 3 }, WatchHeader},
		"a header behind":       {func(w *watch) { w.log[2].Revision = 2 }, WatchHeader},
		"a header of no change": {func(w *watch) { w.log[3].Revision = 5 }, WatchHeader},
		"a creation ahead":      {func(w *watch) { w.Start, w.log[0].Revision = 2, 2 }, WatchHeader},
		"a true fragment":       {func(w *watch) { split(w, 3) }, ""},
		"a fragment ahead":      {func(w *watch) { split(w, 4) }, WatchHeader},
		"a true withdrawal":     {func(w *watch) { withdraw(w, 2) }, ""},
		"a withdrawal ahead":    {func(w *watch) { withdraw(w, 3) }, WatchHeader},
		"a hasty withdrawal":    {func(w *watch) { withdraw(w, 2); w.log[2].asOf = 3 }, WatchFresh},
		"a stale creation":      {func(w *watch) { w.log[0].asOf = 2 }, WatchFresh},
		"a late event":          {func(w *watch) { w.log[3].late = true }, WatchComplete},
		"no notice":             {func(w *watch) { w.ProgressNotify, w.drainedAt = true, 5 }, WatchComplete},
		"a made-up compaction":  {func(w *watch) { w.log = append(w.log[:1], cancel(5)) }, WatchCancel},
		"a harmless compaction": {func(w *watch) { w.log = append(w.log[:2], cancel(3)) }, WatchCancel},
		"a missing end":         {func(w *watch) { w.log = w.log[:3] }, WatchComplete},
		"silence":               {func(w *watch) { w.log = nil }, WatchComplete},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, nil)
			client := s.newSession(s.Leader())
			client.budget = 1
			w := client.watch(store.Watch{Span: everything, PrevKV: true})
			s.put("a", 2)
			s.do(&store.Txn{Then: []store.Op{&store.Delete{Span: store.Span{Key: []byte("a")}}, &store.Put{Key: []byte("b")}}})
			s.do(&store.Compact{Revision: 3})
			s.settle()
			c.spoil(w)
			s.check()
			s.expect(c.want)
		})
	}
}

// misclocked is a store that is told the wrong time.
type misclocked struct {
	*server
	percent int64
}

func (m misclocked) skew(t time.Duration) time.Duration {
	return time.Duration(int64(t) * m.percent / 100)
}

func (m misclocked) Advance(now time.Duration) { m.server.Advance(m.skew(now)) }

func (m misclocked) Apply(cmd machine.Command) []byte {
	cmd.Time = m.skew(cmd.Time)
	return m.server.Apply(cmd)
}

func TestLeaseCheckersCatchAWrongClock(t *testing.T) {
	for percent, want := range map[int64]string{100: "", 105: LeaseKept, 80: LeaseEnds} {
		s := newStage(t, func(s *server) machine.StateMachine { return misclocked{s, percent} })
		s.lease()
		for range 40 {
			s.write(s.Leader(), &store.Put{Key: []byte("c")}, nil)
			s.Run(70 * time.Millisecond)
		}
		s.expect(want)
	}
}

// sleeper is a store that never asks to be woken.
type sleeper struct{ *server }

func (sleeper) NextWake() (time.Duration, bool) { return 0, false }

func TestLeaseMustEndInAnIdleCluster(t *testing.T) {
	s := newStage(t, func(s *server) machine.StateMachine { return sleeper{s} })
	s.lease()
	s.Finish()
	s.expect(LeaseEnds)
}

func TestKeysMustGoWithTheirLease(t *testing.T) {
	for _, deleted := range [][][]byte{nil, plainKeys[:1], plainKeys[:2]} {
		s := newStage(t, nil)
		h, before := s.lease(), s.revision
		for _, key := range deleted { // one revision each
			s.do(&store.Delete{Span: store.Span{Key: key}})
		}
		s.leaseEnded(h.id, serverOf(s.Leader()).Peek(), before)
		s.expect(LeaseKeys)
	}
}
