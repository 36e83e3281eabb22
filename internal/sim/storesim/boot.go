package storesim

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// A boot is one run of one member's process, as blocking code sees it: a [calls.Member].
// Each [calls.Context] must be a *scope.
type boot struct {
	client *client
	member *cluster.Member
	server *server
	// start is when the boot was first asked for, and wallAtStart the same by the wall clock.
	start       process.Time
	wallAtStart time.Time
	// unready has the tasks that wait for a leader.
	unready []*sim.Task
}

// A scope is the context of a task, or of a part of one.
type scope struct {
	task   *sim.Task
	parent *scope
	err    error
	// lag is how long the task may wait for its turn to run, once the replica has answered it.
	lag sim.Span
	// proposed, unless nil, is told of each command that is proposed within the scope.
	proposed func(*cluster.Command)
}

// bootOf returns the present boot of a member that is running.
func (c *client) bootOf(m *cluster.Member) *boot {
	s := serverOf(m)
	if s.boot == nil {
		s.boot = &boot{client: c, member: m, server: s, start: m.Clock(), wallAtStart: m.WallClock()}
	}
	return s.boot
}

// spawn runs body as a task of the boot, which must be the member's present one. If the
// process ends first, body never returns, and only its deferred calls run.
func (b *boot) spawn(body func(ctx *scope)) *scope {
	ctx := new(scope)
	ctx.task = b.member.Go(func(*sim.Task) { body(ctx) })
	return ctx
}

// serve is spawn for a client's call. If the process ends first, the client learns so by hangUp.
func (b *boot) serve(body func(ctx *scope), hangUp func()) *scope {
	return b.spawn(func(ctx *scope) {
		returned := false
		defer func() {
			if !returned {
				b.client.After(0, hangUp)
			}
		}()
		ctx.task.Await(func() bool { return true }) // the process may have ended already
		body(ctx)
		returned = true
	})
}

func (s *scope) Err() error {
	if s.err == nil && s.parent != nil {
		return s.parent.Err()
	}
	return s.err
}

// detached returns a scope of the same task that does not end with s.
func (s *scope) detached() *scope { return &scope{task: s.task, lag: s.lag, proposed: s.proposed} }

func (s *scope) child() *scope {
	child := s.detached()
	child.parent = s
	return child
}

// end ends the scope and those within it. It may be called from outside the task.
func (s *scope) end(cause error) {
	if s.Err() == nil {
		s.err = cause
		s.task.Wake()
	}
}

// await blocks until done holds, or fails once the scope has ended.
func (s *scope) await(done func() bool) (err error) {
	s.task.Await(func() bool { err = s.Err(); return err != nil || done() })
	return err
}

// sleep lets time pass, unless cut holds first.
func (s *scope) sleep(d time.Duration, cut func() bool) {
	over := false
	s.task.After(d, func() { over = true; s.task.Wake() })
	s.task.Await(func() bool { return over || cut() })
}

// call makes a request of the replica, and cancels it if the scope ends first.
func (b *boot) call(s *scope, submit func(done func(error)) *cluster.Call) (err error) {
	answered := false
	isAnswered := func() bool { return answered }
	pending := submit(func(failure error) { answered, err = true, failure; s.task.Wake() })
	if cause := s.await(isAnswered); cause != nil {
		pending.Cancel(cause)
		s.task.Await(isAnswered)
	}
	s.dawdle(b.client.Rand)
	return err
}

// dawdle waits for the task's turn to run.
func (s *scope) dawdle(random *rand.Rand) {
	if s.lag.Most > 0 {
		s.sleep(s.lag.Draw(random), func() bool { return false })
	}
}

// hasEnded is asked before a task acts on its member, which may have been started again.
func (s *scope) hasEnded() error { return s.await(func() bool { return true }) }

func (b *boot) Status() calls.Status {
	m := b.member
	status := calls.Status{
		ID: datadir.MemberID(m.Status.ClusterID, m.Name), Leads: m.Leads(), HasLeader: m.Status.Leader.Name != "", Applied: uint64(m.Status.Applied),
		Version: m.Status.Version, Byzantine: b.client.Kind.Byzantine, Diverged: m.Status.Diverged, Quarantine: m.Status.Quarantine,
	}
	if self, listed := lists.Find(m.Status.Members, func(s replica.MemberStatus) bool { return s.Name == m.Name }); listed {
		status.ID = self.ID
	}
	return status
}

func (b *boot) Peers() []calls.Peer {
	return lists.Map(b.member.Status.Members, func(s replica.MemberStatus) calls.Peer {
		return calls.Peer{ID: s.ID, Name: s.Name, Voter: s.Voter}
	})
}

func (b *boot) Local(fn func(*store.Store)) { fn(b.server.Store) }

func (b *boot) Full() bool { return b.server.full }

func (b *boot) Hold() *store.Hold { return b.server.hold }

func (b *boot) Auth() *auth.State { return b.server.Peek().Auth() }

func (b *boot) Origin() machine.Origin {
	if !b.client.Kind.Byzantine {
		return machine.Origin{}
	}
	return machine.Origin{Cluster: b.member.Status.ClusterID, Node: uint64(engine.HashName(b.member.Name))}
}

func (b *boot) Read(ctx calls.Context, fn func(*store.Store)) error {
	s := ctx.(*scope)
	err := s.hasEnded()
	if err == nil {
		err = b.call(s, func(done func(error)) *cluster.Call { return b.member.Read(0, done) })
	}
	if err == nil {
		b.server.synced = true
		b.Local(fn)
	}
	return err
}

func (b *boot) Propose(ctx calls.Context, id string, req store.Request) (result []byte, err error) {
	s := ctx.(*scope)
	if err := s.hasEnded(); err != nil {
		return nil, replica.NotApplied(err)
	}
	command := b.client.CommandWithID(id, store.Encode(req))
	if b.client.requests[command] = req; s.proposed != nil {
		s.proposed(command)
	}
	err = b.call(s, func(done func(error)) *cluster.Call {
		return b.member.Propose(command, 0, func(answer []byte, err error) { result = answer; done(err) })
	})
	return result, err
}

func (b *boot) AwaitReady(ctx calls.Context) error {
	s := ctx.(*scope)
	return s.await(func() bool {
		if !b.member.Status.Ready {
			b.unready = append(b.unready, s.task)
		}
		return b.member.Status.Ready
	})
}

// wakeUnready is told of each change of a member's status.
func wakeUnready(m *cluster.Member) {
	if b := serverOf(m).boot; b != nil && m.Status.Ready {
		for _, task := range b.unready {
			task.Wake()
		}
		b.unready = nil
	}
}

func (b *boot) AwaitEvents(ctx calls.Context, after int64, watches ...store.Watch) ([]store.Event, error) {
	s, woken := ctx.(*scope), false
	wake := func() { woken = true; s.task.Wake() }
	wait := func() error {
		err := s.await(func() bool { return woken })
		woken = false
		return err
	}
	return calls.Watches{Hub: &b.server.hub, Budget: 1 << 10}.AwaitEvents(wake, wait, after, watches...)
}

// Now starts from the member's wall clock, and goes on by the clock that drifts and jumps.
func (b *boot) Now() time.Time { return b.wallAtStart.Add(b.member.Clock().Sub(b.start)) }

func (b *boot) Sleep(ctx calls.Context, d time.Duration) error {
	ctx.(*scope).sleep(d, func() bool { return ctx.Err() != nil })
	return ctx.Err()
}

func (b *boot) WithTimeout(ctx calls.Context, d time.Duration) (calls.Context, func()) {
	s := ctx.(*scope).child()
	s.task.After(d, func() { s.end(context.DeadlineExceeded) })
	return s, func() { s.err = context.Canceled }
}
