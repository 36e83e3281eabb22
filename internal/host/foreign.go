package host

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// A foreignConn is a connection of a kind that this package does not know, such as a tunnel's. Only
// its Read, Write and Close are relied on. It may embed a socket and yet change the bytes, so nothing
// is written past it. It may lack deadlines, or not survive one, so a wait is ended by closing it.
type foreignConn struct {
	net.Conn
	closing  sync.Once
	expiry   *time.Timer // closes the connection; nil until it is first needed
	gathered [bufferSize]byte
}

// foreign returns a Dial for a function of the user's. Bare sockets keep their fast path.
func foreign(dial Dial) Dial {
	return func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		switch conn.(type) {
		case nil:
			return nil, violation("Config.Dial returned neither a connection nor an error")
		case *net.TCPConn, *net.UnixConn:
			return conn, nil
		}
		return &foreignConn{Conn: conn}, nil
	}
}

func (c *foreignConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, asNetworkError("read", err)
}

func (c *foreignConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, asNetworkError("write", err)
}

// asNetworkError keeps the failure of a connection from being taken for a fault of the peer's TLS.
func asNetworkError(op string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return &net.OpError{Op: op, Err: err}
}

func (c *foreignConn) Close() (err error) {
	c.closing.Do(func() { err = c.Conn.Close() })
	return err
}

// SetDeadline has the connection closed at t, unless that is zero. It is for the peer's goroutine alone.
func (c *foreignConn) SetDeadline(t time.Time) error {
	switch {
	case t.IsZero() && c.expiry != nil:
		c.expiry.Stop()
	case t.IsZero():
	case c.expiry == nil:
		c.expiry = time.AfterFunc(time.Until(t), func() { _ = c.Close() })
	default:
		c.expiry.Reset(time.Until(t))
	}
	return nil
}

// writeAll joins small parts, since each write may be a packet, and allows the stall for each buffer's worth.
func (c *foreignConn) writeAll(buffers net.Buffers, stall time.Duration) error {
	for {
		n, _ := buffers.Read(c.gathered[:]) // the only error is the end of the buffers
		if n == 0 {
			return c.SetDeadline(time.Time{})
		}
		_ = c.SetDeadline(time.Now().Add(stall)) // it cannot fail
		if _, err := c.Write(c.gathered[:n]); err != nil {
			return err
		}
	}
}
