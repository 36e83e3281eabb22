package netserve

import (
	"context"
	"net"
	"time"
)

const (
	// A connection has splitTimeout to send its first byte, and maxUnsplit may be waited for.
	splitTimeout = 10 * time.Second
	maxUnsplit   = 2048

	tlsHandshake = 22 // the first byte of TLS, and of neither version of HTTP
)

// SplitTLS divides the connections of one port between two listeners, by whether they
// begin as TLS does. Closing either closes both, and l.
func SplitTLS(l net.Listener, rank Rank, refusals *Refusals) (plain, secure net.Listener) {
	ctx, end := context.WithCancel(context.Background())
	closeBoth := func() error {
		end()
		return l.Close()
	}
	toPlain, toSecure := NewHandoff(ctx, l.Addr()), NewHandoff(ctx, l.Addr())
	silent := &Lobby{Limit: maxUnsplit}
	sort := func(conn net.Conn) {
		_ = conn.SetReadDeadline(time.Now().Add(splitTimeout)) // a closed connection fails its read
		var first [1]byte
		unread, err := ReadAhead(conn, first[:])
		silent.Leave(conn)
		switch _ = conn.SetReadDeadline(time.Time{}); {
		case err != nil:
			_ = conn.Close()
		case first[0] == tlsHandshake:
			toSecure.Give(unread)
		default:
			toPlain.Give(unread)
		}
	}
	go func() {
		defer silent.Clear()
		_ = Accept(ctx, l, func(conn net.Conn) { // it fails only by closing
			if !refusals.Admit(rank, conn) {
				silent.MakeRoom()
				return
			}
			silent.Enter(conn)
			go sort(conn)
		}, Always)
	}()
	return half{toPlain, closeBoth}, half{toSecure, closeBoth}
}

type half struct {
	*Handoff
	closeBoth func() error
}

func (h half) Close() error { return h.closeBoth() }
