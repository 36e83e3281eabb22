package member

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/kv/admission"
)

// DefaultRequestTimeout is the longest that a call waits for the cluster, whatever its own deadline.
const DefaultRequestTimeout = 7 * time.Second

// ErrNoLeader ends what cannot go on without a leader.
var ErrNoLeader = admission.ErrNoLeader

// Limits bound the calls of one session. The zero value is ready to use.
type Limits struct {
	// RequestTimeout bounds a call's wait for the cluster. The default is [DefaultRequestTimeout].
	RequestTimeout time.Duration
	// NoLeaderTimeout is how long a stream that requires a leader outlives the
	// last one. The default is 3 s.
	NoLeaderTimeout time.Duration
	// MaxCalls bounds the calls in progress. The default is 16,384.
	MaxCalls int
	// MaxCallBytes bounds the total size of their requests. The default is 256 MiB.
	MaxCallBytes int
}

// A Session is a front end's way into a member. The front end admits each call through a gate,
// and then reads and writes through the session, which bounds the call's wait for the
// cluster and the memory of its reply.
type Session struct {
	Member *Member
	Limits
	// The responses of watches have a budget of their own, so that they wait behind no list.
	Replies, Events *ReplyBudget
	deadlines

	// Running ends at Drain, or when the member stops. Drain lets the calls in progress finish.
	Running context.Context
	Drain   context.CancelFunc
	led     atomic.Pointer[context.Context]
}

// Open returns a session. Its clientOf is asked only about calls with large replies. The caller must call Close.
func (m *Member) Open(l Limits, clientOf func(call context.Context) Client) *Session {
	s := &Session{Member: m, Limits: Limits{
		RequestTimeout: cmp.Or(l.RequestTimeout, DefaultRequestTimeout), NoLeaderTimeout: cmp.Or(l.NoLeaderTimeout, 3*time.Second),
		MaxCalls: cmp.Or(l.MaxCalls, 1<<14), MaxCallBytes: cmp.Or(l.MaxCallBytes, 256<<20),
	}}
	s.Replies, s.Events = newBudgets(s.RequestTimeout, clientOf)
	s.setTimeout(s.RequestTimeout)
	s.Running, s.Drain = context.WithCancel(m.running)
	endLed := s.renewLed()
	m.background.Go(func() { s.followLeadership(endLed) })
	return s
}

// NewGate returns one with the session's limits on calls. Those count requests' bytes too: the node bounds
// waiting writes, but a waiting read also holds its own. Waiters leave half of the streams to watches.
func (s *Session) NewGate(maxStreams int) *admission.Gate {
	return admission.NewGate([admission.Classes]admission.Load{
		admission.Call:      {Count: s.MaxCalls, Bytes: s.MaxCallBytes},
		admission.Stream:    {Count: maxStreams},
		admission.KeepAlive: {Count: maxStreams},
		admission.Waiter:    {Count: (maxStreams + 1) / 2, Bytes: s.MaxCallBytes / 16},
	}, new(sync.Mutex))
}

// Close drains the session, and ends the waits that it has bounded.
func (s *Session) Close() {
	s.Drain()
	s.expire()
}

// Led returns a context that ends with Running, or else with the cause ErrNoLeader
// once there has been none for a while, so that a client can try another member.
// An ordinary election is over sooner.
func (s *Session) Led() context.Context { return *s.led.Load() }

func (s *Session) renewLed() context.CancelCauseFunc {
	ctx, cancel := context.WithCancelCause(s.Running)
	s.led.Store(&ctx)
	return cancel
}

func (s *Session) followLeadership(endLed context.CancelCauseFunc) {
	var timeout <-chan time.Time
	for changes := s.Member.Node.Leadership(s.Running); ; {
		select {
		case now, ok := <-changes:
			if !ok {
				return
			}
			if now.Leader.Name != "" {
				timeout = nil
			} else if timeout == nil {
				timeout = time.After(s.NoLeaderTimeout)
			}
		case <-timeout:
			s.Member.logger.Debug("no leader; ending the client streams that require one")
			end := endLed
			endLed, timeout = s.renewLed(), nil
			end(ErrNoLeader)
		}
	}
}

// deadlines bounds calls without a timer for each. The calls that begin within a
// sixteenth of the timeout share one context.
type deadlines struct {
	timeout time.Duration
	base    context.Context
	expire  context.CancelFunc // ends every shared context at once
	current atomic.Pointer[sharedDeadline]
}

type sharedDeadline struct {
	ctx    context.Context
	cancel context.CancelFunc
	at     time.Time
}

func (d *deadlines) setTimeout(timeout time.Duration) {
	d.timeout = timeout
	d.base, d.expire = context.WithCancel(context.Background())
}

// Bound returns the context under which a call should wait for the cluster: its
// own if that ends soon enough, and otherwise a shared one. A call that is
// canceled while it waits under a shared context keeps its place until the cluster
// answers or the timeout passes.
func (d *deadlines) Bound(ctx context.Context) context.Context {
	limit := time.Now().Add(d.timeout)
	if own, ok := ctx.Deadline(); ok && own.Before(limit) || ctx.Err() != nil {
		return ctx
	}
	for {
		current := d.current.Load()
		if current != nil && !current.at.Before(limit) {
			return current.ctx
		}
		next := &sharedDeadline{at: limit.Add(d.timeout / 16)}
		next.ctx, next.cancel = context.WithDeadline(d.base, next.at)
		if !d.current.CompareAndSwap(current, next) {
			next.cancel()
		}
	}
}
