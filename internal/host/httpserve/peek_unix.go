//go:build unix

package httpserve

import (
	"cmp"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/synod/synod/internal/host/netserve"
)

// peek fills p with conn's first bytes, and returns a connection from which they
// are still to be read. For plain TCP that is conn itself: gRPC sets socket options
// and frees idle read buffers only on a connection that is not wrapped.
func peek(conn net.Conn, p []byte) (net.Conn, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return netserve.ReadAhead(conn, p)
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	var failure error
	err = raw.Read(func(fd uintptr) (done bool) {
		var n int
		n, _, failure = syscall.Recvfrom(int(fd), p, syscall.MSG_PEEK)
		if n == 0 && failure == nil {
			failure = io.EOF
		}
		return n == len(p) || failure != nil && !errors.Is(failure, syscall.EAGAIN)
	})
	return conn, cmp.Or(err, failure)
}
