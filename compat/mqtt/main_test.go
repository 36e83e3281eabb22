package mqtt

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

const waitTimeout = testkit.Timeout

var (
	mosquitto = flag.String("mosquitto", "/usr/sbin/mosquitto", "the broker to run")

	synod string
)

func TestMain(m *testing.M) {
	testcluster.Main(m, func(dir string) error {
		system, err := testcluster.Synod(dir)
		synod = system.Binary
		return err
	})
}

var (
	must      = testkit.Must
	bounded   = testkit.Bounded
	freePorts = testcluster.Ports
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// launch runs a program in an empty environment.
func launch(t *testing.T, path string, args ...string) *testcluster.Program {
	t.Helper()
	cmd := exec.Command(path, args...)
	cmd.Env = []string{}
	return testcluster.Launch(t, cmd)
}

func launchNode(t *testing.T, args ...string) *testcluster.Program {
	t.Helper()
	return launch(t, synod, append([]string{"mesh", "run", "--interval=5ms"}, args...)...)
}
