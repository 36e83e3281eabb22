package httpserve

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

// serve runs a server whose every route answers "ok", and returns a function that sends
// it one request on a new connection, and reads until the server hangs up.
func serve(t *testing.T, cfg Config) (exchange func(request string) string) {
	l := testkit.Listen(t)
	s := New(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }), cfg)
	served := make(chan error, 1)
	go func() { served <- s.Serve(l) }()
	t.Cleanup(func() {
		s.Shutdown(context.Background())
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return func(request string) string {
		conn, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		_ = conn.SetDeadline(time.Now().Add(idleTimeout / 10)) // failing that, so does the write
		if _, err := io.WriteString(conn, request); err != nil {
			t.Fatal(err)
		}
		answer, err := io.ReadAll(conn)
		if err != nil {
			t.Fatal(err)
		}
		return string(answer)
	}
}

func TestAPortForAnyNameKeepsItsOtherChecks(t *testing.T) {
	exchange := serve(t, Config{MaxHeaderBytes: 1 << 10, Browsers: Browsers{Hosts: []string{"*"}, Fixed: true}})
	for header, want := range map[string]string{
		"Host: sensor.example":                   "\r\n\r\nok",
		"Origin: https://other.example":          "may not call this port\n",
		"Padding: " + strings.Repeat("x", 8<<10): "431 Request Header Fields Too Large",
	} {
		if got := exchange("GET / HTTP/1.0\r\n" + header + "\r\n\r\n"); !strings.HasSuffix(got, want) {
			t.Errorf("%.40s: got %q, want %q at its end", header, got, want)
		}
	}
}

func TestTimeoutEndsAnIdleConnection(t *testing.T) {
	exchange := serve(t, Config{Timeout: time.Second})
	if got := exchange("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"); !strings.HasSuffix(got, "\r\n\r\nok") {
		t.Errorf("got %q", got)
	}
}
