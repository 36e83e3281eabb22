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
	lent, whole := newTurn(l, accepted), newTurn(l, accepted)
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
	return lent, lastTurn{whole}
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
}

func newTurn(l net.Listener, accepted <-chan acceptance) turn {
	over, end := context.WithCancel(context.Background())
	return turn{l, accepted, over, end}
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
	return nil
}

type lastTurn struct{ turn }

func (t lastTurn) Close() error {
	t.end()
	return t.Listener.Close()
}
