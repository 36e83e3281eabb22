package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
)

const testsModule = "go.etcd.io/etcd/tests/v3"

// grace is how long after its time limit a test is killed, if it has not ended itself.
const grace = 30 * time.Second

// A suite is a test binary of etcd's, in a directory with all that it looks for.
type suite struct {
	dir   string
	tests []string // the top-level ones
}

func (s *suite) binary() string { return filepath.Join(s.dir, "suite.test") }
func (s *suite) binDir() string { return filepath.Join(s.dir, "bin") }

func buildSuite(name, subject, dir string) (*suite, error) {
	s := &suite{dir: dir}
	if _, err := output(isolated(context.Background(), "true")); err != nil {
		return nil, fmt.Errorf("the tests need user namespaces, unshare and ip: %w", err)
	}
	if _, err := output(exec.Command("go", "test", "-c", "-vet=off", "-tags", "e2e", "-o", s.binary(), testsModule+"/"+name)); err != nil {
		return nil, err
	}
	if err := errors.Join(s.linkPrograms(subject), s.linkFixtures()); err != nil {
		return nil, err
	}
	listing, err := output(exec.Command(s.binary(), "-test.list", "^Test"))
	s.tests = slices.DeleteFunc(strings.Fields(listing), func(word string) bool { return !strings.HasPrefix(word, "Test") })
	return s, err
}

func (s *suite) linkPrograms(subject string) error {
	var server testcluster.System
	err := fmt.Errorf("-subject is %q; want synod or etcd", subject)
	switch subject {
	case "synod":
		server, err = testcluster.Synod(s.dir)
	case "etcd":
		server, err = testcluster.Etcd()
	}
	if err != nil {
		return err
	}
	if err := os.Mkdir(s.binDir(), 0o700); err != nil {
		return err
	}
	for _, name := range []string{"etcdctl", "etcdutl"} {
		tool, err := testcluster.Tool("go.etcd.io/etcd/" + name + "/v3")
		if err != nil {
			return err
		}
		if err := os.Symlink(tool, filepath.Join(s.binDir(), name)); err != nil {
			return err
		}
	}
	return os.Symlink(server.Binary, filepath.Join(s.binDir(), "etcd"))
}

// linkFixtures puts the certificates where the tests look, which is beside their working directory.
func (s *suite) linkFixtures() error {
	source, err := output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", testsModule))
	if err != nil {
		return err
	}
	return os.Symlink(filepath.Join(source, "fixtures"), filepath.Join(s.dir, "fixtures"))
}

// run runs one test. An error means that it could not, and says nothing about the test.
func (s *suite) run(ctx context.Context, test string, limit time.Duration) (result, error) {
	// Tests make sockets and data directories in both their working and their temporary directory.
	scratch, err := os.MkdirTemp(s.dir, "")
	if err != nil {
		return result{}, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	bounded, cancel := context.WithTimeout(ctx, limit+grace)
	defer cancel()
	cmd := isolated(bounded, s.binary(), "-test.v", "-test.timeout", limit.String(), "-test.run", "^"+test+"$", "-bin-dir", s.binDir())
	cmd.Dir = scratch
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + scratch, "TMPDIR=" + scratch, "E2E_TEST_MINIMAL=true"}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return result{}, err
	}
	return newResult(test, string(out), cmd.ProcessState.Success()), ctx.Err()
}

// isolated returns a command that has only a loopback network of its own, and whose
// descendants end with it. The shell stays as their init.
func isolated(ctx context.Context, argv ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "unshare", append([]string{
		"--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc",
		"sh", "-c", `ip link set lo up && "$@"; exit $?`, "sh",
	}, argv...)...)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
