package calls

import (
	"cmp"
	"errors"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

// Proclamation returns a transaction that sets a leader's value. It succeeds only while the place stands.
func (p Place) Proclamation(value []byte) *store.Txn {
	return p.provided(store.FieldCreateRevision, p.Created, &store.Put{Key: p.Key, Value: value, Lease: p.Lease, IgnoreLease: p.Lease == 0})
}

// Resignation returns a transaction that gives up the place, and no later one of the same key.
func (p Place) Resignation() *store.Txn {
	return p.provided(store.FieldCreateRevision, p.Created, &store.Delete{Span: store.Span{Key: p.Key}})
}

// LeaderOf returns a range that finds the leader of the named election, if it has one.
func LeaderOf(name []byte) *store.Range { return headOf(queueOf(name)) }

// A Leader is the head of a queue, as it was at some revision.
type Leader struct {
	KV       store.KeyValue
	Revision int64
}

// An observer follows one election.
type observer struct {
	Call
	queue store.Span
	send  func(Leader) error
}

// Observe sends the present leader, and then each new leader and proclamation, until it fails.
func (c Call) Observe(name []byte, send func(Leader) error) error {
	o := observer{c, queueOf(name), send}
	err := c.Member.Read(c.Context, func(*store.Store) {})
	for from := int64(0); err == nil; {
		var first Leader
		if first, err = o.awaitLeader(from); err == nil {
			from, err = o.followTerm(first)
		}
	}
	return err
}

// await fails once the observer may no longer read the whole queue.
func (o observer) await(after int64, w store.Watch) ([]store.Event, error) {
	w.Caller, w.Needs = o.Identity.Caller, []auth.Permission{o.queue.For(auth.Read)}
	return o.Member.AwaitEvents(o.Context, after, w)
}

// awaitLeader returns the first leader from a revision on, so that an observer that
// lags misses none. If that revision is zero or has been compacted, it starts at the present.
func (o observer) awaitLeader(from int64) (Leader, error) {
	for head := headOf(o.queue); ; from = 0 {
		head.Revision = from
		view, err := o.LocalView(head)
		if err != nil {
			return Leader{}, err
		}
		res, err := view.Range(head)
		if errors.Is(err, store.ErrCompacted) {
			continue
		}
		if err != nil {
			return Leader{}, FromStore(err)
		}
		at := cmp.Or(from, res.Revision)
		if len(res.KVs) > 0 {
			return Leader{res.KVs[0], at}, nil
		}
		events, err := o.await(at, store.Watch{Span: o.queue, NoDelete: true})
		if err != nil {
			return Leader{}, err
		}
		if len(events) > 0 {
			return Leader{events[0].KV, events[0].KV.ModRevision}, nil
		}
	}
}

// followTerm sends one leader's values until its key is deleted, and returns the
// revision of that. It returns zero if compaction has taken some of them.
func (o observer) followTerm(first Leader) (int64, error) {
	if err := o.send(first); err != nil {
		return 0, err
	}
	for seen := first.Revision; ; {
		events, err := o.await(seen, store.Watch{Span: store.Span{Key: first.KV.Key}})
		if len(events) == 0 {
			return 0, err
		}
		for _, e := range events {
			if seen = e.KV.ModRevision; e.KV.Version == 0 {
				return seen, nil
			}
			if err := o.send(Leader{e.KV, seen}); err != nil {
				return 0, err
			}
		}
	}
}
