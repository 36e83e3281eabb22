package httpserve

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/synod/synod/internal/host/netserve"
)

const (
	// A client that has made no request after sniffTimeout, or sniffBytes, is taken for one of gRPC.
	sniffTimeout = 2 * time.Second
	sniffBytes   = 128 << 10

	// These are HTTP/2's, until settings change them.
	frameHeaderBytes = 9
	frameBytes       = 16 << 10
	headerTableBytes = 4 << 10
)

// divide passes on a connection that has not begun as HTTP/1 does. gRPC is fastest with
// a connection to itself, so it gets each that is not expected to carry anything else.
func (s *Server) divide(conn net.Conn) {
	secure, ok := netserve.Accepted(conn).(*tls.Conn)
	if !ok {
		s.cfg.GRPC.Take(conn)
		return
	}
	// gRPC's libraries offer h2 alone. A client that offers more may be a proxy, which mixes requests.
	if hello, ok := secure.NetConn().(interface{ OffersHTTP1() bool }); ok && hello.OffersHTTP1() {
		s.take(conn)
		return
	}
	var seen bytes.Buffer
	if other := s.sniff(conn, &seen); other {
		s.take(newUnacknowledged(netserve.Rewind(conn, seen.Bytes())))
	} else {
		s.cfg.GRPC.Take(netserve.Rewind(conn, seen.Bytes()))
	}
}

// sniff reports whether a connection's first request is other than a gRPC call, and adds all
// that it reads to seen. It sends settings, since gRPC's clients make no call until they have some.
func (s *Server) sniff(conn net.Conn, seen *bytes.Buffer) (other bool) {
	_ = conn.SetDeadline(time.Now().Add(sniffTimeout)) // a closed connection fails its read
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	defer context.AfterFunc(s.accepting, func() { _ = conn.SetReadDeadline(time.Now()) })()

	in := io.TeeReader(io.LimitReader(conn, sniffBytes), seen)
	frames := http2.NewFramer(conn, in)
	frames.SetMaxReadFrameSize(frameBytes)
	frames.ReadMetaHeaders, frames.MaxHeaderListSize = hpack.NewDecoder(headerTableBytes, nil), sniffBytes
	if _, err := io.CopyN(io.Discard, in, int64(len(http2.ClientPreface))); err != nil ||
		frames.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: uint32(s.cfg.MaxStreams)}) != nil {
		return false
	}
	for {
		switch frame, _ := frames.ReadFrame(); frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			return !slices.ContainsFunc(frame.Fields, func(f hpack.HeaderField) bool { return f.Name == "content-type" && isGRPC(f.Value) })
		case *http2.SettingsFrame, *http2.WindowUpdateFrame, *http2.PriorityFrame:
		default: // a ping must not wait, and an error is for the server to meet again
			return false
		}
	}
}

// An unacknowledged connection lacks the acknowledgement of the settings that sniff sent.
// net/http hangs up on one that it has not asked for, whereas gRPC ignores it.
type unacknowledged struct {
	net.Conn
	frame   io.Reader // the rest of the present one
	dropped bool
}

func newUnacknowledged(conn net.Conn) *unacknowledged {
	return &unacknowledged{Conn: conn, frame: io.LimitReader(conn, int64(len(http2.ClientPreface)))}
}

func (c *unacknowledged) Read(p []byte) (int, error) {
	for !c.dropped {
		if n, err := c.frame.Read(p); !errors.Is(err, io.EOF) {
			return n, err
		} else if n > 0 {
			return n, nil
		}
		raw := bytes.NewBuffer(make([]byte, 0, frameHeaderBytes))
		header, err := http2.ReadFrameHeader(io.TeeReader(c.Conn, raw))
		if err != nil {
			return 0, err
		}
		c.dropped = header.Type == http2.FrameSettings && header.Flags.Has(http2.FlagSettingsAck) && header.Length == 0
		c.frame = io.MultiReader(raw, io.LimitReader(c.Conn, int64(header.Length)))
	}
	return c.Conn.Read(p)
}

// StandsFor implements [netserve.StandIn].
func (c *unacknowledged) StandsFor() net.Conn { return c.Conn }
