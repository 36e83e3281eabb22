package netserve

import (
	"bytes"
	"io"
	"net"
)

// ReadAhead fills p from conn, and returns a connection that yields those bytes again.
func ReadAhead(conn net.Conn, p []byte) (net.Conn, error) {
	_, err := io.ReadFull(conn, p)
	return &rewoundConn{conn, bytes.Clone(p)}, err
}

type rewoundConn struct {
	net.Conn
	ahead []byte
}

func (c *rewoundConn) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

// NetConn returns the connection below.
func (c *rewoundConn) NetConn() net.Conn { return c.Conn }

// Accepted returns conn as it was before [ReadAhead].
func Accepted(conn net.Conn) net.Conn {
	if rewound, ok := conn.(*rewoundConn); ok {
		return rewound.Conn
	}
	return conn
}
