package etcdapi

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // for the clients that ask for it
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/etcdapi/response"
	"github.com/synod/synod/internal/kv/member"
)

// Version is the etcd release whose behaviour is served. Clients choose features
// by it, and some refuse anything but plain digits.
const Version = "3.7.4"

const (
	// Workers keep their grown stacks from call to call. When all are busy, a
	// call gets a goroutine of its own.
	streamWorkers  = 512
	gatewayWorkers = 128
	// Fixed windows spare the pings with which gRPC would otherwise size them.
	// A stream's is all that a client can send of a request that waits for its turn.
	streamWindow     = smallBytes
	connectionWindow = 4 << 20

	// settingsTimeout is how long a client that has begun HTTP/2 has to finish its
	// preface. gRPC does not stop while it waits for one.
	settingsTimeout = 5 * time.Second

	// flushGrace is how long Shutdown lets finished calls' replies drain.
	flushGrace = time.Second
)

// The defaults of a [Config]'s limits on one request, which are etcd's.
const (
	// DefaultMaxTxnOps bounds each list of a transaction. A nested one has only what
	// the longest list of its parent leaves over.
	DefaultMaxTxnOps       = 128
	DefaultMaxRequestBytes = 3 << 19 // 1.5 MiB
)

// MostRequestBytes is as high as the limit on a request may be set.
const MostRequestBytes = 64 << 20

// messageSlack is how much more gRPC lets in, so that a request that is a little too large gets etcd's error and not gRPC's.
const messageSlack = 512 << 10

// Config adjusts a Server. The zero value is ready to use.
type Config struct {
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Limits count only unary calls as calls.
	member.Limits
	// ProgressInterval is how often a quiet watcher that asked for progress
	// notices gets one. The default is 10 minutes.
	ProgressInterval time.Duration
	// MaxTxnOps bounds each list of a transaction. The default is [DefaultMaxTxnOps].
	MaxTxnOps int
	// MaxRequestBytes bounds a write. The default is [DefaultMaxRequestBytes].
	MaxRequestBytes int
	// MaxStreams bounds the open keepalive streams, and separately all others. The default is 32,768.
	MaxStreams int
	// MaxHTTPConns bounds the HTTP connections of clients, and separately those of monitors. The default is 16,384.
	MaxHTTPConns int
	Conns        Conns
	Changes      Changes
	// PeerTLS says that the members talk TLS, for the scheme of their peer URLs.
	PeerTLS bool
	Web     Web
	Auth    Auth

	pieceTimeout time.Duration // tests shorten it
}

func (c Config) withDefaults() Config {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.ProgressInterval = cmp.Or(c.ProgressInterval, 10*time.Minute)
	c.MaxTxnOps = cmp.Or(c.MaxTxnOps, DefaultMaxTxnOps)
	c.MaxRequestBytes = cmp.Or(c.MaxRequestBytes, DefaultMaxRequestBytes)
	c.MaxStreams = cmp.Or(c.MaxStreams, 1<<15)
	c.pieceTimeout = cmp.Or(c.pieceTimeout, pieceTimeout)
	return c
}

// maxMessageBytes bounds any message from a client, once it has been inflated.
func (c Config) maxMessageBytes() int { return c.MaxRequestBytes + messageSlack }

// A Server answers etcd's clients on behalf of one member.
type Server struct {
	*backend
	// The gateway has one connection for all its clients. So it has a gRPC server
	// of its own, with the same services and none of the rules of [Conns].
	grpc, gatewayGRPC   *grpc.Server
	gateway             *gateway
	receiver            *receiver
	web, apart, monitor *httpserve.Server
	meters              *meters
	background          sync.WaitGroup
}

// A backend is all that a service may touch.
type backend struct {
	*member.Session
	Authenticator *member.Authenticator

	node      *synod.Node // the member's
	cfg       Config
	codec     *codec
	jsonCalls *jsonCalls
	gate      *admission.Gate
}

func (s *backend) headerAt(revision int64) response.Header {
	status := s.node.Status()
	return response.Header{Cluster: status.ClusterID, Member: status.Self.ID, Revision: revision, Term: status.Term}
}

// header is headerAt for a generated message.
func (s *backend) header(revision int64) *pb.ResponseHeader {
	h := s.headerAt(revision)
	return &pb.ResponseHeader{ClusterId: h.Cluster, MemberId: h.Member, Revision: h.Revision, RaftTerm: h.Term}
}

func (s *backend) localHeader() *pb.ResponseHeader { return s.header(s.Member.Usage().Revision) }

// New returns a server for m. The caller must call Shutdown.
func New(m *member.Member, cfg Config) *Server {
	json := new(jsonCalls)
	s := &Server{backend: &backend{Session: m.Open(cfg.Limits, json.clientOf), node: m.Node, cfg: cfg.withDefaults(), codec: newCodec(), jsonCalls: json}}
	s.gate, s.Authenticator = s.NewGate(s.cfg.MaxStreams), s.NewAuthenticator(cfg.Auth.AuthSettings)
	meters, metrics := newMetrics(s.backend)
	conns := s.cfg.Conns.withDefaults(2 * (s.MaxCalls + 2*s.cfg.MaxStreams))
	s.meters, s.receiver = meters, newReceiver(s.backend)
	s.grpc, s.gatewayGRPC = s.newGRPC(streamWorkers, append(conns.options(), grpc.Creds(newListenersTLS()))...), s.newGRPC(gatewayWorkers)
	s.register(dispatcher{[]*grpc.Server{s.grpc, s.gatewayGRPC}, s.receiver, meters.calls(s.admitCall), meters.streams(s.admitStream)})
	meters.cover(s.grpc.GetServiceInfo())

	rpcConns := netserve.NewHandoff(context.Background(), &net.TCPAddr{})
	s.background.Go(func() { _ = s.grpc.Serve(rpcConns) }) // a handoff fails only by closing
	s.gateway = s.startGateway()
	web := httpserve.Config{Logger: s.cfg.Logger, Browsers: s.cfg.Web.Browsers, MaxConns: s.cfg.MaxHTTPConns}
	web.Browsers.Advertised = func() []string { return m.Node.Status().Self.ClientAddrs }
	monitor := web
	monitor.Rank = netserve.RankMonitor
	web.MaxStreams, web.PingInterval, web.PingTimeout = conns.MaxStreams, max(conns.PingInterval, 0), conns.PingTimeout
	web.MaxUnread = maxArrivals / 2 // a quarter of each intake
	var routes http.Handler = s.clientRoutes(metrics)
	if s.apart = httpserve.New(routes, web); s.cfg.Web.Apart {
		routes = http.HandlerFunc(serveElsewhere)
	}
	web.GRPC = &httpserve.GRPC{Take: rpcConns.Give, Relay: relayTo(rpcConns)}
	s.web, s.monitor = httpserve.New(routes, web), httpserve.New(s.monitorRoutes(metrics), monitor)
	return s
}

// Serve answers the gRPC and HTTP clients of l until Shutdown, when it closes l and
// returns nil. It may be called for several listeners at once.
func (s *Server) Serve(l net.Listener) error { return s.web.Serve(l) }

// ServeApart is like Serve, but answers only HTTP.
func (s *Server) ServeApart(l net.Listener) error { return s.apart.Serve(l) }

// ServeMetrics is like Serve, but answers only /metrics, /health, /livez and /readyz.
func (s *Server) ServeMetrics(l net.Listener) error { return s.monitor.Serve(l) }

func (s *Server) newGRPC(workers uint32, options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.ForceServerCodecV2(s.codec),
		grpc.ConnectionTimeout(settingsTimeout),
		grpc.MaxHeaderListSize(2*httpserve.DefaultMaxHeaderBytes), // room for what the gateway passes on
		grpc.NumStreamWorkers(workers),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
	)...)
}

func (s *Server) register(g grpc.ServiceRegistrar) {
	kv, leases, cluster := newKVService(s.backend), leaseService{backend: s.backend}, clusterService{backend: s.backend}
	g.RegisterService(kv.describe(), kv)
	pb.RegisterWatchServer(g, watchService{backend: s.backend})
	pb.RegisterLeaseServer(g, leases)
	pb.RegisterClusterServer(g, cluster)
	cluster.registerAdmin(g)
	pb.RegisterMaintenanceServer(g, maintenanceService{backend: s.backend})
	pb.RegisterAuthServer(g, authService{backend: s.backend})
	registerConcurrency(g, &queues{kv})
	registerOnce(g, kv, leases)
	healthpb.RegisterHealthServer(g, healthService{running: s.Running, serving: s.node.Serving})
}

// Shutdown stops taking calls, ends the open streams, and waits for the unary
// calls in progress. If ctx ends first, it cuts them off and returns ctx's error.
// It does not stop the member.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Drain()
	draining, giveUp := context.WithCancel(context.Background())
	drained := make(chan struct{})
	go func() {
		var servers sync.WaitGroup
		servers.Go(s.grpc.GracefulStop)
		servers.Go(s.gatewayGRPC.GracefulStop)
		servers.Go(func() { s.web.Shutdown(draining) })
		servers.Go(func() { s.apart.Shutdown(draining) })
		servers.Go(func() { s.monitor.Shutdown(draining) })
		servers.Wait()
		close(drained)
	}()
	err := s.awaitDrain(ctx, drained)
	s.Close()
	giveUp()
	s.grpc.Stop()
	s.gatewayGRPC.Stop()
	<-drained
	_ = s.gateway.conn.Close() // it fails only the second time
	s.background.Wait()
	return err
}

// awaitDrain does not wait for ever on a client that has stopped reading.
func (s *Server) awaitDrain(ctx context.Context, drained <-chan struct{}) error {
	for {
		idle := s.gate.InProgress(admission.Call).Count == 0
		select {
		case <-drained:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(flushGrace):
			if idle {
				return nil
			}
		}
	}
}
