package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/store"
)

// An unsentReply is an [admission.Caller], and what the checkers know of its reply.
type unsentReply struct {
	ctx    *scope
	client admission.Client
	weight store.Weight

	askedAt time.Duration
	// decided is told when the budget has granted the reply its share, or given up on it.
	decided func()
	woken   bool
	wokenAt time.Duration
	givenUp bool // by its caller, who is giving back the share
	queued  bool // for its client, who last took some of it at movedAt
	movedAt time.Duration
}

// size is what decides the reply's class.
func (r *unsentReply) size() int64 {
	if r.client.Copies > 0 {
		return r.weight.Total()
	}
	return r.weight.Own
}

// own is the memory that it takes.
func (r *unsentReply) own() int64 { return r.size() * max(r.client.Copies, 1) }

func (r *unsentReply) Client() admission.Client { return r.client }

func (r *unsentReply) Await() error {
	err := r.ctx.await(func() bool { return r.woken })
	r.givenUp = err != nil
	return err
}

func (r *unsentReply) Wake() {
	r.woken = true
	r.decided()
	r.ctx.task.Wake()
}

// followWait checks the bounds as a reply gets its share, and until then, that it has a reason to wait.
func (f *frontEnd) followWait(r *unsentReply) {
	r.askedAt = f.Now()
	r.decided = func() {
		if r.wokenAt = f.Now(); f.surelyHolds(r) {
			f.checkRoom(r)
		}
	}
	var look func()
	look = func() {
		if !r.woken && slices.Contains(f.unsent, r) {
			f.checkWait(r)
			f.After(f.budgetLimits.Overdue/2, look)
		}
	}
	f.After(time.Millisecond, look)
}

func (f *frontEnd) surelyHolds(r *unsentReply) bool {
	return r.woken && !r.givenUp && r.wokenAt-r.askedAt < f.budgetLimits.MaxWait
}

func (f *frontEnd) isMedium(r *unsentReply) bool { return r.size() <= f.budgetLimits.Medium }

// counts reports whether a reply is sure to have had its turn, and to have needed one.
func (f *frontEnd) counts(r *unsentReply) bool {
	return f.surelyHolds(r) && r.size() > f.budgetLimits.Small
}

func (f *frontEnd) limitsOf(r *unsentReply) (member, conn int64) {
	if f.isMedium(r) {
		return f.budgetLimits.MediumPool, f.budgetLimits.MediumPool / 4
	}
	return f.budgetLimits.LargePool, f.budgetLimits.LargePool
}

// checkRoom adds up the replies of r's class of size that are sure to count, and then those of any age and size.
func (f *frontEnd) checkRoom(r *unsentReply) {
	l := f.budgetLimits
	memberLimit, connLimit := f.limitsOf(r)
	var ofMember, ofConn, all int64
	for _, each := range lists.Filter(f.unsent, f.counts) {
		_, most := f.limitsOf(each)
		age, bytes := f.Now()-each.wokenAt, min(each.own(), most)
		if all += min(bytes, l.SlowPool); f.isMedium(each) != f.isMedium(r) {
			continue
		}
		if age < l.Overdue {
			ofMember += bytes
		}
		if age < l.MaxWait && each.client.Conn == r.client.Conn {
			ofConn += bytes
		}
	}
	if ofMember > memberLimit || ofConn > connLimit {
		f.Violate(ReplyBudget, "%s holds replies of %d bytes, %d of them for one connection, and its limits are %d and %d", f.boot.member.Name, ofMember, ofConn, memberLimit, connLimit)
	}
	if all > l.MediumPool+l.LargePool+l.SlowPool {
		f.Violate(ReplyBudget, "%s holds replies of %d bytes in all, with the limits %+v", f.boot.member.Name, all, l)
	}
}

// slowPoolMayBeFull adds up the most that the overdue replies can count for.
func (f *frontEnd) slowPoolMayBeFull() bool {
	var bytes int64
	for _, each := range f.unsent {
		if age := f.Now() - each.wokenAt; each.woken && age >= f.budgetLimits.MaxWait {
			bytes += max(each.own(), each.weight.Total())
		} else if each.woken && age >= f.budgetLimits.Overdue {
			bytes += each.own()
		}
	}
	return bytes > f.budgetLimits.SlowPool
}

// checkHangUp requires the client to have stalled, and its room to be needed.
func (f *frontEnd) checkHangUp(r *unsentReply) {
	f.Count(PathReplyEvicted)
	if idle := f.Now() - r.movedAt; !r.queued || idle < f.budgetLimits.Stalled || !f.slowPoolMayBeFull() {
		f.Violate(ReplyBudget, "%s hangs up on a client that has taken nothing for %v, with the limits %+v; whether it lacks room is %t", f.boot.member.Name, idle, f.budgetLimits, f.slowPoolMayBeFull())
	}
}

// checkWait lets a reply wait only for others of its class of size: those of its own connection, and those that
// have not had their time to be read. While the slow pool is full, that time lasts until a client has stalled.
func (f *frontEnd) checkWait(r *unsentReply) {
	f.Count(PathReplyWaited)
	l, crowded := f.budgetLimits, f.slowPoolMayBeFull()
	excuses := func(other *unsentReply) bool {
		hasTime := f.Now()-other.wokenAt <= l.Overdue || crowded && (!other.queued || f.Now()-other.movedAt <= 2*l.Stalled)
		return other != r && f.isMedium(other) == f.isMedium(r) && other.woken && (other.client.Conn == r.client.Conn || hasTime)
	}
	if r.size() <= l.Small || !slices.ContainsFunc(f.unsent, excuses) {
		f.Violate(ReplyBudget, "on %s a reply of %d bytes has waited %v, though its connection has no other, and no connection has one that is not overdue", f.boot.member.Name, r.size(), f.Now()-r.askedAt)
	}
}

// leastWeight is no more than a key takes in a reply.
func leastWeight(kv store.KeyValue) int64 { return int64(64 + len(kv.Key) + len(kv.Value)) }

// A reservation is the room that a call has asked for, for its next reply.
type reservation struct {
	boot  *boot
	bytes int64
}

func (r *reservation) admit(w store.Weight) error {
	r.bytes = w.Total()
	return nil
}

// use requires a result to fit.
func (r *reservation) use(res *store.Result) {
	if least := leastWeightOf(res); least > r.bytes {
		r.boot.client.Violate(ReplyBudget, "%s built a reply of %d bytes or more, and had asked for room for %d", r.boot.member.Name, least, r.bytes)
	}
	r.bytes = 0
}

func leastWeightOf(res *store.Result) (bytes int64) {
	for _, kv := range res.KVs {
		bytes += leastWeight(kv)
	}
	for i := range res.Results {
		bytes += leastWeightOf(&res.Results[i])
	}
	return bytes
}
