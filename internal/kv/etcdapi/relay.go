package etcdapi

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"

	"google.golang.org/grpc/test/bufconn"

	"github.com/synod/synod/internal/host/netserve"
)

// relayHost is where a relay says that it sends calls. Nothing looks it up.
const relayHost = "relay"

// relayTo returns what serves the gRPC calls of a connection that net/http has. It is a proxy,
// with a connection of its own to the gRPC server, in memory. gRPC could serve them as an
// http.Handler, but would then buffer all that a client sends, and cut calls off at a shutdown.
func relayTo(server *netserve.Handoff) func(context.Context, net.Conn) http.Handler {
	return func(open context.Context, client net.Conn) http.Handler {
		transport := &http.Transport{
			Protocols: new(http.Protocols), DisableCompression: true,
			HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: gatewayWindow},
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				return dialInMemory(open, server, client)
			},
		}
		transport.Protocols.SetUnencryptedHTTP2(true)
		conn, err := transport.NewClientConn(open, "http", relayHost+":80")
		if err != nil {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { refuseRelayed(w, r, err) })
		}
		return &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Scheme, r.Out.URL.Host = "http", relayHost
				r.Out.Body = r.In.Body // only closing this ends a stream whose client sends nothing
			},
			Transport: conn, ErrorHandler: refuseRelayed, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		}
	}
}

// refuseRelayed gives what gRPC's clients take for Unavailable. Unless the call was given
// up, the server has stopped taking this connection's calls, so the client needs another.
func refuseRelayed(w http.ResponseWriter, r *http.Request, _ error) {
	if r.Context().Err() == nil {
		w.Header().Set("Connection", "close")
	}
	w.WriteHeader(http.StatusServiceUnavailable)
}

// dialInMemory returns a connection to a server, which takes it for the client's. It closes when open ends.
func dialInMemory(open context.Context, server *netserve.Handoff, client net.Conn) (net.Conn, error) {
	pipe := bufconn.Listen(gatewayWindow)
	context.AfterFunc(open, func() { _ = pipe.Close() }) // it never fails
	go func() {
		if far, err := pipe.Accept(); err == nil {
			server.Give(relayedConn{far, client})
		}
	}()
	near, err := pipe.Dial()
	if err == nil {
		context.AfterFunc(open, func() { _ = near.Close() })
	}
	return near, err
}

// A relayedConn is a [netserve.StandIn], so calls have their client's address and certificate.
type relayedConn struct {
	net.Conn
	client net.Conn
}

func (c relayedConn) StandsFor() net.Conn  { return c.client }
func (c relayedConn) LocalAddr() net.Addr  { return c.client.LocalAddr() }
func (c relayedConn) RemoteAddr() net.Addr { return c.client.RemoteAddr() }
