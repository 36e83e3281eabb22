package store

import (
	"fmt"
	"testing"
	"time"
)

// A rig is a store with one watch stream.
type rig struct {
	*Store
	router *Router
	stream *WatchStream
}

func newRig() rig {
	r := rig{Store: New(), router: NewRouter()}
	r.stream = r.router.NewStream(func() {})
	r.route()
	return r
}

func (r rig) route() { r.router.Advance(r.Peek().History()) }

// drain returns a line for each response that the stream has.
func (r rig) drain(budget int) (lines []string) {
	r.route()
	for more := true; more; more = r.stream.Behind() {
		r.stream.Sync()
		for _, resp := range next(r.stream, r.View(), budget) {
			lines = append(lines, describe(resp))
		}
	}
	return lines
}

func describe(resp WatchResponse) string {
	line := fmt.Sprintf("%d:", resp.ID)
	switch {
	case resp.Refusal != nil:
		return line + resp.Refusal.Error()
	case resp.Created:
		return line + "created"
	case resp.Canceled:
		return line + fmt.Sprintf("canceled(%d)", resp.CompactRevision)
	case len(resp.Events) == 0:
		return line + fmt.Sprintf("progress(%d)", resp.Revision)
	}
	for _, e := range resp.Events {
		line += fmt.Sprintf("(%s@%d %s>%s)", e.KV.Key, e.KV.ModRevision, e.Prev.Value, e.KV.Value)
	}
	return line
}

func TestCompactionRightBehindAWriteCancelsNoOpenWatcher(t *testing.T) {
	r := newRig()
	r.stream.Create(Watch{Span: key("k"), PrevKV: true})
	for _, req := range []Request{put("k", "a"), put("k", "b"), &Delete{Span: key("k")}, &Compact{4}} {
		must(t, r.Store, req)
	}
	r.Advance(sweepGrace - 1)
	same(t, "the open watcher", r.drain(1000), "[0:created 0:(k@2 >a)(k@3 a>b)(k@4 b>)]")

	r.stream.Create(Watch{Span: key("k"), Start: 3})
	same(t, "a new one", r.drain(1000), "[1:created 1:canceled(4)]")
	settle(r.Store, time.Hour)
	r.stream.Create(Watch{Span: key("k"), Start: 4, PrevKV: true})
	same(t, "one at the boundary", r.drain(1000), "[2:created 2:(k@4 >)]")
}

func TestCompactionCancelsOnlyTheWatcherThatIsBehind(t *testing.T) {
	r := newRig()
	r.stream.Create(Watch{Span: key("busy")})
	r.stream.Create(Watch{Span: key("idle")})
	r.drain(1)
	for _, req := range []Request{put("busy", ""), put("busy", ""), &Compact{3}} {
		must(t, r.Store, req)
	}
	r.route()
	settle(r.Store, time.Hour)
	must(t, r.Store, put("idle", "x"))
	same(t, "responses", r.drain(1000), "[0:canceled(3) 1:(idle@4 >x)]")
	same(t, "watchers", r.router.Watchers(), 1)
}

func TestRestoreNeitherRepeatsNorSkips(t *testing.T) {
	r, leader := newRig(), New()
	r.stream.Create(Watch{Span: key("k")})
	r.stream.Create(Watch{Span: key("k"), Start: 6})
	must(t, r.Store, put("k", "a"))
	must(t, leader, put("k", "a"))
	must(t, leader, put("k", "b"))
	r.drain(1000)
	restore(t, r.Store, snapshotOf(t, leader.Peek()))
	same(t, "after a whole history", r.drain(1000), "[0:(k@3 >b)]")

	for _, req := range []Request{put("k", "c"), put("k", "d"), put("k", "e"), &Compact{5}} {
		must(t, leader, req)
	}
	settle(leader, time.Hour)
	restore(t, r.Store, snapshotOf(t, leader.Peek()))
	same(t, "after a compacted one", r.drain(1000), "[0:canceled(5) 1:(k@6 >e)]")
}

func TestProgressFollowsEventsAndBudgetKeepsRevisionsWhole(t *testing.T) {
	r := newRig()
	must(t, r.Store, &Txn{Then: []Op{put("b", ""), put("a", "")}})
	must(t, r.Store, put("c", ""))
	r.route()
	r.stream.Create(Watch{Span: everything, Start: 1, ProgressNotify: true})
	r.stream.RequestProgress()
	same(t, "responses", r.drain(1), "[0:created 0:(b@2 >)(a@2 >) 0:(c@3 >) -1:progress(3)]")
	r.stream.Tick()
	same(t, "a tick after events", r.drain(1), "[]")
	r.stream.Tick()
	same(t, "a tick after none", r.drain(1), "[0:progress(3)]")

	r.stream.Create(Watch{Span: key("a"), Start: 9, ProgressNotify: true})
	r.stream.Cancel(0)
	r.stream.RequestProgress()
	r.stream.Tick()
	same(t, "with a future start", r.drain(1), "[1:created 0:canceled(0)]")
}

// A client would take a response without events for progress that it had not asked for.
func TestAChangeThatIsFilteredOutGetsNoResponse(t *testing.T) {
	r := newRig()
	r.stream.Create(Watch{Span: key("k"), NoPut: true, ProgressNotify: true})
	must(t, r.Store, put("k", "a"))
	same(t, "responses", r.drain(1000), "[0:created]")
	r.stream.Tick()
	same(t, "at the end of the quiet spell", r.drain(1000), "[0:progress(2)]")
}

func TestWatcherIDsAndLimits(t *testing.T) {
	r := newRig()
	for _, w := range []Watch{
		{Span: key("a"), ID: 1}, {Span: key("a")}, {Span: key("a")}, {Span: key("a"), ID: 2},
		{Span: span("b", "a")}, {Span: key("a"), Start: -1}, {Span: Span{Key: make([]byte, MaxWatchKeyBytes)}},
	} {
		r.stream.Create(w)
	}
	same(t, "responses", r.drain(1), fmt.Sprintf("[1:created 0:created 2:created -1:%v -1:%v -1:%v -1:%v]",
		ErrWatcherExists, ErrEmptySpan, ErrCompacted, ErrTooManyWatchers))
	r.stream.most = 10
	for range 10 {
		r.stream.Create(Watch{Span: key("a")})
	}
	same(t, "watchers", r.router.Watchers(), 10)
}

func TestAChangeWakesOnlyTheStreamsItConcerns(t *testing.T) {
	r := newRig()
	var woken []int
	for i := range 1000 {
		stream := r.router.NewStream(func() { woken = append(woken, i) })
		stream.Create(Watch{Span: key(fmt.Sprint("key/", i))})
		stream.Create(Watch{Span: span(fmt.Sprint("dir/", i, "/"), fmt.Sprint("dir/", i, "0"))})
	}
	for _, name := range []string{"key/7", "dir/12/x", "dir/12", "key/7", "other"} {
		must(t, r.Store, put(name, ""))
	}
	r.route()
	same(t, "woken", woken, []int{7, 12})
}

// headers is drain for the revisions of the responses. A fragment's has a plus.
func (r rig) headers(budget int) (revisions []string) {
	r.route()
	for more := true; more; more = r.stream.Behind() {
		r.stream.Sync()
		for _, resp := range next(r.stream, r.View(), budget) {
			revisions = append(revisions, fmt.Sprint(resp.Revision, map[bool]string{true: "+"}[resp.Fragment]))
		}
	}
	return revisions
}

func TestNoHeaderIsAheadOfItsWatcher(t *testing.T) {
	watched := span("a", "c")
	for name, c := range map[string]struct {
		watch  Watch
		budget int
		want   string
	}{
		"from now":         {Watch{Span: watched}, 1, "[6]"},
		"from the future":  {Watch{Span: watched, Start: 9}, 1, "[6]"},
		"a backlog":        {Watch{Span: watched, Start: 1}, 1, "[1 3 4 6]"},
		"all at once":      {Watch{Span: watched, Start: 3}, 1000, "[2 6]"},
		"fragments":        {Watch{Span: watched, Start: 2, FragmentBytes: 1}, 1000, "[1 3+ 3+ 4+ 6]"},
		"joined fragments": {Watch{Span: watched, Start: 4, FragmentBytes: 1, JoinsFragments: true}, 1, "[3 4+ 4 6]"},
		"refused":          {Watch{Span: span("c", "a"), Start: 4}, 1, "[3]"},
	} {
		r := newRig()
		for _, req := range []Request{put("a", ""), put("z", ""), &Txn{Then: []Op{put("a", ""), put("b", "")}}, put("b", ""), put("z", "")} {
			must(t, r.Store, req)
		}
		r.route()
		r.stream.Create(c.watch)
		same(t, name, r.headers(c.budget), c.want)
	}
}

func TestACancellationSaysHowFarItsWatcherCame(t *testing.T) {
	r := newRig()
	for _, name := range []string{"idle", "marked", "queued"} {
		r.stream.Create(Watch{Span: key(name)})
	}
	r.drain(1)
	must(t, r.Store, put("other", ""))
	must(t, r.Store, put("queued", ""))
	r.route()
	r.stream.Sync()
	must(t, r.Store, put("marked", ""))
	must(t, r.Store, &Compact{4})
	r.route()
	r.stream.Create(Watch{Span: key("compacted"), Start: 2})
	for id := range int64(4) {
		r.stream.Cancel(id)
	}
	same(t, "the last created and compacted, and then each canceled", r.headers(1), "[1 0 4 3 2 1]")
}

// next requires what it returns to weigh no more than was admitted, if anything was.
func next(s *WatchStream, v *View, budget int) []WatchResponse {
	var admitted, built Weight
	responses, _ := s.Next(v, budget, func(w Weight) error { admitted = w; return nil })
	for _, r := range responses {
		for i := range r.Events {
			built.addEvent(&r.Events[i])
		}
	}
	if admitted != built && (admitted != Weight{} || built.Total() > 3*int64(budget)) {
		panic(fmt.Sprintf("events of the weight %+v were admitted as %+v", built, admitted))
	}
	return responses
}
