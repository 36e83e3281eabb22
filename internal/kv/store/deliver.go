package store

import (
	"cmp"
	"iter"
	"slices"

	"github.com/synod/synod/internal/kv/auth"
)

const (
	// A watcher with more than longBacklog changes to look through tries the
	// trees first, where it need not see other keys' changes.
	longBacklog = 256
	// maxGather bounds the versions that such a try may visit.
	maxGather = 4096
)

// Next returns the stream's next responses, or none if it has caught up with the
// last Sync. The view must have been taken after that Sync. Next stops once it
// has about budget bytes, but never inside a revision. So if it uses up its budget, it
// calls admit before it goes on. If that fails, the stream can only be closed.
func (s *WatchStream) Next(v *View, budget int, admit Admit) ([]WatchResponse, error) {
	if v.Revision() < s.rev {
		panic("store: a watch stream was given a view older than its marks")
	}
	s.expel(v.auth)
	out := s.notices
	s.notices = nil
	for d := (delivery{view: v, budget: budget, admit: admit}); len(s.ready) > 0 && d.budget > 0; {
		w := s.ready[0]
		s.ready[0], s.ready = nil, s.ready[1:]
		if w.ended {
			continue
		}
		if w.unread.from < v.history.floor {
			out, s.lost = append(out, w.overtaken(v.history.compacted)), append(s.lost, w)
			continue
		}
		events, err := w.read(&d)
		if err != nil {
			return nil, err
		}
		through := s.rev
		if w.queued = w.unread.from <= w.unread.to; w.queued {
			s.ready, through = append(s.ready, w), w.unread.from-1
		}
		if len(events) > 0 {
			out, w.spoke = w.respond(out, events, through), true
		}
	}
	if len(s.ready) == 0 && s.asked > 0 {
		out = s.answerProgress(out)
	}
	return out, nil
}

// A delivery is what one call of Next has read.
type delivery struct {
	view   *View
	budget int // what is left
	weight Weight
	admit  Admit
}

// expel ends the watchers that have lost their right. They are not shown the events that they
// had yet to be sent, even of before the loss.
func (s *WatchStream) expel(state *auth.State) {
	if state.Epoch() == s.epoch && !s.unconfirmed {
		return
	}
	s.epoch = state.Epoch()
	for _, w := range s.watchers.Values() {
		denial, through := w.permit(state), s.rev
		if denial == nil || w.ended {
			continue
		}
		if w.queued {
			through = before(w.unread.from, s.rev)
		}
		s.notify(WatchResponse{ID: w.ID, Revision: through, Canceled: true, Refusal: denial})
		s.forget(w)
		w.ended, s.lost = true, append(s.lost, w)
	}
}

// Behind reports whether the stream needs another Sync and Next even if nothing
// new happens.
func (s *WatchStream) Behind() bool { return len(s.ready) > 0 || len(s.lost) > 0 || s.asked > 0 }

// answerProgress answers one request. As in etcd, it gets no answer if there is
// no watcher, or if one starts in the future: a client would resume that one
// from the revision in the answer.
func (s *WatchStream) answerProgress(out []WatchResponse) []WatchResponse {
	open, early := false, false
	for _, w := range s.watchers.Scan {
		open = open || !w.ended
		early = early || w.Start > s.rev
	}
	if !open || early {
		s.asked = 0
		return out
	}
	s.asked--
	return append(out, WatchResponse{ID: NoWatcher, Revision: s.rev})
}

// read moves the cursor over whole revisions until the budget is spent, and
// returns their events. Only events are charged, so it ends either with some or
// with nothing left unread.
func (w *watcher) read(d *delivery) (events []Event, _ error) {
	v, dense := d.view, w.dense
	w.dense = false
	for change := range v.changesIn(w.Span, w.unread, dense) {
		if d.budget <= 0 && change.revision() > events[len(events)-1].KV.ModRevision {
			w.dense = change.serial()-v.history.changes.endOf(w.unread.from-1) < maxGather
			w.unread.from = change.revision()
			return events, nil
		}
		e, wanted := w.event(v, change)
		if !wanted {
			continue
		}
		if events = append(events, e); d.budget <= 0 {
			continue
		}
		d.weight.addEvent(&e)
		if d.budget -= e.size(); d.budget <= 0 {
			rest := w.weighRest(d, change)
			if err := d.admit.Wait(d.weight); err != nil {
				return nil, err
			}
			events = slices.Grow(events, rest)
		}
	}
	w.unread.from = w.unread.to + 1
	return events, nil
}

// event returns what a change in w's span is to w.
func (w *watcher) event(v *View, change version) (e Event, wanted bool) {
	if deleted := change.tombstone(); deleted && w.NoDelete || !deleted && w.NoPut {
		return e, false
	}
	e.KV = change.keyValue()
	if w.PrevKV && e.KV.CreateRevision != e.KV.ModRevision && e.KV.ModRevision > w.compacted {
		if prev := v.history.changes.valueAt(change, e.KV.ModRevision-1); prev != nil {
			e.Prev = prev.keyValue()
		}
	}
	return e, true
}

// weighRest adds to a delivery's weight the events that follow a change in its revision, and returns their number.
func (w *watcher) weighRest(d *delivery, last version) (count int) {
	changes := &d.view.history.changes
	for serial := last.serial() + 1; d.view.history.precedes(serial, last.revision()+1); serial++ {
		if change := changes.at(serial); w.contains(change.key()) {
			if e, wanted := w.event(d.view, change); wanted {
				d.weight.addEvent(&e)
				count++
			}
		}
	}
	return count
}

// respond appends the response that brings w through a revision, in fragments if need be.
func (w *watcher) respond(out []WatchResponse, events []Event, through int64) []WatchResponse {
	for n := w.fitting(events); n < len(events); n = w.fitting(events) {
		part := WatchResponse{ID: w.ID, Revision: events[n].KV.ModRevision - 1, Events: events[:n], Fragment: true}
		if w.JoinsFragments {
			part.Revision = through
		}
		out, events = append(out, part), events[n:]
	}
	return append(out, WatchResponse{ID: w.ID, Revision: through, Events: events})
}

// fitting returns how many of the events go in w's next response.
func (w *watcher) fitting(events []Event) int {
	for i, size := 0, 0; w.FragmentBytes > 0 && i < len(events); i++ {
		if size += events[i].size(); size > w.FragmentBytes && i > 0 {
			return i
		}
	}
	return len(events)
}

// size is no less than the bytes that e takes in a response.
func (e *Event) size() int { return e.KV.size() + e.Prev.size() }

// changesIn yields, oldest first, the changes to span in revisions that are not
// below the floor. If they are likely to be dense, it does not try the trees.
func (v *View) changesIn(span Span, revs interval, dense bool) iter.Seq[version] {
	changes := &v.history.changes
	first, end := changes.endOf(revs.from-1), changes.endOf(revs.to)
	if !dense && end > first+v.limits.LongBacklog {
		if found, ok := v.gather(span, revs, min(int(end-first)/4, maxGather)); ok {
			return slices.Values(found)
		}
	}
	return func(yield func(version) bool) {
		for serial := first; serial < end; serial++ {
			if change := changes.at(serial); span.contains(change.key()) && !yield(change) {
				return
			}
		}
	}
}

// gather is changesIn by way of the trees. It gives up if that takes it past more
// than limit keys and changes.
func (v *View) gather(span Span, revs interval, limit int) (found []version, ok bool) {
	changes := &v.history.changes
	for _, keys := range []iter.Seq[version]{within(v.live, span), within(v.dead, span)} {
		for newest := range keys {
			limit--
			for c := changes.rewind(newest, revs.to); c != nil && c.revision() >= revs.from && len(found) <= limit; c = changes.previous(c) {
				found = append(found, c)
			}
			if len(found) > limit {
				return nil, false
			}
		}
	}
	slices.SortFunc(found, func(a, b version) int { return cmp.Compare(a.serial(), b.serial()) })
	return found, true
}
