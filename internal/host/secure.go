package host

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/synod/synod/internal/base/pki"
)

// The first bytes of two kinds of TLS record.
const (
	tlsAlert     = 21
	tlsHandshake = 22
)

// refusalOfPlain is a fatal alert, protocol_version. Package tls sends nothing to
// what does not look like TLS, which would leave the other end with no cause to log.
var refusalOfPlain = []byte{tlsAlert, 3, 3, 0, 2, 2, 70}

const (
	errUsesTLS violation = "it uses TLS, and this node does not"
	errPlain   violation = "it does not use TLS, and this node does"
)

// diagnose turns an error from the opening of a TLS connection into a violation,
// unless the network or a violation was the cause already.
func diagnose(err error) error {
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		if strings.HasPrefix(magic, string(header.RecordHeader[:])) {
			return errPlain
		}
		return errNotAPeer
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return violation(fmt.Sprintf("it refused this node's TLS (%s); its log says why", strings.TrimPrefix(op.Err.Error(), "tls: ")))
	}
	if err == nil || isNetwork(err) {
		return err
	}
	return violation(pki.Explain(err))
}

// A sealer encrypts what is sent over a connection, and leaves the sending to its
// caller. A tls.Conn cannot survive a write that would block or that times out, and
// the loop and the stall limit depend on both. A nil sealer leaves bytes as they are.
type sealer struct {
	net.Conn // which tls writes to directly until diverted
	tls      *tls.Conn
	diverted bool
	sealed   bytes.Buffer
	gathered [bufferSize]byte // for the caller to join small parts in
}

func newSealer(conn net.Conn, config *tls.Config) *sealer {
	s := &sealer{Conn: conn}
	s.tls = tls.Client(s, config)
	return s
}

// Write takes records from s.tls.
func (s *sealer) Write(records []byte) (int, error) {
	if s.diverted {
		return s.sealed.Write(records)
	}
	return s.Conn.Write(records)
}

// seal returns the records for plain, which must all be sent, in order. They are
// good until the next call. After one error every call fails.
func (s *sealer) seal(plain []byte) ([]byte, error) {
	if s == nil {
		return plain, nil
	}
	s.diverted = true
	s.sealed.Reset()
	_, err := s.tls.Write(plain)
	return s.sealed.Bytes(), err
}

func isNetwork(err error) bool {
	_, ok := errors.AsType[net.Error](err)
	return ok || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
