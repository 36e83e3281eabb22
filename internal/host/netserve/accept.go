package netserve

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// acceptPause follows a failure that may pass, such as a lack of descriptors.
const acceptPause = 50 * time.Millisecond

// Accept gives each connection of l to take, and accepts no other until take returns.
// After a failure it pauses and goes on, if retry says so and l is still open. It returns
// the failure that stopped it, or nil if ctx had ended. The caller closes l when ctx ends.
func Accept(ctx context.Context, l net.Listener, take func(net.Conn), retry func(error) bool) error {
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			take(conn)
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed) || !retry(err):
			return err
		default:
			time.Sleep(acceptPause)
		}
	}
}

// AcceptUpTo is Accept that serves each connection on a goroutine of a group, and accepts no
// other while limit of them are being served.
func AcceptUpTo(ctx context.Context, l net.Listener, limit int, serving *sync.WaitGroup, serve func(net.Conn), retry func(error) bool) error {
	room := make(chan struct{}, limit-1) // a token for each connection but the one that fills it
	return Accept(ctx, l, func(conn net.Conn) {
		serving.Go(func() {
			serve(conn)
			<-room
		})
		room <- struct{}{}
	}, retry)
}

// Pause waits for d, and reports whether ctx has outlasted it.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Always is the retry of a server that has nobody to tell of a failure.
func Always(error) bool { return true }

// RemoteHost leaves out the port, which differs each time that a sender returns.
func RemoteHost(conn net.Conn) string {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return host
}
