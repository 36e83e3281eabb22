package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
)

// chronyd returns a command that reads no configuration but the directives given, opens
// no command socket, and with -x never touches the system's clock.
func chronyd(t *testing.T, mode string, directives ...string) *exec.Cmd {
	t.Helper()
	binary, err := exec.LookPath("chronyd")
	if err != nil {
		binary, err = exec.LookPath("/usr/sbin/chronyd") // which is on root's path only
	}
	if err != nil {
		t.Fatalf("this test needs Debian's package chrony: %v", err)
	}
	self, err := user.Current()
	must(t, err)
	args := []string{
		"-x", mode, "-4", "-U", "-u", self.Username,
		"cmdport 0", "bindcmdaddress /", "bindaddress 127.0.0.1", "bindacqaddress 127.0.0.1", "pidfile " + filepath.Join(t.TempDir(), "pid"),
	}
	return exec.CommandContext(t.Context(), binary, append(args, directives...)...)
}

func serveChrony(t *testing.T, directives ...string) (port int) {
	t.Helper()
	port = testcluster.Ports(t, 1)
	cmd := chronyd(t, "-d", append(directives, fmt.Sprint("port ", port), "allow 127.0.0.1")...)
	var log bytes.Buffer
	cmd.Stderr = &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // the end of the test's context has killed it
			t.Log(log.String())
		}
	})
	return port
}

func quickSource(port int) string {
	return fmt.Sprintf("server 127.0.0.1 port %d iburst minpoll -4 maxpoll -4", port)
}

type measurement struct {
	Offset time.Duration `json:"offset_ns"`
	Bound  time.Duration `json:"bound_ns"`
	Trips  int
	Error  string
}

func measureClock(t *testing.T, port int) measurement {
	t.Helper()
	out, _ := exec.CommandContext(bounded(t), subject.Binary, "clock", "--json", "--ntp", testcluster.Loopback(port)).Output()
	var all []measurement
	if err := json.Unmarshal(out, &all); err != nil || len(all) != 1 {
		t.Fatalf("synod clock printed %q: %v", out, err)
	}
	return all[0]
}

// awaitClock returns the first measurement that has all its trips.
func awaitClock(t *testing.T, port int) (m measurement) {
	t.Helper()
	eventually(t, "chronyd serves the time", func() bool {
		m = measureClock(t, port)
		return m.Trips == 10
	})
	t.Logf("synod clock: %v ± %v", m.Offset, m.Bound)
	return m
}

// chronysOwnOffset has chronyd measure a server once, as a client.
func chronysOwnOffset(t *testing.T, port int) time.Duration {
	t.Helper()
	out, err := chronyd(t, "-Q", quickSource(port)).CombinedOutput()
	match := regexp.MustCompile(`System clock wrong by (\S+) seconds`).FindSubmatch(out)
	if err != nil || match == nil {
		t.Fatalf("chronyd -Q printed %q: %v", out, err)
	}
	offset, err := time.ParseDuration(string(match[1]) + "s")
	must(t, err)
	t.Logf("chronyd -Q: %v", offset)
	return offset
}

func TestClockAgreesWithChrony(t *testing.T) {
	if subject.Name != "synod" {
		t.Skip("etcd has no such command")
	}
	// This server's clock is the machine's, so the true offset is exactly zero.
	reference := serveChrony(t, "local stratum 1")
	if m := awaitClock(t, reference); m.Offset.Abs() > m.Bound {
		t.Errorf("the offset from this machine's own clock is %v ± %v", m.Offset, m.Bound)
	}

	// These are told that the reference is wrong, and so serve a time that is. They
	// and chronyd -Q make errors of their own, which no bound of ours covers.
	const chronysError = 5 * time.Millisecond
	for _, wrong := range []time.Duration{2500 * time.Millisecond, -40 * time.Second} {
		port := serveChrony(t, fmt.Sprintf("%s offset %f", quickSource(reference), wrong.Seconds()))
		awaitClock(t, port)
		theirs, ours := chronysOwnOffset(t, port), awaitClock(t, port)
		if allowed := ours.Bound + chronysError; (ours.Offset-theirs).Abs() > allowed || (ours.Offset-wrong).Abs() > allowed {
			t.Errorf("a clock set %v ahead is measured at %v ± %v, and by chronyd at %v", wrong, ours.Offset, ours.Bound, theirs)
		}
	}

	unsynchronised := serveChrony(t)
	eventually(t, "a server with no source is refused", func() bool {
		return strings.Contains(measureClock(t, unsynchronised).Error, "not synchronised")
	})
}
