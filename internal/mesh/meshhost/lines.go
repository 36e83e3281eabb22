package meshhost

import (
	"context"
	"net"
	"time"
)

type lines struct {
	listener  net.Listener
	shelfLife time.Duration
}

// Lines is the network of the lock protocol: a TCP connection for each frame, and
// a serial line to each neighbour whose address names one. A frame is dropped if
// it cannot leave within shelfLife. The listener is nil for a node that has only
// serial lines. A message's From is a line's address, or a connection's source.
func Lines(listener net.Listener, shelfLife time.Duration) Network {
	return &lines{listener: listener, shelfLife: shelfLife}
}

func (n *lines) listen(r *Runner) {
	if n.listener != nil {
		accept(r, n.listener)
	}
}

func (n *lines) close() {
	if n.listener != nil {
		_ = n.listener.Close()
	}
}

func (n *lines) serve(ctx context.Context, r *Runner, l *link) {
	if l.Device != "" {
		serveSerial(ctx, r, l, n.shelfLife)
		return
	}
	r.drain(ctx, l, n.shelfLife, func(frame []byte, deadline time.Time) bool {
		return l.report(ctx, sendOverTCP(ctx, string(l.address), frame, deadline))
	})
}
