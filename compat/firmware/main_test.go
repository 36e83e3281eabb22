package firmware

import (
	"flag"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

const waitTimeout = testkit.Timeout

var (
	libraries = flag.String("libraries", "testdata/libraries", "the Arduino libraries to compile against for an Uno")

	// scratch holds what is built once for all the tests.
	scratch string
)

func TestMain(m *testing.M) {
	testcluster.Main(m, func(dir string) error {
		scratch = dir
		return nil
	})
}

var (
	must       = testkit.Must
	eventually = testkit.Eventually
	freePorts  = testcluster.Ports
)

// A program is a child that reports in lines.
type program struct {
	*testcluster.Program
	t *testing.T
}

func launch(t *testing.T, path string, args ...string) *program {
	t.Helper()
	return &program{testcluster.Launch(t, exec.Command(path, args...)), t}
}

// latest waits for a line that has the prefix, and returns the last such.
func (p *program) latest(prefix string) (line string) {
	p.t.Helper()
	eventually(p.t, "a program prints "+prefix, func() bool {
		if !p.Running() {
			p.t.Fatal("a program has stopped")
		}
		lines := strings.Split(p.Output(), "\n")
		for _, line = range slices.Backward(lines[:len(lines)-1]) { // the last is not whole yet
			if strings.HasPrefix(line, prefix) {
				return true
			}
		}
		return false
	})
	return line
}
