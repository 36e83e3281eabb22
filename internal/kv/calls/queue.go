package calls

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

const (
	// defaultQueueTTL is that of the lease made for a caller who names none, in seconds.
	defaultQueueTTL = 60
	// retryPause is the wait before a write to a queue is proposed again.
	retryPause = 100 * time.Millisecond
)

// ErrPlaceLost means that a waiter's key has been deleted, as it is when its lease ends.
var ErrPlaceLost = errors.New("the place in the queue has been lost")

func queueOf(name []byte) store.Span {
	return store.Span{Key: fmt.Appendf(nil, "%s/", name), End: fmt.Appendf(nil, "%s%c", name, '/'+1)}
}

func headOf(queue store.Span) *store.Range {
	return &store.Range{Span: queue, SortBy: store.FieldCreateRevision, Order: store.Ascending, Limit: 1}
}

// A Place is one key in a queue, from its creation to its deletion.
type Place struct {
	Key     []byte
	Lease   int64
	Created int64 // the key's create revision
}

// provided returns a transaction that runs ops if a field of p's key has the given revision.
func (p Place) provided(field store.Field, revision int64, ops ...store.Op) *store.Txn {
	return &store.Txn{If: []store.Compare{{Span: store.Span{Key: p.Key}, Field: field, Relation: store.Equal, Number: revision}}, Then: ops}
}

// A waiter is one call's claim to a place.
//
// Several calls may share a place, as when a client loses its member and asks another.
// Each puts the key as it joins, and only the last to have done so may withdraw it.
// So a call that is given up late cannot take away what its successor was granted.
//
// A put may be held up until its call has been given up, and a successor has joined. So
// it replaces only a version that its call has seen, and one that is given up looks no further.
type waiter struct {
	Place
	call       Call
	queue      store.Span
	joined     int64 // the revision of this call's put
	held       bool  // the key was at the head before this call joined
	mayHaveKey bool  // a put of this call's has been applied, or may have been
}

// Acquire returns once the lease's key is at the head of the named queue, with a revision
// at which it was, and its lease alive. That is above every earlier holder's, so it serves
// as a fencing token. The caller must be permitted to read the queue and to write its key
// for as long as it waits.
//
// Proposing must outlast Context, or the call could not know whether it had left a key.
func (c Call) Acquire(name, value []byte, lease int64) (_ Place, token int64, err error) {
	// A member that knows no leader would hold the put back, maybe long after
	// its client had gone elsewhere.
	if err := c.Member.AwaitReady(c.Context); err != nil {
		return Place{}, 0, err
	}
	if !c.Identity.IsConfirmed() { // the wait may outlast the token
		if c.Identity, err = c.confirm(c.Context); err != nil {
			return Place{}, 0, err
		}
	}
	w, err := c.join(name, value, lease)
	if err != nil {
		return Place{}, 0, err
	}
	token, err = w.awaitHead()
	if err = cmp.Or(c.Context.Err(), err); err != nil {
		w.withdraw()
		return Place{}, 0, err
	}
	return w.Place, token, nil
}

// persist runs a transaction that is safe to repeat, until its result is known.
//
// A quarantine or a full store may last long. But the member has then applied the attempt, and so
// can see whether there is a key. Once that has gone, as it does with its lease, nothing is left to settle.
func (w *waiter) persist(txn *store.Txn) (store.Result, error) {
	c := w.call
	c.Context = c.Proposing
	for {
		res, err := c.Transact(txn, nil)
		if !w.unsettledBy(err) || c.Member.Sleep(c.Proposing, retryPause) != nil {
			return res, err
		}
		if (errors.Is(err, ErrReplyAbandoned) || errors.Is(err, store.ErrNoSpace)) && !w.keyStands() {
			return res, err
		}
		w.mayHaveKey = true
	}
}

// unsettledBy reports whether the call could leave a key behind if it took err for an answer.
// It cannot just delete the key, which may be a successor's until a put is known to have succeeded.
func (w *waiter) unsettledBy(err error) bool {
	unknown := errors.Is(err, replica.ErrOutcomeUnknown) || errors.Is(err, replica.ErrResultLost) || errors.Is(err, store.ErrResultLost)
	refused := errors.Is(err, replica.ErrBusy) || w.joined == 0 && errors.Is(err, store.ErrNoSpace)
	return unknown || w.mayHaveKey && refused
}

func (w *waiter) keyStands() bool {
	res, err := LocalView(w.call.Member).Range(&store.Range{Span: store.Span{Key: w.Key}, CountOnly: true})
	return err == nil && res.Count > 0
}

func (c Call) join(name, value []byte, lease int64) (*waiter, error) {
	mayRead := func(state *auth.State) error { return state.Permit(c.Identity.Caller, queueOf(name).For(auth.Read)) }
	if err := c.require(mayRead); err != nil {
		return nil, err
	}
	if lease == 0 {
		res, err := c.Propose(&store.Grant{TTL: defaultQueueTTL})
		if err != nil {
			return nil, err
		}
		lease = res.Lease
	}
	w := &waiter{Place: Place{Key: fmt.Appendf(nil, "%s/%x", name, lease), Lease: lease}, call: c, queue: queueOf(name)}
	return w, w.put(value)
}

// put creates the key, or else takes it over as it finds it.
func (w *waiter) put(value []byte) error {
	put, head := &store.Put{Key: w.Key, Value: value, Lease: w.Lease}, headOf(w.queue)
	head.KeysOnly = true
	for seen := (store.KeyValue{}); ; {
		txn := w.provided(store.FieldModRevision, seen.ModRevision, put)
		txn.Else = []store.Op{&store.Range{Span: store.Span{Key: w.Key}, KeysOnly: true}}
		if seen.Version > 0 {
			txn.Then = []store.Op{head, put}
		}
		switch res, err := w.persist(txn); {
		case err != nil:
			return err
		case res.Succeeded:
			w.Created, w.joined, w.mayHaveKey = cmp.Or(seen.CreateRevision, res.Revision), res.Revision, true
			w.held = seen.Version > 0 && res.Results[0].KVs[0].CreateRevision == w.Created
			return nil
		case w.call.Context.Err() != nil && !w.mayHaveKey:
			return w.call.Context.Err()
		case len(res.Results[0].KVs) > 0:
			seen = res.Results[0].KVs[0]
		default:
			seen = store.KeyValue{}
		}
	}
}

// awaitHead watches the key just ahead, so that a release wakes one waiter, and the
// waiter's own, so that one whose lease ends hears of it at once.
func (w *waiter) awaitHead() (token int64, _ error) {
	ctx, m := w.call.Context, w.call.Member
	for view, current := LocalView(m), true; ; {
		own, ahead, err := w.findIn(view)
		switch err = cmp.Or(err, ctx.Err()); {
		case err != nil:
			return 0, err
		case ahead != nil:
			_, err = m.AwaitEvents(ctx, view.Revision(), w.deletionOf(ahead), w.deletionOf(w.Key))
			view, current = LocalView(m), false
		case !current:
			// This member may lag, and the lease may have ended since.
			view, err = View(ctx, m)
			current = true
		case own.ModRevision != w.joined:
			return w.reclaim()
		default:
			return view.Revision(), nil
		}
		if err != nil {
			return 0, err
		}
	}
}

func (w *waiter) needs() []auth.Permission {
	return []auth.Permission{w.queue.For(auth.Read), store.Span{Key: w.Key}.For(auth.Write)}
}

func (w *waiter) deletionOf(key []byte) store.Watch {
	return store.Watch{Span: store.Span{Key: key}, NoPut: true, Caller: w.call.Identity.Caller, Needs: w.needs()}
}

// findIn returns the waiter's key, and the one before it in the queue, if there is one.
func (w *waiter) findIn(view *store.View) (own store.KeyValue, ahead []byte, err error) {
	if err := view.Auth().Permit(w.call.Identity.Caller, w.needs()...); err != nil {
		return own, nil, FromStore(err)
	}
	res, err := view.Range(&store.Range{Span: store.Span{Key: w.Key}, KeysOnly: true})
	if err != nil {
		return own, nil, FromStore(err)
	}
	if len(res.KVs) == 0 || res.KVs[0].CreateRevision != w.Created {
		return own, nil, ErrPlaceLost
	}
	// When many leases end together, some keep their keys for a few batches more.
	if _, left, _ := view.TimeToLive(w.Lease); left == 0 {
		return own, nil, ErrPlaceLost
	}
	own = res.KVs[0]
	res, err = view.Range(&store.Range{
		Span: w.queue, MaxCreate: w.Created - 1, KeysOnly: true,
		SortBy: store.FieldCreateRevision, Order: store.Descending, Limit: 1,
	})
	if len(res.KVs) > 0 {
		ahead = res.KVs[0].Key
	}
	return own, ahead, FromStore(err)
}

// reclaim puts the key again, so that a call that joined later cannot withdraw it.
func (w *waiter) reclaim() (token int64, err error) {
	touch := &store.Put{Key: w.Key, IgnoreValue: true, IgnoreLease: true}
	res, err := w.persist(w.provided(store.FieldCreateRevision, w.Created, touch))
	if err == nil && !res.Succeeded {
		err = ErrPlaceLost
	}
	return res.Revision, err
}

// withdraw deletes the key, unless another call may have been granted it. If the caller has
// lost the right to, the member does so in its own name. PBFT refuses that: nothing in the state
// tells a waiter's key from any other, so a node that lies could delete them all.
//
// Then, or if the member stops first, the key goes with its lease.
func (w *waiter) withdraw() {
	if !w.held {
		txn := w.provided(store.FieldModRevision, w.joined, &store.Delete{Span: store.Span{Key: w.Key}})
		if _, err := w.persist(txn); refusesCaller(err) {
			w.call.Identity = Itself()
			_, _ = w.persist(txn)
		}
	}
}
