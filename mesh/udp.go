package mesh

import (
	"bytes"
	"crypto/rand"
	"net"
	"net/netip"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/meshhost"
)

// prepareUDP makes the process of a Tree or Flow node, and opens its socket.
func (n *Node) prepareUDP(cfg Config, method func(averaging.Config) (*averaging.Node, error)) (meshhost.Network, error) {
	if cfg.Lock != (LockOptions{}) {
		return nil, failf(ErrConfig, "the options of the lock method do not apply to tree and flow")
	}
	neighbours, err := n.udpNeighbours(cfg.Neighbours)
	if err != nil {
		return nil, err
	}
	readings, err := fixedPoint(cfg.Readings)
	if err != nil {
		return nil, err
	}
	if n.held, err = (averaging.SetReadings{Readings: readings}).Into(nil); err != nil {
		return nil, failf(ErrReading, "%v", err)
	}
	n.process, err = method(averaging.Config{
		Name: cfg.Name, Neighbours: neighbours, Readings: readings,
		Key: bytes.Clone(cfg.Key), Interval: cfg.Interval, Seed: newSeed(),
	})
	if err != nil {
		return nil, failf(ErrConfig, "%v", err)
	}
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(n.listen))
	if err != nil {
		return nil, err
	}
	n.addr = conn.LocalAddr().String()
	n.publish(Estimate{})
	return meshhost.Datagrams(conn), nil
}

func (n *Node) udpNeighbours(neighbours []Neighbour) ([]averaging.Neighbour, error) {
	checked := make([]averaging.Neighbour, len(neighbours))
	for i, neighbour := range neighbours {
		endpoint, err := neighbour.endpoint(n.listen)
		switch {
		case err != nil:
			return nil, err
		case endpoint.Device != "":
			return nil, failf(ErrConfig, "neighbour %q is on a serial line, which only the lock method can use", neighbour.Name)
		case !sameFamily(n.listen.Addr(), endpoint.Host):
			return nil, failf(ErrConfig, "neighbour %q at %s and this node at %s have different versions of IP",
				neighbour.Name, neighbour.Addr, n.listen.Addr())
		}
		checked[i] = averaging.Neighbour{Name: neighbour.Name, Addr: process.Address(neighbour.Addr)}
	}
	if err := averaging.CheckNeighbours(n.name, checked); err != nil {
		return nil, failf(ErrConfig, "%v", err)
	}
	return checked, nil
}

// sameFamily is false if a socket at local is sure to be unable to send to host.
func sameFamily(local netip.Addr, host string) bool {
	remote, err := netip.ParseAddr(host)
	return err != nil || !local.IsValid() || local.IsUnspecified() || local.Is4() == remote.Unmap().Is4()
}

func newSeed() (seed [32]byte) {
	_, _ = rand.Read(seed[:]) // which never fails
	return seed
}
