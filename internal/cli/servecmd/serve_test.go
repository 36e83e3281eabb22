package servecmd

import (
	"errors"
	"strings"
	"testing"

	"github.com/synod/synod/internal/cli/command"
)

func TestALineOfAScriptSavedOnWindowsIsRefused(t *testing.T) {
	flags := NewServe().Flags()
	err := errors.Join(flags.Parse([]string{"--data-dir", "a\r"}), command.CheckValues(flags))
	if err == nil || !strings.Contains(err.Error(), "Unix line endings") {
		t.Errorf("got %v", err)
	}
}
