package storesim

import (
	"fmt"

	"github.com/synod/synod/internal/kv/store"
)

// A watch is one request, and all that came of it on every connection.
type watch struct {
	store.Watch
	log       []delivery
	withdrawn bool  // the client has canceled it
	drainedAt int64 // the last revision of the run, if it was still open then
	// proxied says that it is a proxy's client. It may be moved to a watch that is further
	// behind, and then shares that one's progress notices and its fate in a compaction.
	proxied bool

	// These are the client's, and the checker does not trust them.
	byHeader   bool // it resumes after the last header, and not after the last event
	resumeAt   int64
	fragments  []store.WatchResponse // of a response that is not yet whole
	askedFrom  int64                 // the start on the present connection
	created    bool                  // on the present connection
	onResponse func(delivery)        // if set, is given each whole response
	served     bool                  // it has had events or progress on the present connection
}

type delivery struct {
	store.WatchResponse
	member string
	// asOf, unless zero, is a revision that the member had when the request that this answers was sent.
	// A cancellation has one only if no budget kept its watch behind.
	asOf      int64
	askedFrom int64
	late      bool // it came after the streams had come to rest
}

func (w *watch) record(d delivery) {
	d.askedFrom, d.late = w.askedFrom, w.drainedAt != 0
	w.log = append(w.log, d)
}

func (w *watch) String() string {
	what := fmt.Sprintf("the watch of %s from revision %d", describeSpan(w.Span), w.Start)
	if w.proxied {
		what += ", behind a proxy,"
	}
	return what
}

// A watchChecker follows a watch's log through the true history.
type watchChecker struct {
	*watch
	truth *model
	// next is the first revision that the client has not been told about, or zero
	// until a watch of "now" has been created.
	next int64
	// partial has the events of the fragments of a response that is not yet whole.
	partial   []store.Event
	told      int64 // the highest revision of any header
	overtaken bool  // by a compaction
}

// check returns the first property that the watch violates, if any.
func (w *watch) check(truth *model) (property, detail string) {
	a := watchChecker{watch: w, truth: truth, next: w.Start}
	for _, d := range w.log {
		if property, detail = a.take(d); property == "" {
			property, detail = a.header(d)
		}
		if property == "" {
			property, detail = a.timely(d)
		}
		if a.told = max(a.told, d.Revision); property != "" {
			return property, fmt.Sprintf("on %s %s", d.member, detail)
		}
	}
	if w.drainedAt == 0 {
		return "", ""
	}
	if len(w.log) == 0 {
		return WatchComplete, "was never created"
	}
	if missed := a.due(w.drainedAt); missed != nil {
		return WatchComplete, "never got " + describeKV(missed[0].KV)
	}
	if w.ProgressNotify && !w.proxied && max(a.told, w.Start-1) < w.drainedAt {
		return WatchComplete, fmt.Sprintf("was never told of progress beyond revision %d, and the last is %d", a.told, w.drainedAt)
	}
	return "", ""
}

func (a *watchChecker) take(d delivery) (property, detail string) {
	switch {
	case d.Canceled && d.CompactRevision == 0 && a.withdrawn:
	case d.Canceled:
		return a.canceled(d)
	case d.Created:
		if a.partial = nil; a.next == 0 {
			a.next = d.Revision + 1
		}
	case d.Fragment:
		a.partial = append(a.partial, d.Events...)
	case len(d.Events) > 0:
		d.Events, a.partial = append(a.partial, d.Events...), nil
		return a.events(d)
	default:
		return a.progress(d)
	}
	return "", ""
}

// header judges a response that has been taken as a client does that resumes after
// its revision. That must neither skip an event nor, once it is whole, repeat one.
func (a *watchChecker) header(d delivery) (property, detail string) {
	switch due := a.due(d.Revision); {
	case d.Revision > a.truth.revision():
		return WatchHeader, fmt.Sprintf("got a header of revision %d, which never came", d.Revision)
	case len(due) > len(a.partial):
		return WatchHeader, fmt.Sprintf("got a header of revision %d before it got %s", d.Revision, describeKV(due[len(a.partial)].KV))
	case len(d.Events) > 0 && !d.Fragment && d.Revision < a.next-1:
		return WatchHeader, fmt.Sprintf("got an event of revision %d under a header of revision %d", a.next-1, d.Revision)
	}
	return "", ""
}

// timely judges a response that has been taken by when it came.
func (a *watchChecker) timely(d delivery) (property, detail string) {
	switch {
	case d.late && len(d.Events) > 0 && d.Events[0].KV.ModRevision <= a.drainedAt:
		return WatchComplete, fmt.Sprintf("did not get %s until a tick woke its stream", describeKV(d.Events[0].KV))
	case d.Created && d.askedFrom != 0, a.overtaken:
	case d.Revision < d.asOf && (!d.Canceled || a.due(d.asOf) != nil):
		return WatchFresh, fmt.Sprintf("was answered as of revision %d, though the member had revision %d when it was asked", d.Revision, d.asOf)
	}
	return "", ""
}

// due returns the events that the watch is owed, from next through a revision.
func (a *watchChecker) due(through int64) (events []store.Event) {
	for revision := a.next; revision <= min(through, a.truth.revision()); revision++ {
		for _, e := range a.truth.changes[revision] {
			if deleted := e.KV.Version == 0; !covers(a.Span, e.KV.Key) || deleted && a.NoDelete || !deleted && a.NoPut {
				continue
			}
			if !a.PrevKV {
				e.Prev = store.KeyValue{}
			}
			events = append(events, e)
		}
	}
	return events
}

func (a *watchChecker) events(d delivery) (property, detail string) {
	last := a.next
	for _, e := range d.Events {
		if e.KV.ModRevision < last {
			return WatchOrder, fmt.Sprintf("got %s, when it had come to revision %d", describeKV(e.KV), last)
		}
		last = e.KV.ModRevision
	}
	due := a.due(last)
	for i, got := range d.Events {
		switch {
		case i == len(due):
			return WatchEvents, fmt.Sprintf("got %s, which it was not owed", describeKV(got.KV))
		case !sameKV(got.KV, due[i].KV):
			return WatchEvents, fmt.Sprintf("got %s in place of %s", describeKV(got.KV), describeKV(due[i].KV))
		case !sameKV(got.Prev, due[i].Prev) && !a.mayLackPrev(d, got):
			return WatchEvents, fmt.Sprintf("was told that %s replaced %s, and not %s", describeKV(got.KV), describeKV(got.Prev), describeKV(due[i].Prev))
		}
	}
	if len(due) > len(d.Events) {
		return WatchEvents, "got part of a revision, without " + describeKV(due[len(d.Events)].KV)
	}
	a.next = last + 1
	return "", ""
}

// mayLackPrev is etcd's exception: a watch that starts at the compacted revision
// is not shown the one before.
func (a *watchChecker) mayLackPrev(d delivery, e store.Event) bool {
	return e.Prev.Key == nil && e.KV.ModRevision == d.askedFrom && a.truth.wasCompactedTo(d.askedFrom)
}

func (a *watchChecker) progress(d delivery) (property, detail string) {
	switch missed := a.due(d.Revision); {
	case d.ID == a.ID && !a.ProgressNotify: // the answer to a progress request names no watch
		return WatchProgress, fmt.Sprintf("was told of revision %d, though it had not asked for progress notices", d.Revision)
	case d.Revision < a.next-1 && !a.proxied:
		return WatchProgress, fmt.Sprintf("was set back to revision %d, when it had come to revision %d", d.Revision, a.next)
	case d.Revision > a.truth.revision():
		return WatchProgress, fmt.Sprintf("was told of revision %d, which never came", d.Revision)
	case missed != nil:
		return WatchProgress, fmt.Sprintf("was told of revision %d before it got %s", d.Revision, describeKV(missed[0].KV))
	}
	a.next = max(a.next, d.Revision+1)
	return "", ""
}

func (a *watchChecker) canceled(d delivery) (property, detail string) {
	a.overtaken = true
	switch to := d.CompactRevision; {
	case !a.truth.wasCompactedTo(to) || to == 0:
		return WatchCancel, fmt.Sprintf("was canceled with compact revision %d, and there was no such compaction", to)
	case to <= a.next && !a.proxied:
		return WatchCancel, fmt.Sprintf("was canceled by the compaction to revision %d, though it had come to revision %d", to, a.next)
	}
	return "", ""
}
