//go:build linux

package testcluster

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

const asParent = "TESTCLUSTER_AS_PARENT"

// The test runs itself as a parent that spawns a child. Both hold one pipe
// open, so the pipe ends only when both are dead.
func TestChildDiesWithItsParent(t *testing.T) {
	if os.Getenv(asParent) != "" {
		cmd := exec.Command("sleep", "60")
		cmd.Stdout = os.Stdout
		child, err := Spawn(cmd)
		must(t, err)
		fmt.Println("spawned")
		must(t, child.Wait(t.Context()))
		return
	}
	r, w, err := os.Pipe()
	must(t, err)
	must(t, r.SetReadDeadline(time.Now().Add(30*time.Second)))
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout = append(os.Environ(), asParent+"=1"), w
	parent, err := Spawn(cmd)
	must(t, err)
	must(t, w.Close())
	if line, err := bufio.NewReader(r).ReadString('\n'); line != "spawned\n" {
		t.Fatalf("the parent printed %q, %v", line, err)
	}
	if usage, err := parent.Usage(); err != nil || usage.Resident < 1<<20 {
		t.Errorf("Usage() = %+v, %v; want at least a megabyte resident", usage, err)
	}
	parent.Kill()
	if _, err := io.ReadAll(r); err != nil {
		t.Fatalf("the child outlived its parent: %v", err)
	}
}

var must = testkit.Must
