package etcdapi

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

const (
	// smallInflaters is how many messages are inflated at once, as far as smallBytes.
	smallInflaters = 16
	// inflationRoom is for those that go beyond. Each counts as the largest that there can be.
	inflationRoom = 64 << 20
	// unhurriedBytes is how much may be read whole at once. Each piece costs a round trip, but
	// without pieces a sender that has stalled keeps its room for all of messageTimeout.
	unhurriedBytes = mediumRoom / 8
)

// A wireStream is the stream beneath a gRPC call. gRPC has no hook between a message's length
// and its bytes, nor before it inflates them, so messages are read from here and not by RecvMsg.
// gRPC does not promise these methods. Every call fails if an upgrade takes one away.
type wireStream interface {
	ReadMessageHeader(header []byte) error
	// Read lets the client send n bytes beyond the stream's window.
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
	// WriteStatus ends the call, and with it a Read.
	WriteStatus(*status.Status) error
}

var (
	errNoWireStream = status.Error(codes.Internal, "synod: this build's gRPC library does not let requests be read")
	errNoRequest    = status.Error(codes.Internal, "synod: the call ended before its request did")
)

// A receiver reads the messages of gRPC calls.
type receiver struct {
	*backend
	intake *intake
	// Nobody waits for this.
	unhurried *semaphore.Weighted
	// Whoever holds one of these waits for no client.
	inflatingSmall, inflatingLarge *semaphore.Weighted
}

func newReceiver(s *backend) *receiver {
	largest := s.cfg.maxMessageBytes()
	return &receiver{
		backend: s, intake: newIntake(largest, s.cfg.pieceTimeout), unhurried: semaphore.NewWeighted(unhurriedBytes),
		inflatingSmall: semaphore.NewWeighted(smallInflaters), inflatingLarge: semaphore.NewWeighted(int64(max(inflationRoom, largest))),
	}
}

// A message is a request on its way from the wire to its handler. It must be freed.
type message struct {
	*receiver
	header [5]byte // whether it is compressed, and its length
	data   mem.BufferSlice
	err    error // why it was not received

	turn     *turn // nil for a small one
	inflated bool  // it has a part of inflatingLarge
}

// admitted stands for the method of a stream, whose caller is admitted before its first message.
const admitted = ""

// next reads the next message of a call to a method. The error is [io.EOF] if the client has no more to send.
func (r *receiver) next(ctx context.Context, method string) *message {
	m := &message{receiver: r, err: errNoWireStream}
	if wire, ok := grpc.ServerTransportStreamFromContext(ctx).(wireStream); ok {
		m.err = m.read(ctx, wire, method)
	}
	if errors.Is(m.err, io.ErrUnexpectedEOF) {
		m.err = errNoRequest
	}
	return m
}

// only is next for a call that must have a request.
func (r *receiver) only(ctx context.Context, method string) *message {
	m := r.next(ctx, method)
	if errors.Is(m.err, io.EOF) {
		m.err = errNoRequest
	}
	return m
}

func (m *message) read(ctx context.Context, wire wireStream, method string) (err error) {
	if err := wire.ReadMessageHeader(m.header[:]); err != nil {
		return err
	}
	format, size := m.header[0], int64(binary.BigEndian.Uint32(m.header[1:]))
	switch largest := m.cfg.maxMessageBytes(); {
	case size > int64(largest):
		return status.Errorf(codes.ResourceExhausted, "grpc: received message larger than max (%d vs. %d)", size, largest)
	case size <= smallBytes: // gRPC holds these bytes, whether or not they are read
		m.data, err = wire.Read(int(size))
	default:
		err = m.readLarge(ctx, wire, int(size))
	}
	switch {
	case errors.Is(err, io.EOF):
		return errNoRequest
	case err != nil || format == 0:
		return err
	}
	compressor := encoding.GetCompressor(wire.RecvCompress())
	if format != 1 || compressor == nil {
		return status.Errorf(codes.Internal, "synod: a message has the format %d, in a call with the encoding %q", format, wire.RecvCompress())
	}
	if method != admitted {
		if _, err := m.admitCaller(ctx, method, false); err != nil {
			return err
		}
	}
	return m.inflate(ctx, compressor)
}

// awaitTurn admits a large message, and waits for room for so many of its bytes.
func (m *message) awaitTurn(ctx context.Context, bytes int) (err error) {
	if err = m.admitLarge(ctx); err == nil {
		m.turn, err = m.intake.reserve(ctx, m.jsonCalls.clientOf(ctx).Conn, bytes)
	}
	return err
}

func (m *message) readLarge(ctx context.Context, wire wireStream, left int) error {
	if err := m.awaitTurn(ctx, left); err != nil {
		return err
	}
	unhurried := m.unhurried.TryAcquire(int64(left))
	if unhurried {
		defer m.unhurried.Release(int64(left))
	}
	return m.turn.receive(unhurried, func(most int) (bool, error) {
		piece, err := wire.Read(min(left, most))
		m.data, left = append(m.data, piece...), left-piece.Len()
		return left == 0, err
	}, func() { _ = wire.WriteStatus(status.Convert(errSlowSender)) }) // it fails if the call has ended already
}

// inflate first takes a message for small, so that one that is waits behind no large one.
func (m *message) inflate(ctx context.Context, compressor encoding.Compressor) error {
	if m.inflatingSmall.Acquire(ctx, 1) != nil {
		return ended(ctx)
	}
	fits, err := m.inflateWithin(compressor, smallBytes)
	if m.inflatingSmall.Release(1); fits || err != nil {
		return err
	}
	if m.turn == nil {
		if err := m.awaitTurn(ctx, m.data.Len()); err != nil {
			return err
		}
	}
	largest := m.cfg.maxMessageBytes()
	if m.inflatingLarge.Acquire(ctx, int64(largest)) != nil {
		return ended(ctx)
	}
	m.inflated = true
	if fits, err = m.inflateWithin(compressor, largest); fits || err != nil {
		return err
	}
	return status.Errorf(codes.ResourceExhausted, "grpc: received message after decompression larger than max %d", largest)
}

// inflateWithin leaves the message as it is unless it fits.
func (m *message) inflateWithin(compressor encoding.Compressor, most int) (fits bool, _ error) {
	compressed := m.data.Reader()
	defer func() { _ = compressed.Close() }() // it never fails
	var data mem.BufferSlice
	inflater, err := compressor.Decompress(compressed)
	if err == nil {
		data, err = mem.ReadAll(io.LimitReader(inflater, int64(most)+1), mem.DefaultBufferPool())
		if pooled, ok := inflater.(io.Closer); ok {
			_ = pooled.Close() // it repeats the error of a read
		}
	}
	if fits = err == nil && data.Len() <= most; fits {
		m.data, data = data, m.data
	}
	if data.Free(); err != nil {
		return false, status.Errorf(codes.Internal, "grpc: failed to decompress the message: %v", err)
	}
	return fits, nil
}

// decode frees the message, so that no room is held while a call waits for the cluster.
func (m *message) decode(into any) error {
	defer m.free()
	if m.err != nil {
		return m.err
	}
	if err := m.codec.Unmarshal(m.data, into); err != nil {
		return status.Errorf(codes.Internal, "grpc: error unmarshalling request: %v", err)
	}
	return nil
}

// free may be called any number of times.
func (m *message) free() {
	m.data.Free()
	if m.inflated {
		m.inflatingLarge.Release(int64(m.cfg.maxMessageBytes()))
	}
	if m.turn != nil {
		m.turn.leave()
	}
	m.data, m.inflated, m.turn = nil, false, nil
}

// A receivingStream takes its messages from a receiver.
type receivingStream struct {
	grpc.ServerStream
	receiver *receiver
	many     bool // the client may send any number
}

func (s receivingStream) RecvMsg(into any) error {
	if s.many {
		return s.receiver.next(s.Context(), admitted).decode(into)
	}
	return s.receiver.only(s.Context(), admitted).decode(into)
}
