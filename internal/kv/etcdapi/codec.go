package etcdapi

import (
	"sync/atomic"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// A codec is gRPC's own, except that it takes replies that are encoded already, and counts the bytes that pass.
type codec struct {
	encoding.CodecV2
	received, sent atomic.Uint64 // bytes of messages, uncompressed
}

func newCodec() *codec { return &codec{CodecV2: encoding.GetCodecV2(grpcproto.Name)} }

// Unmarshal drops unknown fields. A stream holds its requests, hundreds of them if they are
// keepalives, and with gzip a client could fill each with megabytes at no cost to itself.
func (c *codec) Unmarshal(data mem.BufferSlice, v any) error {
	c.received.Add(uint64(data.Len()))
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	return proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(whole.ReadOnlyData(), v.(proto.Message))
}

func (c *codec) Marshal(v any) (data mem.BufferSlice, err error) {
	if reply, ok := v.(*encoded); ok {
		data = reply.parts
	} else {
		data, err = c.CodecV2.Marshal(v)
	}
	c.sent.Add(uint64(data.Len()))
	return data, err
}
