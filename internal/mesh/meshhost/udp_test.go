package meshhost

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host"
)

func udpSocket(t *testing.T) (*net.UDPConn, process.Address) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	return conn, process.Address(conn.LocalAddr().String())
}

func named(host string, addr process.Address) process.Address {
	return process.Address(strings.Replace(string(addr), "127.0.0.1", host, 1))
}

func TestDatagramsFollowTheWiring(t *testing.T) {
	connA, addrA := udpSocket(t)
	connB, addrB := udpSocket(t)
	a, b := startStation(t, Datagrams(connA)), startStation(t, Datagrams(connB))

	a.send(addrB, "not yet a neighbour")
	eventually(t, "the frame is dropped", func() bool { return a.Counters().Unsent == 1 })
	hello := process.Send{To: addrB, Parts: [][]byte{[]byte("hello")}}
	must(t, a.Rewire([]process.Address{addrB}, hello))
	if from := b.expect("hello"); from != addrA {
		t.Errorf("the frame is from %s, want %s", from, addrA)
	}
	must(t, a.Rewire(nil, hello))
	eventually(t, "all is counted", func() bool {
		return a.Counters() == Counters{Sent: 1, Unsent: 2} && b.Counters() == Counters{Received: 1}
	})

	a.stop()
	if err := a.Submit(hello); !errors.Is(err, host.ErrStopped) {
		t.Errorf("a stopped runner answers %v", err)
	}
	if err := connA.Close(); !errors.Is(err, net.ErrClosed) {
		t.Error("a stopped runner left its socket open")
	}
}

func TestNameIsLookedUpUntilItResolves(t *testing.T) {
	connA, _ := udpSocket(t)
	connB, addrB := udpSocket(t)
	var lookups atomic.Int32
	late := named("late.test", addrB)
	a := startStation(t, &datagrams{connA, func(_ context.Context, network, _ string) ([]netip.Addr, error) {
		if lookups.Add(1) <= 3 || network != "ip4" {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{netip.MustParseAddr("::ffff:127.0.0.1")}, nil
	}}, late)
	b := startStation(t, Datagrams(connB))

	eventually(t, "a frame gets through", func() bool {
		a.send(late, "hello")
		return b.Counters().Received > 0
	})
	eventually(t, "the recovery is logged", func() bool { return a.logged("again") == 1 })
	if n := a.logged("no such host"); n != 1 {
		t.Errorf("three failures were logged %d times, want once", n)
	}
}

func TestHungLookupDelaysNobody(t *testing.T) {
	connA, _ := udpSocket(t)
	connB, addrB := udpSocket(t)
	hung := named("hung.test", addrB)
	a := startStation(t, &datagrams{connA, func(ctx context.Context, _, _ string) ([]netip.Addr, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}}, hung, addrB)
	b := startStation(t, Datagrams(connB))
	for range 3 * queueLength {
		a.send(hung, "lost")
		a.send(addrB, "prompt")
		b.expect("prompt")
	}
	eventually(t, "the losses are counted", func() bool { return a.Counters().Unsent == 3*queueLength })
}
