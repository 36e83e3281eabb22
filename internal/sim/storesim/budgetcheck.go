package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/admission"
)

// An unsentReply is an [admission.Caller], and what the checkers know of its reply.
type unsentReply struct {
	ctx    *scope
	client admission.Client
	bytes  int64

	askedAt time.Duration
	// decided is told when the budget has granted the reply its share, or given up on it.
	decided func()
	woken   bool
	wokenAt time.Duration
	givenUp bool // by its caller, who is giving back the share
}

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

func (f *frontEnd) isMedium(r *unsentReply) bool { return r.bytes <= f.budgetLimits.Medium }

// checkRoom adds up the replies of r's class of size that are sure to count.
func (f *frontEnd) checkRoom(r *unsentReply) {
	l := f.budgetLimits
	memberLimit, connLimit := l.LargePool, l.LargePool
	if f.isMedium(r) {
		memberLimit, connLimit = l.MediumPool, l.MediumPool/4
	}
	var ofMember, ofConn int64
	for _, each := range f.unsent {
		if !f.surelyHolds(each) || f.isMedium(each) != f.isMedium(r) {
			continue
		}
		age, bytes := f.Now()-each.wokenAt, min(each.bytes*max(each.client.Copies, 1), connLimit)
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
}

// checkWait lets a reply wait only for others of its class of size: those of its own
// connection, and those that have not had their time to be read.
func (f *frontEnd) checkWait(r *unsentReply) {
	f.Count(PathReplyWaited)
	excuses := func(other *unsentReply) bool {
		age := f.Now() - other.wokenAt
		return other != r && f.isMedium(other) == f.isMedium(r) && other.woken &&
			(other.client.Conn == r.client.Conn || age <= f.budgetLimits.Overdue)
	}
	if r.bytes <= f.budgetLimits.Small || !slices.ContainsFunc(f.unsent, excuses) {
		f.Violate(ReplyBudget, "on %s a reply of %d bytes has waited %v, though its connection has no other, and no connection has one that is not overdue", f.boot.member.Name, r.bytes, f.Now()-r.askedAt)
	}
}
