package member

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/calls"
)

const (
	// A reply of up to smallReplyBytes never waits.
	smallReplyBytes = 64 << 10
	// One of up to mediumReplyBytes, such as any one key, never waits behind a larger one.
	// Those that are being built or sent have mediumPoolBytes, and each connection a quarter of that.
	mediumReplyBytes = 2 << 20
	mediumPoolBytes  = 32 << 20
	// largePoolBytes bounds the other replies. One that is larger still has the pool to itself.
	largePoolBytes = 64 << 20
	// maxReplyWait bounds the wait for room, during which a call keeps old history in
	// memory. A reply that is still unsent after as long again stops counting.
	maxReplyWait = 2 * time.Minute
)

// A ReplyBudget makes large replies take turns, so that memory does not grow with the number of calls.
//
// A reply counts against the member, and against its connection. If its client has not
// taken it after the timeout, it counts against the connection alone. So a connection that
// is not read goes on holding up its own calls, and no others.
type ReplyBudget struct {
	medium, large *replyPool
	timeout       time.Duration
	clientOf      func(call context.Context) Client
}

// A replyPool is the room for the replies of one class of size.
type replyPool struct {
	member    *semaphore.Weighted
	connBytes int64

	mu    sync.Mutex
	conns map[string]*connBudget // by name
}

type connBudget struct {
	*semaphore.Weighted
	calls int // that hold a share or wait for one
}

func newReplyBudget(timeout time.Duration, clientOf func(context.Context) Client) *ReplyBudget {
	return &ReplyBudget{
		medium: newReplyPool(mediumPoolBytes, mediumPoolBytes/4), large: newReplyPool(largePoolBytes, largePoolBytes),
		timeout: timeout, clientOf: clientOf,
	}
}

func newReplyPool(memberBytes, connBytes int64) *replyPool {
	return &replyPool{member: semaphore.NewWeighted(memberBytes), connBytes: connBytes, conns: map[string]*connBudget{}}
}

// A Client is whom a reply is for.
type Client struct {
	// Conn names its connection.
	Conn string
	// Copies is how many copies of a reply its front end holds on the way, if more than one.
	Copies int64
}

// A Share is one reply's part of the budget. A nil one stands for a small reply.
type Share struct{ giveBack func() }

// Release may be called any number of times.
func (s *Share) Release() {
	if s != nil {
		s.giveBack()
	}
}

// Reserve waits until there is room for a reply to a call.
func (b *ReplyBudget) Reserve(call context.Context, bytes int64) (*Share, error) {
	if bytes <= smallReplyBytes {
		return nil, nil
	}
	pool := b.large
	if bytes <= mediumReplyBytes {
		pool = b.medium
	}
	client := b.clientOf(call)
	bytes = min(bytes*max(client.Copies, 1), pool.connBytes)
	conn := pool.join(client.Conn)
	if err := acquireBoth(call, conn.Weighted, pool.member, bytes); err != nil {
		pool.leave(client.Conn, conn)
		return nil, err
	}
	freeMember := sync.OnceFunc(func() { pool.member.Release(bytes) })
	freeConn := sync.OnceFunc(func() { conn.Release(bytes); pool.leave(client.Conn, conn) })
	// A front end may never learn that a broken connection has dropped a reply, so the second timer is needed too.
	overdue, abandoned := time.AfterFunc(b.timeout, freeMember), time.AfterFunc(maxReplyWait, freeConn)
	return &Share{giveBack: func() {
		overdue.Stop()
		abandoned.Stop()
		freeMember()
		freeConn()
	}}, nil
}

func acquireBoth(call context.Context, first, second *semaphore.Weighted, bytes int64) error {
	ctx, cancel := context.WithTimeout(call, maxReplyWait)
	defer cancel()
	if first.Acquire(ctx, bytes) == nil {
		if second.Acquire(ctx, bytes) == nil {
			return nil
		}
		first.Release(bytes)
	}
	if call.Err() != nil {
		return calls.ErrReplyAbandoned
	}
	return synod.ErrResultLost
}

func (p *replyPool) join(client string) *connBudget {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn := p.conns[client]
	if conn == nil {
		conn = &connBudget{Weighted: semaphore.NewWeighted(p.connBytes)}
		p.conns[client] = conn
	}
	conn.calls++
	return conn
}

func (p *replyPool) leave(client string, conn *connBudget) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if conn.calls--; conn.calls == 0 {
		delete(p.conns, client)
	}
}

// Conns returns how many connections hold a share or wait for one. One may count for each class of size.
func (b *ReplyBudget) Conns() (n int) {
	for _, p := range []*replyPool{b.medium, b.large} {
		p.mu.Lock()
		n += len(p.conns)
		p.mu.Unlock()
	}
	return n
}
