package deploy

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
)

// A shell runs programs in a directory, with additions to the environment.
// The zero value adds nothing, and stays in the test's directory.
type shell struct {
	dir   string
	env   []string
	input string
}

func (s shell) command(ctx context.Context, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin = s.dir, strings.NewReader(s.input)
	cmd.Env = append(cmd.Environ(), s.env...)
	return cmd
}

// try returns a program's standard output. An error has all that it printed.
func (s shell) try(t *testing.T, argv ...string) (string, error) {
	// Twice the timeout, because the first build of a release compiles everything.
	ctx, cancel := context.WithTimeout(t.Context(), 2*waitTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := s.command(ctx, argv)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// A script gets the chance to end what it started.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, time.Minute
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func (s shell) run(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := s.try(t, argv...)
	must(t, err)
	return out
}

// refuses fails the test unless the program fails, and mentions why.
func (s shell) refuses(t *testing.T, why string, argv ...string) {
	t.Helper()
	if _, err := s.try(t, argv...); err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("%q ended with %v; want a failure that says %q", argv, err, why)
	}
}

func run(t *testing.T, argv ...string) string {
	t.Helper()
	return shell{}.run(t, argv...)
}

// A daemon is a program that runs until the test ends.
type daemon struct {
	*testcluster.Program
	name string
}

func (s shell) start(t *testing.T, name string, argv ...string) *daemon {
	t.Helper()
	return &daemon{testcluster.Launch(t, s.command(context.Background(), argv)), name}
}

// awaitLog waits until the daemon has printed text.
func (d *daemon) awaitLog(t *testing.T, text string) {
	t.Helper()
	eventually(t, func() error {
		if !strings.Contains(d.Output(), text) {
			return fmt.Errorf("%s has not printed %q", d.name, text)
		}
		return nil
	}, d)
}

// A client is the synod command, with the flags that lead it to a cluster.
type client struct {
	binary string
	flags  []string
}

func clientOf(binary, certsDir string, endpoints ...string) client {
	c := client{binary, []string{"--endpoints=" + strings.Join(endpoints, ",")}}
	if certsDir != "" {
		c.flags = append(c.flags, "--cacert="+certsDir+"/ca.crt", "--cert="+certsDir+"/client.crt", "--key="+certsDir+"/client.key")
	}
	return c
}

func (c client) argv(args ...string) []string {
	return slices.Concat([]string{c.binary}, args, c.flags)
}

// put waits until the cluster, whose members are the daemons, has taken a write.
func (c client) put(t *testing.T, key, value string, daemons ...*daemon) {
	t.Helper()
	eventually(t, func() error {
		_, err := shell{}.try(t, c.argv("put", key, value)...)
		return err
	}, daemons...)
}

func (c client) finds(t *testing.T, key, want string) {
	t.Helper()
	if got := run(t, c.argv("get", key, "--raw", "--dial-timeout=1m", "--command-timeout=1m")...); got != want {
		t.Errorf("%s has %q under %q, want %q", c.flags[0], got, key, want)
	}
}

// needsCertificate checks that the cluster turns away a client that trusts it, but
// has no certificate of its own.
func needsCertificate(t *testing.T, certsDir, endpoint string) {
	t.Helper()
	if _, err := (shell{}).try(t, synod.Binary, "put", "stranger", "in", "--endpoints="+endpoint, "--cacert="+certsDir+"/ca.crt"); err == nil {
		t.Errorf("%s took a write from a client without a certificate", endpoint)
	}
	clientOf(synod.Binary, certsDir, endpoint).finds(t, "stranger", "")
}
