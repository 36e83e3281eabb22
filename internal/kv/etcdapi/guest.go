package etcdapi

import (
	"context"
	"net"
	"net/http"

	"github.com/synod/synod/internal/host"
)

// A Guest serves other routes than etcd's, with the client port's bounds and its
// checks on browsers.
type Guest struct{ host *Server }

// NewGuest heeds the Logger and Web of cfg. Advertised are the URLs by which clients
// are meant to call. The caller must call Shutdown.
func NewGuest(routes http.Handler, cfg Config, advertised []string) *Guest {
	cfg.Web.advertised = advertised
	s := &Server{cfg: cfg.withDefaults()}
	s.accepting, s.stopAccepting = context.WithCancel(context.Background())
	s.web = s.startSite(routes)
	return &Guest{s}
}

// Serve is as for a Server.
func (g *Guest) Serve(l net.Listener) error {
	return g.host.accept(l, host.RankClient, func(conn net.Conn, _ opening) { g.host.web.take(conn) })
}

// Shutdown lets the requests in progress finish until ctx ends, and then cuts them off.
func (g *Guest) Shutdown(ctx context.Context) {
	g.host.stopAccepting()
	g.host.web.drain(ctx)
	g.host.background.Wait()
}

// ServePage is a Guest that admits no other origin, and no name but localhost. It
// serves a loopback listener until ctx ends, and then closes that.
func ServePage(ctx context.Context, l net.Listener, page http.Handler) error {
	g := NewGuest(page, Config{Web: Web{private: true}}, nil)
	defer g.Shutdown(ctx)
	defer context.AfterFunc(ctx, g.host.stopAccepting)()
	return g.Serve(l)
}

func (s *Server) advertised() []string {
	if s.node == nil {
		return s.cfg.Web.advertised
	}
	return s.node.Status().Self.ClientAddrs
}
