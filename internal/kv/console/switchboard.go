package console

import (
	"context"
	"net"
	"sync"

	"github.com/synod/synod/internal/host"
)

// A switchboard makes the connections between the members of synod dev, who are known by
// their peer addresses. A call to or from an isolated one is not refused but left to hang,
// as when a cable is pulled: the others have to find out by their timeouts.
type switchboard struct {
	mu       sync.Mutex
	isolated map[string]chan struct{} // each is closed when its member is healed
	calls    map[*peerCall]bool
}

type peerCall struct {
	*net.TCPConn
	from, to string
	board    *switchboard
}

func (c *peerCall) Close() error {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	delete(c.board.calls, c)
	return c.TCPConn.Close()
}

func (b *switchboard) dialFrom(from string) host.Dial {
	return func(ctx context.Context, to string) (net.Conn, error) {
		for {
			if err := b.awaitHealing(ctx, from, to); err != nil {
				return nil, err
			}
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", to)
			if err != nil {
				return nil, err
			}
			call := &peerCall{conn.(*net.TCPConn), from, to, b}
			if b.admit(call) {
				return call, nil
			}
			_ = conn.Close() // nothing was written
		}
	}
}

func (b *switchboard) awaitHealing(ctx context.Context, ends ...string) error {
	for _, end := range ends {
		if healed := b.healing(end); healed != nil {
			select {
			case <-healed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// admit refuses a call of which an end was isolated while it was being made.
func (b *switchboard) admit(call *peerCall) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isolated[call.from] != nil || b.isolated[call.to] != nil {
		return false
	}
	b.calls[call] = true
	return true
}

func (b *switchboard) healing(member string) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.isolated[member]
}

func (b *switchboard) isIsolated(member string) bool { return b.healing(member) != nil }

func (b *switchboard) isolate(member string, isolated bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch healed := b.isolated[member]; {
	case isolated == (healed != nil):
	case !isolated:
		close(healed)
		delete(b.isolated, member)
	default:
		b.isolated[member] = make(chan struct{})
		for call := range b.calls {
			if call.from == member || call.to == member {
				_ = call.TCPConn.Close() // its member finds out when it next writes, and closes it too
			}
		}
	}
}
