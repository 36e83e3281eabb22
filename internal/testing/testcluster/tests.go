//go:build linux

package testcluster

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

// Main runs a package's tests, once build has made what they share in a directory
// that lasts as long as they do. The flags are parsed by then.
func Main(m *testing.M, build func(dir string) error) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "synod-test")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		err = build(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// Run has a cluster run until the test ends, and shows its logs on failure. It sets cfg.Dir.
func Run(t testing.TB, cfg Config) *Cluster {
	t.Helper()
	cfg.Dir = t.TempDir()
	c, err := Start(testkit.Bounded(t), cfg)
	testkit.Must(t, err)
	t.Cleanup(func() {
		c.Close()
		if err := c.Crashes(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log("\n" + c.LogTails())
		}
	})
	return c
}

// Ports is FreePorts for a test.
func Ports(t testing.TB, n int) int {
	t.Helper()
	first, err := FreePorts(n)
	testkit.Must(t, err)
	return first
}

// A Program is a child that runs until the test ends.
type Program struct {
	*Process
	t    testing.TB
	file string
}

// Launch starts cmd, and shows the end of its output if the test fails.
func Launch(t testing.TB, cmd *exec.Cmd) *Program {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "output"))
	testkit.Must(t, err)
	cmd.Stdout, cmd.Stderr = out, out
	p := &Program{t: t, file: out.Name()}
	p.Process, err = Spawn(cmd)
	testkit.Must(t, err, out.Close())
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			lines := slices.Collect(strings.Lines(p.Output()))
			t.Logf("the output of %s ends:\n%s", cmd, strings.Join(lines[max(0, len(lines)-crashLines):], ""))
		}
	})
	return p
}

// Output returns all that the program has printed and logged so far.
func (p *Program) Output() string {
	content, err := os.ReadFile(p.file)
	testkit.Must(p.t, err)
	return string(content)
}
