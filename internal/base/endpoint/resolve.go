package endpoint

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

// lookupTimeout bounds the search for one host's IP addresses.
const lookupTimeout = 5 * time.Second

// Same reports whether two addresses lead to one place. It asks DNS only if they
// differ in nothing but their hosts.
func Same(ctx context.Context, a, b string) bool {
	if a == b || !samePort(a, b) {
		return a == b
	}
	return overlap(resolve(ctx, a), resolve(ctx, b))
}

// Reaches reports whether whoever dials addr comes, with no proxy between, to what
// listens on this machine at bound.
func Reaches(ctx context.Context, addr, bound string) bool {
	if !net.ParseIP(Host(bound)).IsUnspecified() {
		return Same(ctx, addr, bound)
	}
	return addr == bound || samePort(addr, bound) && overlap(resolve(ctx, addr), ownIPs())
}

// Outward returns the address to publish for one that is listened on. In place of
// 0.0.0.0 it has the machine's first IPv4 address that others could reach.
func Outward(bound string) string {
	host, port, _ := net.SplitHostPort(bound)
	if !net.ParseIP(host).IsUnspecified() {
		return bound
	}
	for _, ip := range ownIPs() {
		if ip.Is4() && ip.IsGlobalUnicast() {
			return net.JoinHostPort(ip.String(), port)
		}
	}
	return net.JoinHostPort("localhost", port)
}

func samePort(a, b string) bool { return Port(a) > 0 && Port(a) == Port(b) }

func overlap(a, b []netip.Addr) bool {
	return slices.ContainsFunc(a, func(ip netip.Addr) bool { return slices.Contains(b, ip) })
}

func resolve(ctx context.Context, addr string) []netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", Host(addr)) // a host that is not found leads nowhere
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	return ips
}

func ownIPs() (ips []netip.Addr) {
	addrs, _ := net.InterfaceAddrs() // failing that, none is known
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			ips = append(ips, prefix.Addr())
		}
	}
	return ips
}
