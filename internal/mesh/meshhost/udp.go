package meshhost

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host/netserve"
)

// datagramShelfLife is how long a datagram may wait in its queue.
const datagramShelfLife = 5 * time.Second

// A lookup resolves a host's name, as [net.Resolver.LookupNetIP] does.
type lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)

type datagrams struct {
	conn   *net.UDPConn
	lookup lookup
}

// Datagrams is the network that sends each frame as one UDP datagram from conn. A
// message's From is the datagram's source, which anyone can forge.
func Datagrams(conn *net.UDPConn) Network { return &datagrams{conn, net.DefaultResolver.LookupNetIP} }

func (d *datagrams) close() { _ = d.conn.Close() }

func (d *datagrams) listen(r *Runner) {
	buffer := make([]byte, maxDatagram)
	for {
		n, source, err := d.conn.ReadFromUDPAddrPort(buffer)
		switch {
		case err == nil:
			r.deliver(process.Address(source.String()), bytes.Clone(buffer[:n]))
		case errors.Is(err, net.ErrClosed):
			return
		default: // some systems report here that an earlier datagram was refused
			time.Sleep(time.Millisecond)
		}
	}
}

func (d *datagrams) serve(ctx context.Context, r *Runner, l *link) {
	var target atomic.Pointer[netip.Addr]
	if ip, err := netip.ParseAddr(l.Host); err == nil {
		target.Store(&ip)
	} else {
		var resolving sync.WaitGroup
		defer resolving.Wait()
		resolving.Go(func() { d.follow(ctx, l, &target) })
	}
	r.drain(ctx, l, datagramShelfLife, func(frame []byte, _ time.Time) bool {
		ip := target.Load()
		if ip == nil {
			return false
		}
		_, err := d.conn.WriteToUDPAddrPort(frame, netip.AddrPortFrom(ip.Unmap(), l.Port))
		return l.report(ctx, err)
	})
}

// follow keeps target at what a link's name resolves to. The last answer stays in
// use while lookups fail, so that a mesh outlives its name server.
func (d *datagrams) follow(ctx context.Context, l *link, target *atomic.Pointer[netip.Addr]) {
	for wait, retry := time.Duration(0), time.Duration(0); netserve.Pause(ctx, wait); {
		ip, err := d.resolve(ctx, l.Host)
		if err == nil {
			target.Store(&ip)
			wait, retry = lookupInterval, 0
			continue
		}
		if target.Load() == nil {
			l.report(ctx, err)
		}
		retry = doubled(retry)
		wait = retry
	}
}

// resolve returns an address of host that the socket can send to. A socket of both
// families prefers IPv4, as a listener that is given a name does.
func (d *datagrams) resolve(ctx context.Context, host string) (netip.Addr, error) {
	network := "ip6"
	switch local := d.conn.LocalAddr().(*net.UDPAddr).IP; {
	case local.To4() != nil:
		network = "ip4"
	case local.IsUnspecified():
		network = "ip"
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := d.lookup(ctx, network, host)
	if err != nil {
		return netip.Addr{}, err
	}
	if len(ips) == 0 {
		return netip.Addr{}, fmt.Errorf("%s has no address", host)
	}
	return ips[max(0, slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() }))], nil
}
