package etcdapi

import (
	"sync"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// A budgetCodec is gRPC's own codec, except that it releases a reply's share once the
// reply has been written to the connection. A handler returns long before that.
type budgetCodec struct {
	encoding.CodecV2
	budget *replyBudget
}

func (b *replyBudget) codec() encoding.CodecV2 {
	return budgetCodec{encoding.GetCodecV2(grpcproto.Name), b}
}

// budgeted returns a reply that a handler must go on to return, and ties s to it.
func budgeted[R proto.Message](b *replyBudget, s *share, reply R) R {
	if s != nil && !s.json {
		b.unsent.Store(reply, s)
	}
	return reply
}

func (c budgetCodec) Marshal(v any) (mem.BufferSlice, error) {
	if _, ok := c.budget.unsent.Load(v); !ok {
		return c.CodecV2.Marshal(v)
	}
	found, _ := c.budget.unsent.LoadAndDelete(v)
	s := found.(*share)
	data, err := proto.Marshal(v.(proto.Message))
	if err != nil || mem.IsBelowBufferPoolingThreshold(cap(data)) { // gRPC gives no such buffer back
		s.release()
	}
	return mem.BufferSlice{&replyBuffer{Buffer: mem.NewBuffer(&data, sharePool{share: s}), share: s}}, err
}

// A replyBuffer notices a call that was canceled as its reply was being queued. gRPC may
// drop such a reply without giving it back, which would hold up the connection's next ones.
type replyBuffer struct {
	mem.Buffer
	share  *share
	queued sync.Once
}

// Free is first called after the reply was queued, and before gRPC itself ends the call.
func (b *replyBuffer) Free() {
	b.queued.Do(func() {
		if b.share.call.Err() != nil {
			b.share.release()
		}
	})
	b.Buffer.Free()
}

// A sharePool is where gRPC gives back the buffer of one reply.
type sharePool struct {
	mem.NopBufferPool
	share *share
}

func (p sharePool) Put(*[]byte) { p.share.release() }
