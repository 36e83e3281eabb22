//go:build linux

package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/synod/synod/internal/testing/testcluster"
)

// waitTimeout is how long a script waits for what should happen soon.
const waitTimeout = time.Minute

func TestMain(m *testing.M) {
	run := func() { os.Exit(Run(os.Args)) }
	testscript.Main(m, map[string]func(){"synod": run, "etcd": run})
}

func TestScripts(t *testing.T) { testscript.Run(t, scriptsIn("testdata")) }

// scriptsIn runs dir/*.txtar against real processes. A script has twenty free
// loopback ports in a row: $PORT is the first, $PORT10 and $PORT16 are that much
// further on, and $A0 to $A19 are their addresses.
func scriptsIn(dir string) testscript.Params {
	return testscript.Params{
		Dir:   dir,
		Setup: setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "start": start, "await": await, "signal": sendSignal, "ended": ended,
			"await-log": awaitLog, "eventually": eventually, "unquote-to": unquoteTo,
		},
	}
}

func setUp(env *testscript.Env) error {
	const ports = 20
	first, err := testcluster.FreePorts(ports)
	env.Setenv("PORT", strconv.Itoa(first))
	env.Setenv("PORT10", strconv.Itoa(first+10))
	env.Setenv("PORT16", strconv.Itoa(first+16))
	for i := range ports {
		env.Setenv(fmt.Sprint("A", i), testcluster.Loopback(first+i))
	}
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	env.Values["started"] = map[string]*exec.Cmd{}
	return err
}

// exits STATUS ARGS... runs synod. A failure has to be explained in one line, and a
// client that is to succeed is given the time that a busy machine may need.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	words := args[1:]
	if cmd, _, err := NewRoot().Find(words); args[0] == "0" && err == nil && cmd.Flag("command-timeout") != nil {
		words = append([]string{"--command-timeout=" + waitTimeout.String()}, words...) // a later one overrides it
	}
	name, words := program(words)
	expectStatus(ts, ts.Exec(name, words...), args[0])
	if stderr := ts.ReadFile("stderr"); args[0] != "0" && strings.Count(stderr, "\n") != 1 {
		ts.Fatalf("the error is not one line")
	}
}

// program returns the name to run under, which is synod unless the arguments begin with etcd.
func program(args []string) (name string, rest []string) {
	if len(args) > 0 && args[0] == "etcd" {
		return args[0], args[1:]
	}
	return "synod", args
}

func expectStatus(ts *testscript.TestScript, err error, want string) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != want {
		ts.Fatalf("the exit status is %d, want %s", got, want)
	}
}

func started(ts *testscript.TestScript) map[string]*exec.Cmd {
	return ts.Value("started").(map[string]*exec.Cmd)
}

// start NAME [VARIABLE=VALUE...] ARGS... runs synod in the background, into NAME.out and NAME.err.
func start(ts *testscript.TestScript, _ bool, args []string) {
	create := func(suffix string) *os.File {
		file, err := os.Create(ts.MkAbs(args[0] + suffix))
		ts.Check(err)
		ts.Defer(func() { _ = file.Close() })
		return file
	}
	variables := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.Contains(arg, "=") || arg[0] == '-' })
	name, words := program(args[1+variables:])
	cmd := exec.Command(name, words...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), append([]string{"GORACE=" + ts.Getenv("GORACE")}, args[1:1+variables]...)
	cmd.Stdout, cmd.Stderr = create(".out"), create(".err")
	ts.Check(cmd.Start())
	started(ts)[args[0]] = cmd
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// signal NAME TERM|INT|KILL
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]syscall.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "KILL": syscall.SIGKILL}
	ts.Check(started(ts)[args[0]].Process.Signal(signals[args[1]]))
}

// ended NAME STATUS waits for a process to exit. Killed by a signal is -1.
func ended(ts *testscript.TestScript, _ bool, args []string) {
	cmd := started(ts)[args[0]]
	defer time.AfterFunc(waitTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	err := cmd.Wait()
	ts.Logf("%s", ts.ReadFile(args[0]+".err"))
	expectStatus(ts, err, args[1])
}

// await NAME PATTERN waits for a process to print a match.
func await(ts *testscript.TestScript, _ bool, args []string) { awaitIn(ts, ".out", args) }

// await-log NAME PATTERN waits for a process to log a match.
func awaitLog(ts *testscript.TestScript, _ bool, args []string) { awaitIn(ts, ".err", args) }

func awaitIn(ts *testscript.TestScript, suffix string, args []string) {
	if !poll(args[1], func() string { return ts.ReadFile(args[0] + suffix) }) {
		ts.Fatalf("no match in:\n%s%s", ts.ReadFile(args[0]+".out"), ts.ReadFile(args[0]+".err"))
	}
}

// eventually PATTERN ARGS... runs synod until it prints a match.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	if !poll(args[0], func() string {
		_ = ts.Exec("synod", args[1:]...)
		return ts.ReadFile("stdout")
	}) {
		ts.Fatalf("there was never a match")
	}
}

func poll(pattern string, read func() string) bool {
	re := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if re.MatchString(read()) {
			return true
		}
	}
	return false
}

// unquote-to FILE LITERAL [TIMES] writes the bytes of a Go string literal.
func unquoteTo(ts *testscript.TestScript, _ bool, args []string) {
	content, err := strconv.Unquote(args[1])
	ts.Check(err)
	if len(args) == 3 {
		times, err := strconv.Atoi(args[2])
		ts.Check(err)
		content = strings.Repeat(content, times)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(content), 0o600))
}
