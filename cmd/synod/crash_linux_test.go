package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

// endingVariable makes the test binary the command, which ends in the named way once its input does.
const endingVariable = "SYNOD_TEST_ENDING"

var endings = map[string]func() error{
	"panic":       func() error { panic("a broken invariant") },
	"fatal error": func() error { new(sync.Mutex).Unlock(); return nil },
	"SIGHUP":      func() error { return syscall.Kill(os.Getpid(), syscall.SIGHUP) },
	"SIGTERM":     func() error { return syscall.Kill(os.Getpid(), syscall.SIGTERM) },
}

func TestMain(m *testing.M) {
	if end := endings[os.Getenv(endingVariable)]; end != nil {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // a failure ends the input too
			if err := end(); err != nil {
				panic(err)
			}
		}()
		main()
	}
	m.Run()
}

// restarts follows systemd.service(5), for a unit with Restart=on-failure.
func restarts(t *testing.T, status syscall.WaitStatus) bool {
	unit, err := os.ReadFile("../../deploy/systemd/synod.service")
	testkit.Must(t, err)
	has := func(setting, value string) bool {
		match := regexp.MustCompile(`(?m)^` + setting + `=(.*)$`).FindSubmatch(unit)
		return match != nil && slices.Contains(strings.Fields(string(match[1])), value)
	}
	ending := strconv.Itoa(status.ExitStatus())
	if status.Signaled() {
		ending = unix.SignalName(status.Signal())
	}
	clean := slices.Contains([]string{"0", "SIGHUP", "SIGINT", "SIGTERM", "SIGPIPE"}, ending)
	return !has("RestartPreventExitStatus", ending) && (has("RestartForceExitStatus", ending) || has("Restart", "on-failure") && !clean)
}

// serveUntil runs a member until it has logged a line, and then ends it.
func serveUntil(t *testing.T, ending string, flags ...string) (syscall.WaitStatus, string) {
	port := testcluster.Ports(t, 2)
	url := func(i int) string { return "http://" + testcluster.Loopback(port+i) }
	self, err := os.Executable()
	testkit.Must(t, err)
	cmd := exec.CommandContext(testkit.Bounded(t), self, append([]string{"serve", "--listen-client-urls", url(0), "--listen-peer-urls", url(1)}, flags...)...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{endingVariable + "=" + ending}
	input, err := cmd.StdinPipe()
	testkit.Must(t, err)
	output, err := cmd.StderrPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	var log strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if fmt.Fprintln(&log, lines.Text()); strings.Contains(lines.Text(), "level=") {
			_ = input.Close() // it fails after the first line
		}
	}
	_ = cmd.Wait() // the status says more
	return cmd.ProcessState.Sys().(syscall.WaitStatus), log.String()
}

func TestTheUnitRestartsAMemberThatCrashes(t *testing.T) {
	for ending, said := range map[string]string{"panic": "a broken invariant", "fatal error": "unlock of unlocked mutex", "SIGHUP": ""} {
		if status, log := serveUntil(t, ending); !restarts(t, status) || !strings.Contains(log, said) {
			t.Errorf("after a %s the wait status is %#x; want a restart, and the cause in the log:\n%.2000s", ending, status, log)
		}
	}
}

func TestTheUnitDoesNotRestartAMemberThatIsStoppedOrMisconfigured(t *testing.T) {
	for want, flags := range map[int][]string{0: nil, 2: {"--engine", "none"}} {
		if status, log := serveUntil(t, "SIGTERM", flags...); status.ExitStatus() != want || restarts(t, status) {
			t.Errorf("the wait status is %#x; want exit status %d and no restart:\n%s", status, want, log)
		}
	}
}
