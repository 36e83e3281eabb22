package etcdapi

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host/netserve"
)

// tokenOf returns the token of a call, or "". The gateway passes on that of an Authorization header.
func tokenOf(ctx context.Context) string {
	for _, key := range [...]string{rpctypes.TokenFieldNameGRPC, rpctypes.TokenFieldNameSwagger} {
		if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
			return strings.TrimPrefix(values[0], "Bearer ")
		}
	}
	return ""
}

// memberPrefix sets the users of members' certificates apart. No certificate that Synod makes has a colon in its name.
const memberPrefix = "member:"

// certificateUser returns the user that a call's verified certificate names, or "".
//
// Where a member's certificate must bear the member's name, nobody has chosen that as a user's, and
// so it gets a prefix. Elsewhere a server's certificate names a user as it does in etcd.
//
// A gateway speaks for others, so its name must never count. The member's own has no certificate.
// One that runs elsewhere is known, as in etcd, by the Accept header that it passes on.
func (s *backend) certificateUser(ctx context.Context) string {
	p, ok := peer.FromContext(ctx)
	if !ok {
		return ""
	}
	info, _ := p.AuthInfo.(connInfo)
	if len(info.State.VerifiedChains) == 0 || len(metadata.ValueFromIncomingContext(ctx, "grpcgateway-accept")) > 0 {
		return ""
	}
	leaf := info.State.VerifiedChains[0][0]
	name := leaf.Subject.CommonName
	if name != "" && pki.MayServe(leaf) && (s.cfg.Auth.NamedMembers || pki.IssuedHere(leaf) || s.Member.Port().Origin().Proven()) {
		return memberPrefix + name
	}
	return name
}

// A connInfo is what a call can find out of its connection. Without TLS, the State is zero.
type connInfo struct {
	credentials.TLSInfo
	conn *followedConn
}

// A followedConn tells when it has been closed. gRPC then drops the replies that it was writing, and frees none.
type followedConn struct {
	net.Conn
	open context.Context
	end  context.CancelFunc
}

func (c *followedConn) Close() error {
	defer c.end()
	return c.Conn.Close()
}

// hangUp does not wait, as the end of TLS may have to be written.
func (c connInfo) hangUp() {
	go func() { _ = c.conn.Close() }() // it may have been closed already
}

// listenersTLS tells gRPC of each connection, and of the TLS that a listener has already put on it.
type listenersTLS struct {
	credentials.TransportCredentials
}

func newListenersTLS() listenersTLS { return listenersTLS{insecure.NewCredentials()} }

func (listenersTLS) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	info := connInfo{conn: &followedConn{Conn: conn}}
	info.conn.open, info.conn.end = context.WithCancel(context.Background())
	if secure, ok := netserve.Accepted(conn).(*tls.Conn); ok {
		info.State = secure.ConnectionState()
	}
	return info.conn, info, nil
}

// forwardedFor is the header, and the metadata, in which the gateway gives its client's address.
const forwardedFor = "x-forwarded-for"

// sourceOf returns where a call comes from: an IPv4 address, or an IPv6 network, all of which one host may have.
func sourceOf(ctx context.Context) string {
	p, ok := peer.FromContext(ctx)
	if !ok {
		return ""
	}
	host, _, _ := net.SplitHostPort(p.Addr.String()) // a Unix socket has none
	if forwarded := metadata.ValueFromIncomingContext(ctx, forwardedFor); p.Addr.Network() == "bufconn" && len(forwarded) > 0 {
		// The gateway puts its client's address last.
		chain := forwarded[len(forwarded)-1]
		host = strings.TrimSpace(chain[strings.LastIndex(chain, ",")+1:])
	}
	return sourceAt(host)
}

func sourceAt(host string) string {
	addr, err := netip.ParseAddr(host)
	switch addr = addr.Unmap(); {
	case err != nil:
		return "local"
	case addr.Is4():
		return addr.String()
	}
	return netip.PrefixFrom(addr, 64).Masked().String()
}
