package storesim

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// errNoAnswer is what a client makes of a broken connection, or of its own timeout.
var errNoAnswer = replica.OutcomeUnknown(errors.New("the member did not answer"))

// A transaction is one put, deletion or Txn of a client's, over all its attempts. Each of those
// is served by [calls.Call.Transact]. The client tries again on any member, as real ones do:
// with a tag until the log has decided, and without one only after a refusal.
type transaction struct {
	op      store.Op
	turn    apply.Turn // its tag, unless the number is zero
	timeout time.Duration
	tries   int // that are left
	done    func(*answer)
	known   int64 // the client's revision as it began
	over    bool  // the client has gone on to other things

	commands []*cluster.Command // that members made of it
	mayRun   int                // attempts that have not been refused
	decided  bool               // a member has said that it ran
	replies  []reply
}

// A reply is what one member answered.
type reply struct {
	member string
	answer answer
}

// A transactionSet has the transactions of a run.
type transactionSet struct {
	transactions  []*transaction
	transactionOf map[*cluster.Command]*transaction
	idleTurns     []apply.Turn // the last of each caller that has no write under way
}

// transact starts a transaction. Its done is like that of write.
func (c *client) transact(m *cluster.Member, op store.Op, done func(*answer)) *transaction {
	t := &transaction{op: op, timeout: callTimeout, tries: maxTries, done: done, known: c.revision}
	if c.oneIn(3) {
		t.turn, t.timeout = c.nextTurn(serverOf(m).Peek().LogTime()), retryTimeout
	}
	c.transactions = append(c.transactions, t)
	c.attempt(t, m)
	return t
}

func (c *client) nextTurn(ticket time.Duration) (turn apply.Turn) {
	if last := len(c.idleTurns) - 1; last >= 0 {
		turn, c.idleTurns = c.idleTurns[last], c.idleTurns[:last]
	} else {
		binary.BigEndian.PutUint64(turn.Caller[:], uint64(c.unique()))
	}
	turn.Number, turn.Ticket = turn.Number+1, ticket
	return turn
}

func (t *transaction) tagged() bool { return t.turn.Number != 0 }

// runs counts its commands that have been applied.
func (t *transaction) runs() (n int) {
	for _, command := range t.commands {
		if _, applied := command.Result(); applied {
			n++
		}
	}
	return n
}

// takesCalls reports whether a client could connect to the member.
func takesCalls(m *cluster.Member) bool { return m.Running() && m.Status.Recovered }

// isRefusal reports whether a client takes an error to mean that its attempt has had no effect.
func isRefusal(err error) bool {
	return errors.Is(err, replica.ErrNotApplied) || errors.Is(err, replica.ErrBusy)
}

func (c *client) attempt(t *transaction, m *cluster.Member) {
	if t.tries--; !takesCalls(m) {
		c.After(0, func() { c.hear(t, nil, replica.NotApplied(replica.ErrStopped)) })
		return
	}
	t.mayRun++
	b, listening, acknowledged := c.bootOf(m), true, c.onWrite()
	hear := func(a *answer, err error) {
		if listening {
			listening = false
			c.hear(t, a, err)
		}
	}
	hangUp := func() { hear(nil, errNoAnswer) }
	ctx := b.serve(func(ctx *scope) {
		a, err := c.serveTransaction(t, b, ctx)
		if a != nil && ctx.lag.Most == 0 {
			acknowledged()
		}
		hear(a, err)
	}, hangUp)
	if c.oneIn(6) {
		ctx.lag.Most = t.timeout + t.timeout/4
	}
	c.After(t.timeout, func() { ctx.end(context.DeadlineExceeded); hangUp() })
}

// hear takes the end of an attempt. Its error is nil if the log has decided.
func (c *client) hear(t *transaction, a *answer, err error) {
	if err != nil && t.tries > 0 && (t.tagged() || isRefusal(err)) {
		if len(t.commands) > 0 && isRefusal(err) {
			c.Count(PathRetriedRefusal)
		}
		c.attempt(t, c.anyMember())
		return
	}
	if t.over = true; t.tagged() {
		c.idleTurns = append(c.idleTurns, t.turn)
	}
	if a != nil {
		c.learn(a, t.known)
	}
	if t.done != nil {
		t.done(a)
	}
}

// serveTransaction is the member's side of an attempt. It returns no answer, and no error, if the result is lost.
func (c *client) serveTransaction(t *transaction, b *boot, ctx *scope) (*answer, error) {
	ctx.proposed = func(command *cluster.Command) {
		if !slices.Contains(t.commands, command) {
			t.commands, c.transactionOf[command] = append(t.commands, command), t
		}
		if len(t.commands) > 1 && t.tagged() {
			c.Count(PathOtherForm)
		}
	}
	call := calls.Call{Member: b, Context: ctx, Proposing: ctx}
	if c.oneIn(3) { // the member's own bound may end before the client's, or after
		call.Proposing, _ = b.WithTimeout(ctx.detached(), sim.Span{Most: 2 * t.timeout}.Draw(c.Rand))
	}
	if t.tagged() {
		call.Tag = &calls.Tag{ID: t.turn.ID()}
	}
	repeat, restores, read := t.runs() > 0, b.server.restores, false
	room := reservation{boot: b}
	res, err := call.Transact(t.op, func(w store.Weight) error { read = true; ctx.dawdle(c.Rand); return room.admit(w) })
	if call.Tag != nil && call.Tag.Decided {
		t.decided = true
	}
	if read && err == nil {
		room.use(&res)
		if c.Count(PathReplyRead); b.server.Peek().Swept(res.Revision + 1) {
			c.Count(PathReplyHeld)
		}
	}
	refusal, fromStore := errors.AsType[calls.StoreError](err)
	switch {
	case errors.Is(err, store.ErrResultLost) && !repeat && b.server.restores == restores:
		c.Violate(Results, "%s lost the reply to a %T, which it had applied itself while the caller waited", b.member.Name, t.op)
	case errors.Is(err, store.ErrResultLost), errors.Is(err, replica.ErrResultLost):
		t.decided = true
		return nil, nil
	case fromStore && isRefusal(err):
		if c.Count(PathRefusedEarly); !b.server.Peek().Raised(store.NoSpace) || !hasPutOrGrant(t.op) || t.tagged() {
			c.Violate(Results, "%s kept a %T out of the log with %q, and its alarms are %v", b.member.Name, t.op, err, b.server.Peek().Alarms())
		}
		t.mayRun--
	case err == nil, fromStore:
		t.decided, t.replies = true, append(t.replies, reply{b.member.Name, answer{res, refusal.Err}})
		return &answer{res, refusal.Err}, nil
	case errors.Is(err, replica.ErrIDReused) && t.holdsTurn(b.server.Peek().LogTime()):
		c.Violate(RunsOnce, "%s refused the tag of a %T, which no other write had used or overtaken", b.member.Name, t.op)
	case isRefusal(err):
		t.mayRun--
	}
	return nil, err
}

// holdsTurn reports whether the transaction's tag is sure to be good at a log time.
func (t *transaction) holdsTurn(now time.Duration) bool {
	return !t.over && t.turn.Ticket <= now && now-t.turn.Ticket < apply.RequestIDLifetime/2
}

// checkRuns holds each transaction to running once at most, and to what its attempts were told.
func (c *client) checkRuns() {
	for _, t := range c.transactions {
		switch runs := t.runs(); {
		case runs > 1:
			c.Violate(RunsOnce, "a %T ran %d times (with a tag: %t)", t.op, runs, t.tagged())
		case runs == 1 && t.mayRun == 0:
			c.Violate(RunsOnce, "a %T ran, though each attempt was told that it had not been applied", t.op)
		case runs == 0 && t.decided:
			c.Violate(RunsOnce, "a %T never ran, though a member said that it had", t.op)
		}
	}
}
