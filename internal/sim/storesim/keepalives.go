package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// renewalTimeout is a server's default.
const renewalTimeout = 7 * time.Second

// A renewer is a client with a stream of keep-alives to each member that it has used.
type renewer struct {
	*client
	streams []*keepAliveStream
	// onProposal is told of each command that a member makes of its keep-alives, and of that command's end.
	onProposal func(m *cluster.Member, command *cluster.Command, leases []int64) (ended func())
}

// A keepAlive waits for its answer.
type keepAlive struct {
	lease int64
	known int64 // the client's revision, as it was sent
	done  func(renewed bool)
}

// A keepAliveStream is both ends of one stream. The server's own code serves it, and
// sees it as a [calls.KeepAliveStream] and as its [calls.Member].
type keepAliveStream struct {
	*boot
	owner      *renewer
	ctx        *scope
	batch      int
	unanswered []keepAlive
	received   int // how many of those the server has
}

// send sends a keep-alive. done is also called if the stream breaks.
func (r *renewer) send(m *cluster.Member, lease int64, done func(renewed bool)) {
	if !m.Running() {
		done(false)
		return
	}
	s := r.streamTo(r.bootOf(m))
	s.unanswered = append(s.unanswered, keepAlive{lease, r.revision, done})
	s.ctx.task.Wake()
}

func (r *renewer) streamTo(b *boot) *keepAliveStream {
	if i := slices.IndexFunc(r.streams, func(s *keepAliveStream) bool { return s.boot == b }); i >= 0 {
		return r.streams[i]
	}
	s := &keepAliveStream{boot: b, owner: r, batch: sim.Pick(r.Rand, []int{2, 3, 512})}
	r.streams = append(r.streams, s)
	s.ctx = b.spawn(func(ctx *scope) {
		defer s.close()
		_ = calls.KeepAlives{Member: s, Batch: s.batch, Timeout: renewalTimeout}.Serve(ctx, s) // the client opens another
	})
	return s
}

func (s *keepAliveStream) close() {
	s.owner.streams = slices.DeleteFunc(s.owner.streams, func(other *keepAliveStream) bool { return other == s })
	for _, lost := range s.unanswered {
		lost.done(false)
	}
}

func (s *keepAliveStream) Waiting() int { return len(s.unanswered) - s.received }

func (s *keepAliveStream) Receive() (lease int64, ok bool) {
	s.ctx.task.Await(func() bool { return s.Waiting() > 0 })
	s.received++
	return s.unanswered[s.received-1].lease, true
}

func (s *keepAliveStream) Propose(ctx calls.Context, id string, req store.Request) ([]byte, error) {
	leases, ended := req.(*store.Renew).IDs, func() {}
	if len(leases) == s.batch && s.Waiting() > 0 {
		s.client.Count(PathRenewalsSplit)
	}
	ctx.(*scope).proposed = func(command *cluster.Command) { ended = s.owner.onProposal(s.member, command, leases) }
	defer func() { ended() }()
	return s.boot.Propose(ctx, id, req)
}

func (s *keepAliveStream) Send(revision, lease, ttl int64) bool {
	if s.received == 0 || s.unanswered[0].lease != lease {
		s.client.Violate(LeaseAnswered, "%s answered a keep-alive of lease %d out of turn", s.member.Name, lease)
		return false
	}
	first := s.unanswered[0]
	s.unanswered, s.received = s.unanswered[1:], s.received-1
	s.client.learn(&answer{Result: store.Result{Revision: revision}}, first.known)
	first.done(ttl > 0)
	return true
}

// checkAnswered is for when no keep-alive has been sent for long.
func (r *renewer) checkAnswered() {
	idle := func(s *keepAliveStream) bool { return len(s.unanswered) == 0 }
	for _, s := range slices.Clone(r.streams) {
		if !r.Poll(settleLimit, settlePeriod, func() bool { return idle(s) || !slices.Contains(r.streams, s) }) {
			r.Violate(LeaseAnswered, "%s never answered a keep-alive of lease %d, and kept the stream open", s.member.Name, s.unanswered[0].lease)
		}
	}
}
