package cli

import (
	"bufio"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

func TestUsers(t *testing.T) {
	params := scriptsIn("testdata/users")
	params.Cmds["post"], params.Cmds["typing"] = post, typing
	testscript.Run(t, params)
}

// post ROUTE JSON calls the member at $A0, and hangs up after one line. It sends a header that the gateway cannot pass on.
func post(ts *testscript.TestScript, _ bool, args []string) {
	r, err := http.NewRequest(http.MethodPost, "http://"+ts.Getenv("A0")+"/v3/"+args[0], strings.NewReader(args[1]))
	ts.Check(err)
	r.Header.Set("Grpc-Metadata-Note", "é")
	reply, err := (&http.Client{Timeout: waitTimeout}).Do(r)
	ts.Check(err)
	line, _ := bufio.NewReader(reply.Body).ReadString('\n')
	if ts.Check(reply.Body.Close()); reply.StatusCode != http.StatusOK {
		ts.Fatalf("%s: %s", reply.Status, line)
	}
}

// typing LINE ARGS... runs synod on a terminal, and types a line once that has stopped echoing.
func typing(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("synod", args[1:]...)
	screen, err := pty.Start(cmd)
	ts.Check(err)
	defer func() { _ = screen.Close() }()
	if !poll("silent", func() string {
		if modes, err := unix.IoctlGetTermios(int(screen.Fd()), unix.TCGETS); err == nil && modes.Lflag&unix.ECHO == 0 {
			return "silent"
		}
		return ""
	}) {
		ts.Fatalf("the terminal still echoes")
	}
	_, err = screen.WriteString(args[0] + "\n")
	ts.Check(err)
	_, _ = io.Copy(ts.Stdout(), screen) // it ends with an error when the program does
	ts.Check(cmd.Wait())
}
