package meshhost

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host/netserve"
)

// sendOverTCP gives a frame a connection of its own. Only the dial is tried again:
// a frame that was written may have arrived, and must not arrive twice.
func sendOverTCP(ctx context.Context, address string, frame []byte, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := dial(ctx, address, time.Until(deadline)/(2*sendAttempts))
	if err != nil {
		return err
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	if _, err := conn.Write(frame); err != nil {
		return err
	}
	// Some shields deliver nothing until the connection closes. Waiting for the
	// other end to close as well keeps the next frame from overtaking this one, but
	// must leave that frame time to be sent.
	_ = conn.SetReadDeadline(time.Now().Add(time.Until(deadline) / 2))
	_ = conn.(*net.TCPConn).CloseWrite()
	_, _ = io.CopyN(io.Discard, conn, maxConnectionBytes)
	return nil
}

func dial(ctx context.Context, address string, between time.Duration) (net.Conn, error) {
	for attempt := 1; ; attempt++ {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil || attempt == sendAttempts || !netserve.Pause(ctx, between) {
			return conn, err
		}
	}
}

// accept reads connections until the listener is closed. A neighbour's lasts a moment,
// so each stays in the lobby to its end, and idle strangers cannot shut neighbours out.
func accept(r *Runner, listener net.Listener) {
	open := netserve.Lobby{Limit: maxInbound}
	var reading sync.WaitGroup
	defer reading.Wait()
	defer open.Clear()
	_ = netserve.Accept(context.Background(), listener, func(conn net.Conn) { // it fails only by closing
		open.Enter(conn)
		reading.Go(func() {
			readConnection(r, conn)
			open.Leave(conn)
			_ = conn.Close()
		})
	}, netserve.Always)
}

// readConnection delivers a connection's frame as soon as it is whole, and gives
// up on one that stays short.
func readConnection(r *Runner, conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(readTimeout))
	from := process.Address(conn.RemoteAddr().String())
	frames := 0
	_ = scanFrames(io.LimitReader(conn, maxConnectionBytes), func(frame []byte) {
		frames++
		r.deliver(from, frame)
	}, func() {})
	if frames == 0 {
		r.garbled.Add(1)
	}
}
