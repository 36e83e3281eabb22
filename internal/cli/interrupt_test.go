package cli

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/store"
)

func TestAnInterruptionIsNotCalledAFault(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addr, old := listener.Addr().String(), t.TempDir()
	node, err := synod.Start(synod.Config{Name: "a", Dir: old, Peers: []synod.Peer{{Name: "a", Addr: addr}}, Listeners: []net.Listener{listener}}, store.New())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(node.Ready(t.Context()), node.Shutdown(t.Context())); err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	for _, args := range [][]string{
		{"get", "k", "--endpoints", addr},
		{"snapshot", "recover", "--from", old, "--dry-run"},
	} {
		root := NewRoot()
		root.SetArgs(args)
		if err := root.ExecuteContext(ctx); !errors.Is(err, command.ErrInterrupted) {
			t.Errorf("%q: %v", args, err)
		}
	}
}
