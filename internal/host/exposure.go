package host

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/synod/synod/internal/base/endpoint"
)

// ErrExposed is the refusal to listen or talk in the clear beyond loopback.
var ErrExposed = errors.New("it is beyond loopback, where anyone could listen in or pose as a node")

// An Exposure holds the rule that every listener and dialler follows: beyond loopback,
// peers must prove who they are, unless the user has waived that.
type Exposure struct {
	// Authenticated says that peers need a certificate or a key.
	Authenticated bool
	// Insecure is the user's waiver.
	Insecure bool
}

// Allows reports whether a host:port may be listened on, or dialled.
func (e Exposure) Allows(address string) bool { return !e.Confines() || endpoint.OnLoopback(address) }

// AllowsListener is Allows for a listener. Only one of TCP can be reached from afar.
func (e Exposure) AllowsListener(l net.Listener) bool {
	switch addr := l.Addr(); addr.Network() {
	case "tcp", "tcp4", "tcp6":
		return e.Allows(addr.String())
	}
	return true
}

// confined returns a Dial that stays on loopback. A node learns of addresses from its
// directory and its peers, and not only from its settings.
func confined(dial Dial) Dial {
	return func(ctx context.Context, address string) (net.Conn, error) {
		if !endpoint.OnLoopback(address) {
			return nil, violation(ErrExposed.Error() + "; give this node TLS, or allow it to be insecure")
		}
		return dial(ctx, address)
	}
}

// withoutSockets returns a Dial for a node that is not on a Unix socket itself. Else a peer, by the
// address that it claims, could have the node write to any socket of this machine.
func withoutSockets(dial Dial) Dial {
	return func(ctx context.Context, address string) (net.Conn, error) {
		if endpoint.IsSocket(address) {
			return nil, violation("it is on a Unix socket, and this node is not")
		}
		return dial(ctx, address)
	}
}

// CheckNode returns an error that matches ErrExposed, unless a node may listen and dial
// its peers. Without listeners it listens at its own address, which is otherwise only told
// to the peers.
func (e Exposure) CheckNode(own string, listeners []net.Listener, peers []string) error {
	if len(listeners) == 0 && !e.Allows(own) {
		return exposed("listen on", own)
	}
	for _, l := range listeners {
		if !e.AllowsListener(l) {
			return exposed("listen on", l.Addr().String())
		}
	}
	for _, address := range peers {
		if err := e.CheckPeer(address); address != own && err != nil {
			return err
		}
	}
	return nil
}

// CheckPeer is CheckNode for one address to dial.
func (e Exposure) CheckPeer(address string) error {
	if !e.Allows(address) {
		return exposed("talk to", address)
	}
	return nil
}

func exposed(action, address string) error {
	return fmt.Errorf("cannot %s %s in the clear: %w; set TLS, or else Insecure if you trust the network", action, address, ErrExposed)
}

// Confines reports whether the node must stay on loopback.
func (e Exposure) Confines() bool { return !e.Authenticated && !e.Insecure }
