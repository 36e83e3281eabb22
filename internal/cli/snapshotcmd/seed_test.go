package snapshotcmd

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/store"
)

func TestAnInterruptedRestoreIsNotCalledAFault(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	cmd, seed := &cobra.Command{}, seedFlags{dataDir: filepath.Join(t.TempDir(), "new")}
	cmd.SetContext(ctx)
	if _, err := seed.restore(cmd, synod.Seed{}, store.New()); !errors.Is(err, command.ErrInterrupted) {
		t.Errorf("writing a directory: %v", err)
	}
}
