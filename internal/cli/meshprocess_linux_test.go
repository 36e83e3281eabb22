package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

// A meshChild is a node in a process of its own, which takes readings on stdin.
type meshChild struct {
	*testcluster.Process
	stdin io.WriteCloser
}

func spawnMeshNode(t *testing.T, stdout, stderr io.Writer, args ...string) meshChild {
	t.Helper()
	cmd := exec.Command("synod", append([]string{"mesh", "run", "--stdin"}, args...)...)
	cmd.Env = []string{"TERM=xterm", "GORACE=atexit_sleep_ms=0", "GOMAXPROCS=1"} // as dozens may share a core
	cmd.Stdout, cmd.Stderr = stdout, stderr
	stdin, err := cmd.StdinPipe()
	testkit.Must(t, err)
	process, err := testcluster.Spawn(cmd)
	testkit.Must(t, err)
	t.Cleanup(process.Kill)
	return meshChild{process, stdin}
}

func (c meshChild) say(t *testing.T, line string) {
	t.Helper()
	_, err := fmt.Fprintln(c.stdin, line)
	testkit.Must(t, err)
}

// terminate fails unless the node exits with status 0.
func (c meshChild) terminate(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	testkit.Must(t, c.Terminate(ctx))
}

// scraper returns a function that fetches the metrics of the node with this log.
func scraper(t *testing.T, log *testkit.Log) func() string {
	testkit.AwaitMatch(t, "(?m)/metrics", log.String)
	_, rest, _ := strings.Cut(log.String(), "url=")
	return func() string {
		response, err := (&http.Client{Timeout: waitTimeout}).Get(strings.Fields(rest)[0])
		testkit.Must(t, err)
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		testkit.Must(t, err)
		return string(body)
	}
}

func TestMeshNodeSkipsBadInputAndOutlivesStdin(t *testing.T) {
	t.Parallel()
	var out, log testkit.Log
	node := spawnMeshNode(t, &out, &log, "--name=a", "--interval=2ms", "--quantity=t", "--metrics=127.0.0.1:0")
	metrics := scraper(t, &log)
	node.say(t, "20\r\nNaN\n\n21,5\n{\"t\": 22, \"state\": \"ON\"}")
	testkit.Must(t, node.stdin.Close())
	testkit.AwaitMatch(t, "(?m)standard input has ended", log.String)

	_, rest, _ := strings.Cut(log.String(), "listen=")
	conn, err := net.Dial("udp", strings.Fields(rest)[0])
	testkit.Must(t, err)
	_, err = conn.Write([]byte("hello"))
	testkit.Must(t, err)
	testkit.Must(t, conn.Close())

	for _, sample := range []string{`mean\{quantity="t"\} 22`, "inputs_skipped_total 2", `messages_dropped_total\{cause="malformed"\} 1`} {
		testkit.AwaitMatch(t, "(?m)^synod_mesh_"+sample+"$", metrics)
	}
	testkit.AwaitMatch(t, `(?m)"t":\{"mean":22,`, out.String)
	node.terminate(t)
	testkit.AwaitMatch(t, `(?m)(?s)bad reading" line=2 .*bad reading" line=4 .*inputs_taken=2 inputs_skipped=2`, log.String)
}

func TestMeshNodeWithdrawsAnOldReading(t *testing.T) {
	t.Parallel()
	var out, log testkit.Log
	node := spawnMeshNode(t, &out, &log, "--name=a", "--interval=2ms", "--max-age=20ms", "--reading=t=1", "--reading=fixed=2")
	testkit.AwaitMatch(t, `(?m)"t":\{"mean":1,`, out.String)
	node.say(t, "t=3")
	testkit.AwaitMatch(t, `(?m)"quantities":\{"fixed":\{[^}]*\}\}\}$`, out.String)
}

func TestMeshNodeOnATerminal(t *testing.T) {
	t.Parallel()
	screen, terminal, err := pty.Open()
	testkit.Must(t, err)
	defer func() { _, _ = screen.Close(), terminal.Close() }()
	var shown testkit.Log
	go func() { _, _ = io.Copy(&shown, screen) }()
	node := spawnMeshNode(t, terminal, terminal, "--name=a", "--interval=2ms")

	const line = `\r\x1b\[K\x1b\[\?7la  settled  1 node  \x1b\[48;2;255;128;0m +\x1b\[0m  #ff8000  b 0  g 128  r 255\x1b\[\?7h`
	node.say(t, "#ff8000")
	testkit.AwaitMatch(t, "(?m)"+line+`\z`, shown.String)
	node.say(t, "oops")
	testkit.AwaitMatch(t, `(?m)\r\x1b\[Ktime=.*skipped a bad reading.*\n`+line+`\z`, shown.String)
	node.terminate(t)
	testkit.AwaitMatch(t, "(?m)"+line+`\r\n\z`, shown.String)
}

func TestStalledOutputHoldsUpNeitherNodeNorExit(t *testing.T) {
	t.Parallel()
	far, near, err := os.Pipe()
	testkit.Must(t, err)
	defer func() { _, _ = far.Close(), near.Close() }()
	room, err := unix.FcntlInt(near.Fd(), unix.F_GETPIPE_SZ, 0)
	testkit.Must(t, err)
	_, err = near.Write(make([]byte, room))
	testkit.Must(t, err)

	var log testkit.Log
	node := spawnMeshNode(t, near, &log, "--name=a", "--interval=2ms", "--metrics=127.0.0.1:0")
	metrics := scraper(t, &log)
	for _, value := range []string{"1", "2", "3"} {
		node.say(t, value)
		testkit.AwaitMatch(t, `(?m)^synod_mesh_mean\{quantity="value"\} `+value+"$", metrics)
	}
	node.terminate(t)
}

func TestMeshNodeFailsIfItCannotWrite(t *testing.T) {
	t.Parallel()
	readOnly, err := os.Open(os.DevNull)
	testkit.Must(t, err)
	defer func() { _ = readOnly.Close() }()
	var log testkit.Log
	node := spawnMeshNode(t, readOnly, &log, "--name=a", "--reading=1")
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	if err := node.Wait(ctx); err == nil || !strings.Contains(log.String(), "synod: cannot write the result") {
		t.Errorf("the node ended with %v, and logged %s", err, &log)
	}
}
