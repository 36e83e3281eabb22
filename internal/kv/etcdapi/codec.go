package etcdapi

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/member"
)

const (
	// jsonCopies is how many copies of a reply the gateway holds on the way to JSON.
	jsonCopies = 5
	// jsonCallKey is the metadata that names the HTTP request behind a call.
	jsonCallKey = "synod-json-call"
)

// A budgetCodec is gRPC's own codec, except that it releases a reply's share once the
// reply has been written to the connection. A handler returns long before that. It also
// counts the bytes that pass.
type budgetCodec struct {
	encoding.CodecV2
	received, sent atomic.Uint64 // bytes of messages, uncompressed
	unsent         sync.Map      // from a reply to its unsentReply, until it is encoded
	jsonCalls      sync.Map      // from a name to the context of an HTTP request
}

type unsentReply struct {
	call  context.Context
	share *member.Share
}

func newBudgetCodec() *budgetCodec { return &budgetCodec{CodecV2: encoding.GetCodecV2(grpcproto.Name)} }

// followJSON lets the call that r leads to keep its share until r has been answered.
func (c *budgetCodec) followJSON(r *http.Request) (forget func()) {
	name := rand.Text()
	c.jsonCalls.Store(name, r.Context())
	r.Header.Set(runtime.MetadataHeaderPrefix+jsonCallKey, name)
	return func() { c.jsonCalls.Delete(name) }
}

// requestOf returns the name and context of the HTTP request behind a call, if there is one.
func (c *budgetCodec) requestOf(call context.Context) (string, context.Context) {
	for _, name := range metadata.ValueFromIncomingContext(call, jsonCallKey) {
		if request, ok := c.jsonCalls.Load(name); ok {
			return name, request.(context.Context)
		}
	}
	return "", nil
}

// clientOf takes an HTTP request for a connection, since the gateway's one serves all its clients.
func (c *budgetCodec) clientOf(call context.Context) member.Client {
	if name, request := c.requestOf(call); request != nil {
		return member.Client{Conn: name, Copies: jsonCopies}
	}
	if p, ok := peer.FromContext(call); ok {
		return member.Client{Conn: connName(p.Addr)}
	}
	return member.Client{}
}

// budgeted returns a reply that a handler must go on to return. It has s released when
// gRPC has sent that or, for a call from the gateway, when the HTTP request ends.
func budgeted[R proto.Message](call context.Context, c *budgetCodec, s *member.Share, reply R) R {
	if s == nil {
		return reply
	}
	if _, request := c.requestOf(call); request != nil {
		context.AfterFunc(request, s.Release)
	} else {
		// A compressed copy would wait for the client, and count against nothing.
		_ = grpc.SetSendCompressor(call, encoding.Identity) // it fails only once headers are sent
		c.unsent.Store(reply, unsentReply{call, s})
	}
	return reply
}

// Unmarshal drops unknown fields. A stream holds its requests, hundreds of them if they are
// keepalives, and with gzip a client could fill each with megabytes at no cost to itself.
func (c *budgetCodec) Unmarshal(data mem.BufferSlice, v any) error {
	c.received.Add(uint64(data.Len()))
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	return proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(whole.ReadOnlyData(), v.(proto.Message))
}

func (c *budgetCodec) Marshal(v any) (mem.BufferSlice, error) {
	data, err := c.encode(v)
	c.sent.Add(uint64(data.Len()))
	return data, err
}

func (c *budgetCodec) encode(v any) (mem.BufferSlice, error) {
	if _, ok := c.unsent.Load(v); !ok {
		return c.CodecV2.Marshal(v)
	}
	found, _ := c.unsent.LoadAndDelete(v)
	u := found.(unsentReply)
	data, err := proto.Marshal(v.(proto.Message))
	if err != nil || mem.IsBelowBufferPoolingThreshold(cap(data)) { // gRPC gives no such buffer back
		u.share.Release()
	}
	return mem.BufferSlice{&replyBuffer{Buffer: mem.NewBuffer(&data, sharePool{share: u.share}), unsentReply: u}}, err
}

// A replyBuffer notices a call that was canceled as its reply was being queued. gRPC may
// drop such a reply without giving it back, which would hold up the connection's next ones.
type replyBuffer struct {
	mem.Buffer
	unsentReply
	queued sync.Once
}

// Free is first called after the reply was queued, and before gRPC itself ends the call.
func (b *replyBuffer) Free() {
	b.queued.Do(func() {
		if b.call.Err() != nil {
			b.share.Release()
		}
	})
	b.Buffer.Free()
}

// A sharePool is where gRPC gives back the buffer of one reply.
type sharePool struct {
	mem.NopBufferPool
	share *member.Share
}

func (p sharePool) Put(*[]byte) { p.share.Release() }
