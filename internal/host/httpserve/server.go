package httpserve

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/host/netserve"
)

const (
	defaultMaxConns   = 1 << 14
	defaultMaxStreams = 250
	// DefaultMaxHeaderBytes bounds a request's headers, unless the Config does.
	DefaultMaxHeaderBytes = 32 << 10

	headerTimeout = 10 * time.Second
	bodyTimeout   = time.Minute // counted from the start of the request
	idleTimeout   = 5 * time.Minute
)

// Config adjusts a Server. The zero value is ready to use.
type Config struct {
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Rank defaults to [netserve.RankClient].
	Rank     netserve.Rank
	Browsers Browsers
	// GRPC may be nil.
	GRPC *GRPC

	// MaxConns bounds the open connections that are not gRPC's alone, and separately the
	// requests of HTTP/2 that are not gRPC's. The default is 16,384.
	MaxConns int
	// MaxStreams bounds the requests in progress on one HTTP/2 connection. The default is 250.
	MaxStreams int
	// MaxUnread is how many of those may wait with their bodies unread, and not hold up the others.
	MaxUnread int
	// Such a connection is pinged after PingInterval of silence, unless that is zero, and has PingTimeout to answer.
	PingInterval, PingTimeout time.Duration
	// MaxHeaderBytes defaults to [DefaultMaxHeaderBytes].
	MaxHeaderBytes int
	// Timeout, unless zero, bounds each whole request, each whole reply, and the
	// wait between them. It is for routes that never stream.
	Timeout time.Duration
}

// A Server is an HTTP server with bounds on what its clients can hold.
type Server struct {
	cfg            Config
	http           http.Server
	handoff        *netserve.Handoff
	conns, streams allowance

	accepting     context.Context // ends when Shutdown begins
	stopAccepting context.CancelFunc
	uncut         context.Context // ends when Shutdown waits no longer
	cutOff        context.CancelFunc
	serving       sync.WaitGroup
}

// New returns a server of routes. The caller must call Shutdown.
func New(routes http.Handler, cfg Config) *Server {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.Rank = cmp.Or(cfg.Rank, netserve.RankClient)
	cfg.MaxConns = cmp.Or(cfg.MaxConns, defaultMaxConns)
	cfg.MaxStreams = cmp.Or(cfg.MaxStreams, defaultMaxStreams)
	s := &Server{cfg: cfg, conns: allowance{most: int64(cfg.MaxConns)}, streams: allowance{most: int64(cfg.MaxConns)}}
	s.uncut, s.cutOff = context.WithCancel(context.Background())
	s.accepting, s.stopAccepting = context.WithCancel(context.Background())
	s.handoff = netserve.NewHandoff(s.accepting, &net.TCPAddr{})
	s.http = http.Server{
		Handler:           cfg.Browsers.guard(s.routeStreams(routes)),
		MaxHeaderBytes:    cmp.Or(cfg.MaxHeaderBytes, DefaultMaxHeaderBytes),
		ReadHeaderTimeout: cmp.Or(cfg.Timeout, headerTimeout),
		ReadTimeout:       cmp.Or(cfg.Timeout, bodyTimeout),
		IdleTimeout:       cmp.Or(cfg.Timeout, idleTimeout),
		WriteTimeout:      cfg.Timeout,
		ErrorLog:          slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
		ConnContext:       s.follow,
		Protocols:         new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: cfg.MaxStreams, SendPingTimeout: cfg.PingInterval, PingTimeout: cfg.PingTimeout,
			MaxReceiveBufferPerStream: streamWindow, MaxReadFrameSize: frameBytes,
			MaxReceiveBufferPerConnection: connectionWindow + cfg.MaxUnread*streamWindow,
		},
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)           // any TLS is below an httpConn, where net/http does not see it
	s.serving.Go(func() { _ = s.http.Serve(s.handoff) }) // a handoff fails only by closing
	return s
}

// ServePage serves a loopback listener until ctx ends, and then closes that. It
// admits no other origin, and no name but localhost.
func ServePage(ctx context.Context, l net.Listener, page http.Handler) error {
	s := New(page, Config{Browsers: Browsers{Fixed: true}})
	defer s.Shutdown(ctx)
	defer context.AfterFunc(ctx, s.stopAccepting)()
	return s.Serve(l)
}

// Shutdown lets the requests in progress finish until ctx ends, and then cuts them off.
func (s *Server) Shutdown(ctx context.Context) {
	s.stopAccepting()
	defer s.cutOff()
	defer context.AfterFunc(ctx, s.cutOff)()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // it can only fail to close the handoff
	}
	s.serving.Wait()
}

// An allowance counts things of which there may be only so many.
type allowance struct {
	most  int64
	taken atomic.Int64
}

func (a *allowance) take() bool {
	if a.taken.Add(1) > a.most {
		a.giveBack()
		return false
	}
	return true
}

func (a *allowance) giveBack() { a.taken.Add(-1) }
