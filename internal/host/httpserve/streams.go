package httpserve

import (
	"context"
	"net"
	"net/http"
	"strings"
	"time"
)

// What one HTTP/2 stream, and one connection, may have sent that no route has read.
const (
	streamWindow     = 256 << 10
	connectionWindow = 2 << 20
)

// GRPC is a gRPC server that shares a port. It bounds its own calls and connections.
type GRPC struct {
	// Take is given each connection that is gRPC's alone.
	Take func(net.Conn)
	// Relay returns what serves the gRPC calls of a connection that may carry other
	// requests too. The context ends when that closes.
	Relay func(open context.Context, client net.Conn) http.Handler
}

func isGRPC(contentType string) bool { return strings.HasPrefix(contentType, "application/grpc") }

// routeStreams sends each request of HTTP/2 where its content type says. It gives those
// that are not gRPC's the bounds that HTTP/1 has from its connections.
func (s *Server) routeStreams(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.ProtoMajor != 2:
			routes.ServeHTTP(w, r)
		case s.cfg.GRPC != nil && isGRPC(r.Header.Get("Content-Type")):
			_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // HTTP/2 can; a stream's requests have no end
			connOf(r).relay().ServeHTTP(w, r)
		case s.streams.take():
			defer s.streams.giveBack()
			if connOf(r).paced {
				paced := pacedStream{w, http.NewResponseController(w)}
				defer paced.allow(writeTimeout) // for what is still buffered
				w = paced
			}
			routes.ServeHTTP(w, r)
		default:
			http.Error(w, "synod: too many requests are in progress", http.StatusTooManyRequests)
		}
	})
}

// A pacedStream ends a reply that its client leaves unread on a connection that it goes on reading.
type pacedStream struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (p pacedStream) allow(d time.Duration) { _ = p.control.SetWriteDeadline(time.Now().Add(d)) }

// rest lifts the deadline, which under HTTP/2 would end a stream that has nothing to write.
func (p pacedStream) rest() { _ = p.control.SetWriteDeadline(time.Time{}) }

func (p pacedStream) Write(b []byte) (int, error) {
	defer p.rest()
	return writePaced(p.ResponseWriter.Write, p.control.SetWriteDeadline, b)
}

func (p pacedStream) Flush() {
	defer p.rest()
	p.allow(writeTimeout)
	_ = p.control.Flush() // the next write fails too
}

// Unwrap is for [http.ResponseController].
func (p pacedStream) Unwrap() http.ResponseWriter { return p.ResponseWriter }
