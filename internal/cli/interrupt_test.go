package cli

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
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
		if err := root.ExecuteContext(ctx); !errors.Is(err, errInterrupted) {
			t.Errorf("%q: %v", args, err)
		}
	}
}

func TestAnInterruptedRestoreIsNotCalledAFault(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	cmd, seed := &cobra.Command{}, seedFlags{dataDir: filepath.Join(t.TempDir(), "new")}
	cmd.SetContext(ctx)
	if _, err := seed.sow(cmd, synod.Seed{}, store.New()); !errors.Is(err, errInterrupted) {
		t.Errorf("writing a directory: %v", err)
	}
}
