package host

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"syscall"

	"github.com/synod/synod/internal/base/endpoint"
)

// Listen opens a host:port, or a unix://PATH. With sharePort it lets other programs listen there too.
func Listen(addr string, sharePort bool) (net.Listener, error) {
	var config net.ListenConfig
	network, address := endpoint.Network(addr)
	if endpoint.IsSocket(addr) {
		removeDeadSocket(address)
	} else if sharePort {
		config.Control = reusePort
	}
	return config.Listen(context.Background(), network, address)
}

// removeDeadSocket clears what a crash has left behind, and leaves any other file.
func removeDeadSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := new(net.Dialer).DialContext(context.Background(), "unix", path)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // failing that, the address is in use
	}
}
