package store

import (
	"bytes"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A trio is two stores and the model, fed the same commands. One store is now and
// then replaced by its own snapshot.
type trio struct {
	plain, restored *Store
	model           *model
}

func newTrio() *trio { return &trio{New(), New(), newModel()} }

func (x *trio) apply(t *rapid.T, req Request) {
	want, wantErr := x.model.apply(req)
	for _, s := range []*Store{x.plain, x.restored} {
		got, err := apply(s, req)
		same(t, "error", err, wantErr)
		same(t, "result", got, want)
	}
}

func (x *trio) actions() map[string]func(*rapid.T) {
	command := func(t *rapid.T) { x.apply(t, drawer{t, x.model.rev()}.request()) }
	return map[string]func(*rapid.T){
		"command": command, "another command": command, "a third command": command,
		"advance": func(t *rapid.T) {
			now := x.model.now + time.Duration(drawer{T: t}.upTo(4))*400*time.Millisecond
			x.model.advance(now)
			x.plain.Advance(now)
			x.restored.Advance(now)
		},
		"restore": func(t *rapid.T) { restore(t, x.restored, snapshotOf(t, x.restored.View())) },
	}
}

// burst writes one key many times, which takes readers off their short paths.
func (x *trio) burst(t *rapid.T, n int) {
	p := &Put{Key: drawer{T: t}.key()}
	for range n {
		if _, err := x.model.apply(p); err != nil {
			t.Fatal(err)
		}
		must(t, x.plain, p)
		must(t, x.restored, p)
	}
}

func TestStoreAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := newTrio()
		frozen, frozenBytes := x.plain.View(), snapshotOf(t, x.plain.View())
		actions := x.actions()
		actions["burst"] = func(t *rapid.T) { x.burst(t, 18) }
		actions["freeze"] = func(t *rapid.T) {
			if !bytes.Equal(snapshotOf(t, frozen), frozenBytes) {
				t.Fatal("a frozen view has changed")
			}
			frozen, frozenBytes = x.plain.View(), snapshotOf(t, x.plain.View())
		}
		actions[""] = func(t *rapid.T) {
			if !bytes.Equal(snapshotOf(t, x.plain.Peek()), snapshotOf(t, x.restored.Peek())) {
				t.Fatal("a restored store has parted from plain replay")
			}
			same(t, "bytes", x.restored.Peek().Bytes(), x.plain.Peek().Bytes())
			for _, v := range []*View{x.plain.Peek(), x.restored.Peek()} {
				checkSnapshotBytes(t, v)
			}
			checkReads(t, x.restored.Peek(), x.model)
		}
		t.Repeat(actions)
		checkSweep(t, x)
	})
}

func checkReads(t *rapid.T, v *View, m *model) {
	q := drawer{t, m.rev()}.read()
	got, err := v.Range(q)
	if same(t, "error", err, m.checkRevision(q.Revision)); err == nil {
		same(t, "range", got, m.read(q))
	}
	ids := []int64{}
	for _, l := range m.leasesByDeadline() {
		granted, left, _ := v.TimeToLive(l.id)
		same(t, "lease", []any{granted, left, v.LeaseKeys(l.id)}, []any{l.ttl, l.deadline - m.now, m.leaseKeys(l.id)})
		ids = append(ids, l.id)
	}
	same(t, "leases", v.Leases(), ids)
}

// checkSweep checks that compaction, given time, frees all that it may.
func checkSweep(t *rapid.T, x *trio) {
	s := x.restored
	settle(s, time.Hour)
	last := must(t, s, put("last", "")).Revision
	must(t, s, &Compact{Revision: last})
	settle(s, 2*time.Hour)
	var live int64
	for v := range s.state.live.All {
		live += int64(len(v))
	}
	changes := s.state.history.changes
	same(t, "dead, history and bytes", []any{s.state.dead.Len(), changes.next - changes.first, s.state.Bytes()}, []any{0, 1, live})
}

// A watchClient checks each response of one stream against the model.
type watchClient struct {
	stream  *WatchStream
	model   *model
	woken   bool
	pending []*expectation // creations not yet answered
	open    map[int64]*expectation
}

type expectation struct {
	Watch
	compacted int64 // at its creation
	next      int64 // the first revision not accounted for
}

func (c *watchClient) create(w Watch) {
	e := &expectation{Watch: w, next: w.Start, compacted: c.model.compacted}
	if w.Start == 0 {
		e.next = c.model.rev() + 1
	}
	c.pending = append(c.pending, e)
	c.stream.Create(w)
}

// step delivers once, if the stream was woken or says that it is behind.
func (c *watchClient) step(t *rapid.T, s *Store, budget int) bool {
	if !c.woken && !c.stream.Behind() {
		return false
	}
	c.woken = false
	c.stream.Sync()
	for _, resp := range next(c.stream, s.View(), budget) {
		c.check(t, resp, s.state.history.floor)
	}
	return true
}

func (c *watchClient) check(t *rapid.T, resp WatchResponse, floor int64) {
	e := c.open[resp.ID]
	switch {
	case resp.Created:
		if e, c.pending = c.pending[0], c.pending[1:]; !resp.Canceled {
			c.open[resp.ID] = e
		}
		empty := len(e.End) > 0 && e.End[0] != 0 && bytes.Compare(e.Key, e.End) >= 0
		same(t, "refused", resp.Canceled, empty)
	case resp.Canceled:
		if resp.CompactRevision != 0 && e.next >= floor && (e.Start == 0 || e.Start >= resp.CompactRevision) {
			t.Fatalf("%+v was canceled although revisions from %d are whole", e, floor)
		}
		delete(c.open, resp.ID)
	case resp.ID == NoWatcher:
		for _, e := range c.open {
			c.account(t, e, resp.Revision, nil)
		}
	case len(resp.Events) == 0:
		c.account(t, e, resp.Revision, nil)
	default:
		c.account(t, e, resp.Revision, resp.Events)
	}
}

// account checks that events are exactly what e had still to hear up to rev.
func (c *watchClient) account(t *rapid.T, e *expectation, rev int64, events []Event) {
	if rev < e.Start || rev < e.next-1 {
		t.Fatalf("%+v was taken back to revision %d", e, rev)
	}
	want := c.model.watched(e.Watch, e.next, rev)
	for i := range want {
		if want[i].KV.ModRevision == e.compacted {
			want[i].Prev = KeyValue{}
		}
	}
	same(t, "events", events, want)
	e.next = rev + 1
}

func TestWatchersAgreeWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, router := newTrio(), NewRouter()
		s := x.restored
		var clients []*watchClient
		for range 2 {
			c := &watchClient{model: x.model, open: map[int64]*expectation{}}
			c.stream = router.NewStream(func() { c.woken = true })
			clients = append(clients, c)
		}
		request := func(do func(drawer, *watchClient)) func(*rapid.T) {
			return func(t *rapid.T) {
				d := drawer{t, x.model.rev()}
				c := clients[d.upTo(1)]
				router.Advance(s.Peek().History())
				do(d, c)
				c.woken = true
			}
		}
		actions, bursts := x.actions(), 0
		actions["burst"] = func(t *rapid.T) {
			if bursts++; bursts < 3 {
				x.burst(t, longBacklog+1)
			}
		}
		actions["route"] = func(*rapid.T) { router.Advance(s.Peek().History()) }
		actions["deliver"] = func(t *rapid.T) { d := drawer{T: t}; clients[d.upTo(1)].step(t, s, 1+int(d.upTo(400))) }
		actions["cancel"] = request(func(d drawer, c *watchClient) { c.stream.Cancel(d.upTo(20)) })
		actions["progress"] = request(func(_ drawer, c *watchClient) { c.stream.RequestProgress() })
		actions["tick"] = request(func(_ drawer, c *watchClient) { c.stream.Sync(); c.stream.Tick() })
		actions["create"] = request(func(d drawer, c *watchClient) {
			w := Watch{Span: d.span(), NoPut: d.rarely(), NoDelete: d.rarely(), PrevKV: d.flip(), ProgressNotify: d.flip()}
			if d.flip() {
				w.Start = d.revision() + d.upTo(2)
			}
			c.create(w)
		})
		t.Repeat(actions)

		router.Advance(s.Peek().History())
		for _, c := range clients {
			for more := true; more; {
				more = c.step(t, s, 4000)
			}
			for _, e := range c.open {
				same(t, "events never sent", x.model.watched(e.Watch, e.next, x.model.rev()), []Event{})
			}
			c.stream.Close()
		}
		same(t, "left in the router", []int{router.Watchers(), len(router.keys), len(router.prefixes), len(router.lengths)}, []int{0, 0, 0, 0})
	})
}

func checkSnapshotBytes(t *rapid.T, v *View) {
	const framing = 8
	off, changes := v.SnapshotBytes()-int64(len(snapshotOf(t, v))), &v.history.changes
	for serial := changes.first; serial < changes.next; serial++ {
		if old := changes.cell(serial).replaced; old != nil && old.tombstone() && old.serial() < changes.first {
			off += int64(len(old))
		}
	}
	if off < -framing || off > leaseBytes*int64(v.LeaseCount()) {
		t.Fatalf("the size of a snapshot is foretold wrongly by %d bytes", off)
	}
}
