package storesim

import (
	"errors"
	"fmt"
	"time"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
)

const (
	// lockTimeout bounds the proposals of a call that waits for a lock, which outlast the call.
	lockTimeout = callTimeout + time.Second
	// visitTTL is that of users' leases, in seconds, and keptLeases how many of them users remember.
	visitTTL   = 2
	keptLeases = 4
)

// drawSerializable says whether the call's read is to be, and so may be judged by a state from before the call.
func (v *visit) drawSerializable() bool {
	serializable := v.w.oneIn(2)
	if serializable {
		v.floor = 0
	}
	return serializable
}

func (v *visit) view(action store.Action) (*store.View, error) {
	return v.ViewFor(action, v.drawSerializable())
}

func (v *visit) readRange() {
	q := v.w.drawRange()
	res, err := v.Range(&v.b.server.pager, q, v.drawSerializable(), nil)
	refusal := err
	if errors.Is(err, store.ErrCompacted) || errors.Is(err, store.ErrFutureRevision) { // these are shown only to one who has the right
		refusal = nil
	}
	if v.checkRead("the range "+describeSpan(q.Span), q, refusal) {
		v.w.record(v.b.member, v.b.server.Peek(), q, res, err)
	}
}

// streamRange reads so slowly that its right may end between two chunks.
func (v *visit) streamRange() {
	q := &store.Range{Span: sim.Pick(v.w.Rand, allSpans)}
	what := "a chunk of " + describeSpan(q.Span)
	v.openStream()
	view, err := v.view(q)
	if err == nil {
		_, err = v.b.server.pager.Stream(v.Call, view, *q, calls.Chunking{FirstKeys: 1, Send: func([]store.KeyValue) (int, error) {
			v.checkShown(what, q)
			return 0, v.b.Sleep(v.ctx, sim.Span{Most: retryTimeout}.Draw(v.w.Rand))
		}})
	}
	v.checkRead(what, q, err)
}

// watch keeps one watcher until it is canceled or the call ends.
func (v *visit) watch() {
	req := v.w.drawWatch()
	v.openStream()
	req.Caller, v.floor = v.Identity.Caller, 0
	what, read := "a watch of "+describeSpan(req.Span), &store.Range{Span: req.Span}
	open, woken := true, false
	wake := func() { woken = true; v.ctx.task.Wake() }
	stream := calls.Watches{Hub: &v.b.server.hub, Budget: 1 << 10}.Open(wake, calls.WatchClient{Send: oneByOne(func(resp *store.WatchResponse) error {
		if open = open && !resp.Canceled; resp.Refusal != nil && !resp.Created {
			v.w.Count(PathWatchExpelled)
		}
		// A watcher whose login has ended is told that it has been created, and at once that it is canceled.
		if resp.CompactRevision == 0 && (!resp.Created || resp.Canceled || v.now().honours(v.docket.login)) {
			v.checkRead(what, read, resp.Refusal)
		}
		return nil
	})})
	defer stream.Close()
	delivered := v.b.member.Place()
	for err := stream.Create(req); err == nil && open && v.ctx.await(func() bool { return woken }) == nil; err = stream.Deliver() {
		woken, delivered = false, v.b.member.Place()
	}
	if place := max(delivered, guardOf(v.b.member).routed); open && !woken && !v.w.referee.at(place).permits(v.docket.who, read) {
		v.w.Violate(AccessDenied, "%s keeps %s open for %v, who has lost the right", v.b.member.Name, what, v.docket.who)
	}
}

// lock waits for the lock under a lease of its own, holds it for a while, and resigns.
func (v *visit) lock() {
	lease, ok := v.propose(&store.Grant{TTL: visitTTL})
	if !ok {
		return
	}
	v.docket.lockKey = fmt.Appendf(nil, "%s%x", queueKeys.Key, lease.Lease)
	needs := []auth.Permission{{Access: auth.Read, Key: queueKeys.Key, End: queueKeys.End}, {Access: auth.Write, Key: v.docket.lockKey}}
	v.Proposing, _ = v.b.WithTimeout(v.ctx.detached(), lockTimeout)
	login := v.docket.login
	v.outlast()
	place, _, err := v.Acquire(queueName, v.w.newValue(), lease.Lease)
	if err != nil {
		v.checkRefusal(needs, v.began, err)
		return
	}
	if v.checkShown("the lock", needs); v.b.Sleep(v.ctx, sim.Span{Most: time.Second}.Draw(v.w.Rand)) == nil {
		v.docket.login = login // resigning is a call of its own
		v.propose(place.Resignation())
	}
}

func (v *visit) observe() {
	read := &store.Range{Span: queueKeys}
	v.openStream()
	v.checkRead("a leader", read, v.Observe(queueName, func(calls.Leader) error {
		v.checkShown("a leader", read)
		return nil
	}))
}

// useLease does anything to a lease, whoever has made it or put keys under it.
func (v *visit) useLease() {
	w := v.w
	switch n, id := w.Rand.IntN(8), w.heldLease(); {
	case n < 2 || id == 0:
		if res, ok := v.propose(&store.Grant{TTL: visitTTL}); ok {
			held := w.leases.holders
			held = append(held[max(0, len(held)+1-keptLeases):], &holder{id: res.Lease})
			w.leases.holders = held
		}
	case n == 2:
		v.propose(&store.Revoke{ID: id})
	case n < 5:
		stream := &fewKeepAlives{id, w.heldLease()}
		v.openStream()
		err := calls.KeepAlives{Member: v.b, Identity: v.Identity, Batch: len(*stream), Timeout: callTimeout}.Serve(v.ctx, stream)
		v.checkRefusal(&store.Renew{IDs: []int64{id}}, v.began, err)
	case n < 7:
		_, err := v.view(store.ReadLeaseKeys(id))
		v.checkRead("the keys of a lease", store.ReadLeaseKeys(id), err)
	default:
		_, err := v.view(store.ListLeases{})
		v.checkRead("the list of leases", store.ListLeases{}, err)
	}
}

// fewKeepAlives is a [calls.KeepAliveStream] that has all of them at once.
type fewKeepAlives []int64

func (s *fewKeepAlives) Receive() (lease int64, ok bool) {
	if ok = len(*s) > 0; ok {
		lease, *s = (*s)[0], (*s)[1:]
	}
	return lease, ok
}

func (s *fewKeepAlives) Waiting() int { return len(*s) }

func (*fewKeepAlives) Send(_, _, _ int64) bool { return true }
