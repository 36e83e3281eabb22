package manager

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/synod/synod/internal/topology/wiring"
)

const (
	protocol = "synod-topology/1"

	// handshakeTimeout bounds a dial, and a handshake with its answer.
	handshakeTimeout = 10 * time.Second
	// silentHeartbeats is how many heartbeats either end may miss.
	silentHeartbeats = 5

	maxHandshake = 8 << 10
	maxReply     = 16 << 20
)

// A handshake is a node's first line.
type handshake struct {
	Protocol string `json:"protocol"`
	Token    string `json:"token"`
	// Instance tells a node that reconnects from a second one with its token.
	Instance string `json:"instance"`
	Addr     string `json:"addr"`
	Name     string `json:"name,omitempty"`
	Leave    bool   `json:"leave,omitempty"`
}

// A reply is any line from the manager. An empty one answers a heartbeat, or a leave.
type reply struct {
	View      *wiring.View  `json:"view,omitempty"`
	Heartbeat time.Duration `json:"beat,omitempty"` // comes with each view

	Refusal string `json:"refusal,omitempty"`
	// Taken says that the refusal is for want of a place, and Retry that one may soon be free.
	Taken bool `json:"taken,omitempty"`
	Retry bool `json:"retry,omitempty"`
}

var errGarbled = errors.New("it does not speak the topology manager's protocol")

// A jsonConn is a connection that carries JSON Lines. One goroutine may send while one receives.
type jsonConn struct {
	net.Conn
	scanner *bufio.Scanner
}

func newJSONConn(conn net.Conn, from io.Reader, limit int) *jsonConn {
	scanner := bufio.NewScanner(from)
	scanner.Buffer(nil, limit)
	return &jsonConn{conn, scanner}
}

func (l *jsonConn) send(message any) error {
	return cmp.Or(l.SetWriteDeadline(time.Now().Add(handshakeTimeout)), json.NewEncoder(l).Encode(message))
}

// receive waits for ever if timeout is zero.
func (l *jsonConn) receive(message any, timeout time.Duration) error {
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	if err := l.SetReadDeadline(deadline); err != nil {
		return err
	}
	if !l.scanner.Scan() || l.scanner.Err() != nil {
		return cmp.Or(l.scanner.Err(), io.EOF)
	}
	if err := json.Unmarshal(l.scanner.Bytes(), message); err != nil {
		return errGarbled
	}
	return nil
}
