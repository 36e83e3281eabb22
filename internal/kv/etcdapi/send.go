package etcdapi

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// progressBytes is about how much of a reply a client must take to be seen to read.
const progressBytes = 32 << 10

// An encoded is a reply in its bytes. A handler returns, and gRPC queues the reply, long
// before that has been written to the connection. Its share lasts until then.
type encoded struct {
	parts mem.BufferSlice
	// share may be nil. If it covers the next reply too, that one releases it.
	share      *member.Share
	coversNext bool
	// written, unless nil, is called once gRPC has let go of the reply. If the call breaks, it may not be.
	written func()
	events  int // of a watch
	// unfollow, unless nil, stops the share from being released when the connection closes.
	unfollow func() bool
}

func (e *encoded) release() {
	if e.share.Release(); e.unfollow != nil {
		e.unfollow()
	}
}

// A latestShare is that of a stream's last reply to have one.
type latestShare = atomic.Pointer[member.Share]

// clientOf takes an HTTP request for a connection, since the gateway's one serves all its clients.
func (j *jsonCalls) clientOf(call context.Context) (client member.Client) {
	if request := j.behind(call); request != nil {
		return member.Client{Conn: request.name, Copies: jsonCopies}
	}
	if p, ok := peer.FromContext(call); ok {
		client.Conn = connName(p.Addr)
		if info, ok := p.AuthInfo.(connInfo); ok {
			client.HangUp = info.hangUp
		}
	}
	return client
}

// leaveUncompressed is for a call with a large reply, a compressed copy of which would wait for the
// client and count against nothing. It does nothing once the call has had a reply.
func leaveUncompressed(call context.Context) { _ = grpc.SetSendCompressor(call, encoding.Identity) }

// send sends a call's nth reply, which is an *encoded or a generated message. For a unary call, latest is nil.
func (s *backend) send(stream grpc.ServerStream, nth int, latest *latestShare, reply any) error {
	call := stream.Context()
	if message, generated := reply.(proto.Message); generated {
		share, err := s.Replies.Reserve(call, store.Weight{Own: int64(proto.Size(message))})
		if share == nil {
			if err != nil {
				return memberError(err)
			}
			return stream.SendMsg(message)
		}
		data, err := proto.Marshal(message)
		if err != nil {
			share.Release()
			return err
		}
		reply = &encoded{parts: mem.BufferSlice{mem.SliceBuffer(data)}, share: share}
	}
	e := reply.(*encoded)
	share := e.share
	if share != nil {
		s.followShare(call, nth, latest, e)
	}
	if e.written != nil || e.share != nil {
		last := &e.parts[len(e.parts)-1]
		*last = &lastPart{Buffer: *last, reply: e}
	}
	err := stream.SendMsg(e)
	if err != nil || call.Err() != nil { // gRPC may drop the reply of a canceled call without a word
		share.Release() // even one that a JSON call has taken over
		e.release()
	}
	return err
}

func (s *backend) followShare(call context.Context, nth int, latest *latestShare, e *encoded) {
	if request := s.jsonCalls.behind(call); request != nil {
		if !e.coversNext {
			request.hold(nth, e.share)
		}
		e.share = nil
		return
	}
	leaveUncompressed(call)
	if p, ok := peer.FromContext(call); ok && !e.coversNext {
		if info, ok := p.AuthInfo.(connInfo); ok {
			e.unfollow = context.AfterFunc(info.conn.open, e.share.Release)
		}
	}
	if e.share.Progress(); latest != nil {
		latest.Store(e.share)
	}
	unwatched := 0
	for i, part := range e.parts {
		if unwatched += part.Len(); unwatched >= progressBytes || i == 0 {
			e.parts[i], unwatched = watchedPart{part, e.share, latest}, 0
		}
	}
}

// A watchedPart is read by gRPC whenever it has room to write some of it.
type watchedPart struct {
	mem.Buffer
	share  *member.Share
	latest *latestShare // may be nil
}

// ReadOnlyData counts for the stream's next reply too, which the client cannot take before this one.
func (p watchedPart) ReadOnlyData() []byte {
	if p.share.Progress(); p.latest != nil {
		if next := p.latest.Load(); next != p.share {
			next.Progress()
		}
	}
	return p.Buffer.ReadOnlyData()
}

// A lastPart is freed by gRPC when all of its reply has been written.
type lastPart struct {
	mem.Buffer
	reply *encoded
	extra atomic.Int32 // references beyond the first
}

func (p *lastPart) Ref() { p.extra.Add(1) }

func (p *lastPart) Free() {
	if p.extra.Add(-1) >= 0 {
		return
	}
	if !p.reply.coversNext {
		p.reply.release()
	}
	if p.reply.written != nil {
		p.reply.written()
	}
}

// A sendingStream passes its messages to send.
type sendingStream struct {
	grpc.ServerStream
	backend *backend
	sent    int
	latest  latestShare
}

func (s *sendingStream) SendMsg(reply any) error {
	s.sent++
	return s.backend.send(s.ServerStream, s.sent, &s.latest, reply)
}
