package host

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
)

func TestOnlyADeadSocketIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir()) // as the path of a socket is short
	live, err := Listen("unix://socket", false)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, addr := range []string{"unix://socket", "unix://file"} {
		if _, err := Listen(addr, false); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("%s gives %v", addr, err)
		}
	}
	CloseAll([]net.Listener{live})

	// A socket that is bound and does not listen refuses a dial, as one does after a crash.
	dead, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(syscall.Bind(dead, &syscall.SockaddrUnix{Name: "socket"}), syscall.Close(dead)); err != nil {
		t.Fatal(err)
	}
	again, err := Listen("unix://socket", false)
	if err != nil {
		t.Fatal(err)
	}
	CloseAll([]net.Listener{again})
}

func TestAPortIsSharedOnlyIfAsked(t *testing.T) {
	first, err := Listen("127.0.0.1:0", true)
	if err != nil {
		t.Fatal(err)
	}
	second, err := Listen(first.Addr().String(), true)
	defer CloseAll([]net.Listener{first, second})
	if err != nil {
		t.Error(err)
	}
	if _, err := Listen(first.Addr().String(), false); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("unasked, it gives %v", err)
	}
}

func TestANodeOnTCPDialsNoSocket(t *testing.T) {
	reached := errors.New("dialled")
	dial := withoutSockets(func(context.Context, string) (net.Conn, error) { return nil, reached })
	for addr, want := range map[string]bool{"unix://socket": false, "unix:1": true} {
		if _, err := dial(t.Context(), addr); errors.Is(err, reached) != want {
			t.Errorf("%s gives %v", addr, err)
		}
	}
}
