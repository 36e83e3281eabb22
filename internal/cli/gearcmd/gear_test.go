//go:build linux

package gearcmd

import (
	"errors"
	"testing"
	"time"

	"github.com/synod/synod/internal/cli/command"
)

func TestInspectNeedsTLSOrInsecureBeyondLoopback(t *testing.T) {
	const far = "192.0.2.1:7401" // which nothing here dials
	_, refused := inspectFlags{timeout: time.Second}.identity(far)
	_, allowed := inspectFlags{timeout: time.Second, insecure: true}.identity(far)
	if _, misused := errors.AsType[command.UsageError](refused); !misused || allowed != nil {
		t.Errorf("got %v, and with --insecure %v", refused, allowed)
	}
}
