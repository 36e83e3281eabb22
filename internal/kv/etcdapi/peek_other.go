//go:build !unix

package etcdapi

import (
	"net"

	"github.com/synod/synod/internal/host"
)

func peek(conn net.Conn, p []byte) (net.Conn, error) { return host.ReadAhead(conn, p) }
