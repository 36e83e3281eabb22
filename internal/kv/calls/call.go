package calls

import (
	"errors"
	"fmt"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
)

// ErrReplyAbandoned ends a call whose write stands. So it says that the write may have, and a tagged one is sent again.
var ErrReplyAbandoned = fmt.Errorf("%w: the call ended before its reply was read", replica.ErrOutcomeUnknown)

// A Call is one request of a client's, on the member that serves it.
type Call struct {
	Member Member
	// Context ends when the client gives up.
	Context Context
	// Proposing bounds the wait for the call's proposals. It may end before Context, or after.
	Proposing Context
	// Tag may be nil. A call that has one must propose a single request.
	Tag *Tag
	// Identity is whom all that it reads and writes must be permitted to.
	Identity Identity
}

// A Tag makes a write run once, however often and wherever it is sent.
type Tag struct {
	ID      string // a request id
	Decided bool   // the log has given its result
}

// Propose replicates req and returns its result. An operation that reads needs Transact.
func (c Call) Propose(req store.Request) (store.Result, error) {
	attributed, err := c.attribute(req)
	if err != nil {
		return store.Result{}, err
	}
	res, err := c.propose(attributed)
	if c.wasUnnamed(attributed, err) {
		return c.byName().Propose(req)
	}
	return res, err
}

func (c Call) propose(req store.Request) (store.Result, error) {
	if c.Tag == nil {
		if c.Member.Full() && c.lacksSpace(req) {
			return store.Result{}, errNoSpace
		}
		return ResultOf(c.Member.Propose(c.Proposing, "", req))
	}
	answer, err := c.Member.Propose(c.Proposing, c.Tag.ID, req)
	c.Tag.Decided = err == nil || errors.Is(err, replica.ErrResultLost)
	return ResultOf(answer, err)
}

var errNoSpace = replica.NotApplied(FromStore(store.ErrNoSpace))

// lacksSpace keeps a write that would be refused out of the log, where clients that try again and
// again would fill the rest of the disk. A tagged write must go there, as it may have run already.
func (c Call) lacksSpace(req store.Request) (lacks bool) {
	look := func(s *store.Store) { lacks = s.Peek().HasNoSpaceFor(req) }
	c.Member.Local(look)
	return lacks && c.Member.Read(c.Proposing, look) == nil && lacks // the alarm may just have been cleared
}

// Transact has op applied, and reads whatever of the result applying has left out. Before
// it reads, it waits for admit.
func (c Call) Transact(op store.Op, admit store.Admit) (store.Result, error) {
	if err := c.vet(op); err != nil {
		return store.Result{}, err
	}
	if !store.Reads(op) {
		return c.Propose(op)
	}
	whole, err := c.attribute(op)
	if err != nil {
		return store.Result{}, err
	}
	// The store would not see the reads of a stripped request, so only one that has no caller
	// may be stripped. While authentication is on, that is refused in either form.
	_, bare := whole.(store.Op)
	hold, stripped := c.Member.Hold(), bare && c.mustStrip(op)
	res, err := c.propose(formOf(whole, stripped))
	if bare && errors.Is(err, replica.ErrIDReused) {
		// The tag may have run in the other form, from another member or at another version.
		stripped = !stripped
		res, err = c.propose(formOf(whole, stripped))
	}
	if c.wasUnnamed(whole, err) {
		return c.byName().Transact(op, admit)
	}
	if errors.Is(err, store.ErrOutline) || err == nil && stripped {
		return c.readReply(hold, op, res, admit)
	}
	return res, err
}

func formOf(whole store.Request, stripped bool) store.Request {
	if stripped {
		return store.Strip(whole.(store.Op))
	}
	return whole
}

func (c Call) readReply(hold *store.Hold, op store.Op, outline store.Result, admit store.Admit) (res store.Result, err error) {
	var reply *store.Reply
	c.Member.Local(func(s *store.Store) { reply, err = s.Reply(hold, op, outline) })
	if err != nil {
		return res, FromStore(err)
	}
	return c.build(reply, admit)
}

func (c Call) build(reply *store.Reply, admit store.Admit) (res store.Result, err error) {
	if admit != nil {
		weight, err := reply.Weigh(c.interrupt)
		if err == nil {
			err = admit(weight)
		}
		if err != nil {
			return res, err
		}
	}
	if res, err = reply.Build(c.interrupt); errors.Is(err, store.ErrResultTooLarge) {
		err = FromStore(err)
	}
	return res, err
}

func (c Call) interrupt() error {
	if c.Context.Err() != nil || c.Member.Status().Quarantine != nil {
		return ErrReplyAbandoned
	}
	return nil
}

// boundsCost reports whether applying a command is known to bound its own cost.
func (c Call) boundsCost() bool { return c.Member.Status().Version >= version.V2 }

// vet refuses what would cost too much, where applying it would not.
func (c Call) vet(op store.Op) error {
	if !store.NeedsVetting(op) || c.boundsCost() {
		return nil
	}
	view, err := c.LocalView(op)
	if refusesCaller(err) { // the right may have just been given
		view, err = c.View(op)
	}
	if err != nil {
		return err
	}
	return FromStore(view.Vet(op))
}

// mustStrip reports whether to keep op's reads out of the log. A tagged write keeps
// light ones, since a member of the last release recognises no other form of it.
func (c Call) mustStrip(op store.Op) bool {
	return !c.boundsCost() && (c.Tag == nil || !isLight(c.Member, op))
}

func isLight(m Member, op store.Op) (light bool) {
	m.Local(func(s *store.Store) { light = s.Peek().Light(op) })
	return light
}

// ProposeWithin is Propose, with a wait that ends with Context, or after the timeout.
func (c Call) ProposeWithin(timeout time.Duration, req store.Request) (store.Result, error) {
	var cancel func()
	c.Proposing, cancel = c.Member.WithTimeout(c.Context, timeout)
	defer cancel()
	return c.Propose(req)
}

// Barrier waits until a member has applied all that was acknowledged before the call. In a
// quarantine that no command can lift, it does not wait.
func Barrier(ctx Context, m Member) error {
	if err := m.Read(ctx, func(*store.Store) {}); !errors.Is(err, replica.ErrQuarantined) {
		return err
	}
	return nil
}

// briefWait bounds a barrier that a call can do without.
const briefWait = time.Second

// CatchUpBriefly is a barrier for a call that a member answers even when it is cut off.
func CatchUpBriefly(ctx Context, m Member) {
	if m.Status().HasLeader {
		brief, cancel := m.WithTimeout(ctx, briefWait)
		defer cancel()
		_ = Barrier(brief, m)
	}
}

// View returns a frozen view that has every write acknowledged before the call. A client
// may be shown only what [Call.View] gives.
func View(ctx Context, m Member) (v *store.View, err error) {
	err = m.Read(ctx, func(s *store.Store) { v = s.View() })
	return v, err
}

// LocalView returns a frozen view of the member's copy, which may be out of date.
func LocalView(m Member) (v *store.View) {
	m.Local(func(s *store.Store) { v = s.View() })
	return v
}
