package etcdapi

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

const (
	// A reply of up to smallReplyBytes never waits.
	smallReplyBytes = 64 << 10
	// One of up to mediumReplyBytes, such as any one key, never waits behind a larger one.
	// Those that are being built or sent have mediumPoolBytes, and each connection a quarter of that.
	mediumReplyBytes = maxMessageBytes
	mediumPoolBytes  = 32 << 20
	// largePoolBytes bounds the other replies. One that is larger still has the pool to itself.
	largePoolBytes = 64 << 20
	// maxReplyWait bounds the wait for room, during which a call keeps old history in
	// memory. A reply that is still unsent after as long again stops counting.
	maxReplyWait = 2 * time.Minute

	// jsonFactor is how many copies of a reply the gateway holds on the way to JSON.
	jsonFactor = 5
	// jsonCallKey is the metadata that names the HTTP request behind a call.
	jsonCallKey = "synod-json-call"
)

// A replyBudget makes large replies take turns, so that memory does not grow with the number of calls.
//
// A reply counts against the member, and against its connection. If its client has not
// taken it after the timeout, it counts against the connection alone. So a connection that
// is not read goes on holding up its own calls, and no others.
type replyBudget struct {
	medium, large *replyPool
	timeout       time.Duration

	unsent    sync.Map // from a reply to its *share, until it is encoded
	jsonCalls sync.Map // from a name to the context of an HTTP request
}

// A replyPool is the room for the replies of one class of size.
type replyPool struct {
	member    *semaphore.Weighted
	connBytes int64

	mu    sync.Mutex
	conns map[string]*connBudget // by the client's address
}

type connBudget struct {
	*semaphore.Weighted
	calls int // that hold a share or wait for one
}

func newReplyBudget(timeout time.Duration) *replyBudget {
	return &replyBudget{
		medium: newReplyPool(mediumPoolBytes, mediumPoolBytes/4), large: newReplyPool(largePoolBytes, largePoolBytes),
		timeout: timeout,
	}
}

func newReplyPool(memberBytes, connBytes int64) *replyPool {
	return &replyPool{member: semaphore.NewWeighted(memberBytes), connBytes: connBytes, conns: map[string]*connBudget{}}
}

// A share is one reply's part of the budget. A nil one stands for a small reply.
type share struct {
	call     context.Context
	giveBack func()
	// json says that it is released when its HTTP request ends, and not when gRPC has sent it.
	json bool
}

// release may be called any number of times.
func (s *share) release() {
	if s != nil {
		s.giveBack()
	}
}

// reserve waits until there is room for a reply.
func (b *replyBudget) reserve(call context.Context, bytes int64) (*share, error) {
	if bytes <= smallReplyBytes {
		return nil, nil
	}
	pool := b.large
	if bytes <= mediumReplyBytes {
		pool = b.medium
	}
	client, request := b.clientOf(call)
	if request != nil {
		bytes *= jsonFactor
	}
	bytes = min(bytes, pool.connBytes)
	conn := pool.join(client)
	if err := acquireBoth(call, conn.Weighted, pool.member, bytes); err != nil {
		pool.leave(client, conn)
		return nil, err
	}
	freeMember := sync.OnceFunc(func() { pool.member.Release(bytes) })
	freeConn := sync.OnceFunc(func() { conn.Release(bytes); pool.leave(client, conn) })
	// gRPC does not say when a broken connection has dropped a reply, so the second timer is needed too.
	overdue, abandoned := time.AfterFunc(b.timeout, freeMember), time.AfterFunc(maxReplyWait, freeConn)
	s := &share{call: call, json: request != nil, giveBack: func() {
		overdue.Stop()
		abandoned.Stop()
		freeMember()
		freeConn()
	}}
	if s.json {
		context.AfterFunc(request, s.release)
	}
	return s, nil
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
		return rpctypes.ErrGRPCTimeout
	}
	return errResultLost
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

// clientOf names a call's connection. For a call from the gateway, whose one connection
// serves all its clients, it names the HTTP request and returns its context too.
func (b *replyBudget) clientOf(call context.Context) (name string, request context.Context) {
	for _, name := range metadata.ValueFromIncomingContext(call, jsonCallKey) {
		if request, ok := b.jsonCalls.Load(name); ok {
			return name, request.(context.Context)
		}
	}
	if p, ok := peer.FromContext(call); ok {
		name = p.Addr.String()
	}
	return name, nil
}

// followJSON lets the call that r leads to keep its share until r has been answered.
func (b *replyBudget) followJSON(r *http.Request) (forget func()) {
	name := rand.Text()
	b.jsonCalls.Store(name, r.Context())
	r.Header.Set(runtime.MetadataHeaderPrefix+jsonCallKey, name)
	return func() { b.jsonCalls.Delete(name) }
}
