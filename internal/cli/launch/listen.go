package launch

import (
	"log/slog"
	"net"
	"slices"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/netserve"
)

// Ports are what a member listens on, besides the listeners in its Config.
type Ports struct{ Clients, HTTP, Metrics []net.Listener }

// places are where a member is to listen.
type places struct{ clients, http, metrics, peers []endpoint.Place }

// outward returns those that take the clients' TLS.
func (at places) outward() []endpoint.Place { return slices.Concat(at.clients, at.http, at.metrics) }

// A binder opens all of a member's ports, or none.
type binder struct {
	sharePorts bool
	clientTLS  *pki.Source
	logger     *slog.Logger

	err error
}

func (b *binder) bindAll(at places) (ports Ports, peers []net.Listener, _ error) {
	ports.Clients = b.bindOutward(netflags.ClientFlag, at.clients, netserve.RankClient)
	ports.HTTP = b.bindOutward(netflags.HTTPFlag, at.http, netserve.RankClient)
	ports.Metrics = b.bindOutward(netflags.MetricsFlag, at.metrics, netserve.RankMonitor)
	for _, p := range at.peers {
		peers = append(peers, b.bind(netflags.PeerFlag, p.Addr))
	}
	if b.err != nil {
		host.CloseAll(slices.Concat(ports.Clients, ports.HTTP, ports.Metrics, peers))
		return Ports{}, nil, b.err
	}
	return ports, peers, nil
}

// bind returns nil from the first failure on.
func (b *binder) bind(flag, addr string) (l net.Listener) {
	if b.err == nil {
		l, b.err = netflags.ListenAt(flag, addr, b.sharePorts)
	}
	return l
}

// bindOutward puts TLS on each listener whose URL asks for it. One port may be listed both ways.
func (b *binder) bindOutward(flag string, places []endpoint.Place, rank netserve.Rank) (listeners []net.Listener) {
	for _, addr := range netflags.AddrsOf(places) {
		switch l := b.bind(flag, addr); {
		case l == nil:
		case !slices.Contains(places, endpoint.Place{Addr: addr, Secure: true}):
			listeners = append(listeners, l)
		case !slices.Contains(places, endpoint.Place{Addr: addr}):
			listeners = append(listeners, b.clientTLS.Listen(l))
		default:
			plain, secure := netserve.SplitTLS(l, rank, netserve.NewRefusals(b.logger, "client"))
			listeners = append(listeners, plain, b.clientTLS.Listen(secure))
		}
	}
	return listeners
}
