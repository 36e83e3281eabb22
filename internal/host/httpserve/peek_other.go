//go:build !unix

package httpserve

import (
	"net"

	"github.com/synod/synod/internal/host/netserve"
)

func peek(conn net.Conn, p []byte) (net.Conn, error) { return netserve.ReadAhead(conn, p) }
