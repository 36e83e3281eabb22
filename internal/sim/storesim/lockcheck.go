package storesim

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"sort"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// A queueHistory is what the naive store says of the queue.
type queueHistory struct {
	changes []store.Event
	// heads has the oldest key whenever that or its value changed, and no key while the queue was empty.
	heads []calls.Leader
}

func queueHistoryOf(truth *model) *queueHistory {
	h := &queueHistory{heads: make([]calls.Leader, 1)}
	for revision, events := range truth.changes {
		before := len(h.changes)
		for _, e := range events {
			if covers(queueKeys, e.KV.Key) {
				h.changes = append(h.changes, e)
			}
		}
		if len(h.changes) == before {
			continue
		}
		head := calls.Leader{Revision: int64(revision)}
		if kvs := truth.at(queueKeys, head.Revision); kvs != nil {
			head.KV = slices.MinFunc(kvs, func(a, b store.KeyValue) int { return cmp.Compare(a.CreateRevision, b.CreateRevision) })
		}
		if !sameKV(head.KV, h.heads[len(h.heads)-1].KV) {
			h.heads = append(h.heads, head)
		}
	}
	return h
}

// indexAt returns the entry of heads that stood at a revision.
func (h *queueHistory) indexAt(revision int64) int {
	return sort.Search(len(h.heads), func(i int) bool { return h.heads[i].Revision > revision }) - 1
}

func (h *queueHistory) headAt(revision int64) store.KeyValue { return h.heads[h.indexAt(revision)].KV }

func (s *lockSet) checkLocks(truth *model) {
	if len(s.lockCalls) == 0 {
		return
	}
	h := queueHistoryOf(truth)
	for _, e := range h.changes {
		s.checkChange(h, e)
	}
	for _, call := range s.lockCalls {
		switch {
		case call.ended == 0:
		case call.err == nil:
			s.checkGrant(h, call)
		default:
			s.checkFailure(h, call)
		}
	}
	for _, o := range s.observers {
		s.checkObserver(h, o)
	}
}

// callAt returns the call that made a revision, if one did.
func (s *lockSet) callAt(revision int64) *lockCall { return s.callOf[s.authors[revision]] }

// checkGrant requires the key to have been the oldest at the token's revision. One key is the
// oldest at a time, and they take turns by age. So holders exclude each other, are served
// in order of arrival, and have tokens that rise.
func (s *lockSet) checkGrant(h *queueHistory, call *lockCall) {
	head, p := h.headAt(call.token), call.place
	if !bytes.Equal(head.Key, p.Key) || head.CreateRevision != p.Created || head.Lease != call.lease || p.Lease != call.lease {
		s.Violate(LockHeld, "%s granted %s, of revision %d, at revision %d, when the head of the queue was %s", call.member.Name, p.Key, p.Created, call.token, describeKV(head))
	}
	if call.token < call.known {
		s.Violate(LockHeld, "%s granted %s as of revision %d, though a client knew of revision %d before the wait was over", call.member.Name, p.Key, call.token, call.known)
	}
	if call.firstWait != 0 {
		s.Count(PathLockWaited)
	}
}

// checkChange holds withdrawals, proclamations and resignations to the places that they are for.
func (s *lockSet) checkChange(h *queueHistory, e store.Event) {
	revision := e.KV.ModRevision
	if office, ok := s.offices[s.transactionOf[s.authors[revision]]]; ok && e.Prev.CreateRevision != office {
		s.Violate(LockKept, "a leader of revision %d made the change %s, where there was %s", office, describeKV(e.KV), describeKV(e.Prev))
	}
	call := s.callAt(revision)
	switch {
	case call == nil:
	case e.KV.Version > 1:
		s.Count(PathLockShared)
	case e.KV.Version == 1:
	case s.callAt(e.Prev.ModRevision) != call:
		s.Violate(LockKept, "%s withdrew %s, which another call had put, in revision %d", call.member.Name, describeKV(e.Prev), revision)
	case slices.ContainsFunc(s.lockCalls, func(other *lockCall) bool { return other.place.Created == e.Prev.CreateRevision }):
		s.Violate(LockKept, "%s withdrew %s, which another call was granted, in revision %d", call.member.Name, describeKV(e.Prev), revision)
	case call.gaveUp != 0 && !call.inDoubt && s.joinedAfter(h, e.Prev.CreateRevision, call.gaveUp):
		s.Violate(LockKept, "%s withdrew %s, in revision %d, for a call that it knew to be given up before another took that place", call.member.Name, describeKV(e.Prev), revision)
	default:
		s.Count(PathLockWithdrawn)
	}
}

// joinedAfter reports whether a call that began after some instant has put the key of a create revision.
func (s *lockSet) joinedAfter(h *queueHistory, created, instant int64) bool {
	return slices.ContainsFunc(h.changes, func(e store.Event) bool {
		call := s.callAt(e.KV.ModRevision)
		return e.KV.CreateRevision == created && call != nil && call.began > instant
	})
}

// checkFailure looks at what had become of a call's key when the call failed. The key may
// stay if it was the oldest before the call put it, since another call may then have been granted it.
func (s *lockSet) checkFailure(h *queueHistory, call *lockCall) {
	var last store.KeyValue // of the key, since the call's first put
	deleted := false
	for _, e := range h.changes {
		if e.KV.ModRevision <= call.ended && (s.callAt(e.KV.ModRevision) == call || bytes.Equal(e.KV.Key, last.Key)) {
			last, deleted = e.KV, deleted || e.KV.Version == 0 && s.callAt(e.KV.ModRevision) != call
		}
	}
	if errors.Is(call.err, calls.ErrPlaceLost) {
		if s.Count(PathLockLost); !deleted && !call.expired {
			s.Violate(LockServed, "%s told the waiter with lease %d that it had lost its place, at revision %d, and it had not", call.member.Name, call.lease, call.ended)
		}
	}
	if last.Version > 0 && s.callAt(last.ModRevision) == call && !call.hindered && h.headAt(last.ModRevision-1).CreateRevision != last.CreateRevision {
		s.Violate(LockLeft, "%s ended a call with %q, and left its key: %s", call.member.Name, call.err, describeKV(last))
	}
}

func (s *lockSet) checkObserver(h *queueHistory, o *observer) {
	// Before a first sight, there is nothing that could be skipped.
	seen := o.idleAt
	overtaken := func(now sight) bool { return seen == 0 || now.compacted > seen+1 }
	unseen := func(upTo int) (n int) {
		for _, head := range h.heads[min(h.indexAt(seen), upTo)+1 : upTo+1] {
			n += int(min(head.KV.Version, 1))
		}
		return n
	}
	for _, now := range o.sights {
		switch at := h.indexAt(now.Revision); {
		case !sameKV(now.KV, h.heads[at].KV) || now.KV.Version == 0:
			s.Violate(LeadersSeen, "%s said that at revision %d the leader was %s, and it was %s", o.by, now.Revision, describeKV(now.KV), describeKV(h.heads[at].KV))
		case now.Revision < max(seen, o.began):
			s.Violate(LeadersSeen, "%s told an observer of revision %d, which knew of %d", o.by, now.Revision, max(seen, o.began))
		case unseen(at) == 1 || seen == 0:
		case overtaken(now):
			s.Count(PathObserverOvertaken)
		default:
			s.Violate(LeadersSeen, "%s took an observer from revision %d to %d, past %d leaders or proclamations and not one", o.by, seen, now.Revision, unseen(at))
		}
		seen = now.Revision
	}
	if end := o.drained; end.Revision != 0 && !overtaken(end) && unseen(h.indexAt(end.Revision)) > 0 {
		s.Violate(LeadersSeen, "%s is at revision %d, and has told an observer of no leader since revision %d", o.by, end.Revision, seen)
	}
}
