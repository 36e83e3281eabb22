package meshhost

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/process"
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
		if err == nil || attempt == sendAttempts || !pause(ctx, between) {
			return conn, err
		}
	}
}

// accept reads connections until the listener is closed.
func accept(r *Runner, listener net.Listener) {
	var (
		open    connections
		reading sync.WaitGroup
	)
	defer reading.Wait()
	defer open.closeAll()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			open.add(conn)
			reading.Go(func() {
				defer open.remove(conn)
				readConnection(r, conn)
			})
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of file descriptors, which passes
			time.Sleep(minPause)
		}
	}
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

// connections are those being read, oldest first. A neighbour's lasts a moment, so
// closing the oldest keeps idle strangers from shutting neighbours out.
type connections struct {
	mu   sync.Mutex
	open []net.Conn
}

func (c *connections) add(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) == maxInbound {
		_ = c.open[0].Close()
		c.open = slices.Delete(c.open, 0, 1)
	}
	c.open = append(c.open, conn)
}

func (c *connections) remove(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = conn.Close()
	c.open = slices.DeleteFunc(c.open, func(other net.Conn) bool { return other == conn })
}

func (c *connections) closeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		_ = conn.Close()
	}
}
