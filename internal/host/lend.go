package host

import (
	"context"
	"errors"
	"net"
)

// Lend lets two runners use a listener in turn. Closing the loan leaves the port open,
// and closing the rest closes it.
func Lend(l net.Listener) (loan, rest net.Listener) {
	accepted := make(chan acceptance)
	lent, whole := newTurn(l, accepted, func() error { return nil }), newTurn(l, accepted, l.Close)
	go func() {
		for {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			select {
			case accepted <- acceptance{conn, err}:
			case <-whole.over.Done():
				if err == nil {
					_ = conn.Close() // nothing was written
				}
				return
			}
		}
	}()
	return lent, whole
}

type acceptance struct {
	conn net.Conn
	err  error
}

type turn struct {
	net.Listener
	accepted <-chan acceptance
	over     context.Context
	end      context.CancelFunc
	release  func() error // the port
}

func newTurn(l net.Listener, accepted <-chan acceptance, release func() error) turn {
	over, end := context.WithCancel(context.Background())
	return turn{l, accepted, over, end, release}
}

func (t turn) Accept() (net.Conn, error) {
	select {
	case a := <-t.accepted:
		return a.conn, a.err
	case <-t.over.Done():
		return nil, net.ErrClosed
	}
}

func (t turn) Close() error {
	t.end()
	return t.release()
}
