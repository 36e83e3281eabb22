//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/topology"
)

// role, in the environment, makes the test's binary a node or the manager.
const role = "RING_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(role) {
	case "node":
		main()
	case "manager":
		log.Fatal(manage(os.Args[1], os.Args[2]))
	default:
		m.Run()
	}
}

func manage(address, dir string) error {
	g, err := topology.ReadDOT(strings.NewReader(drawing))
	if err != nil {
		return err
	}
	cfg := manager.ServerConfig{Dir: dir}
	if cfg.Plan, err = manager.PlanOf(g); err != nil {
		return err
	}
	if cfg.Listener, err = net.Listen("tcp", address); err != nil {
		return err
	}
	server, err := manager.Serve(context.Background(), cfg)
	if err != nil {
		return err
	}
	return server.Wait()
}

type child struct {
	*testcluster.Process
	stdout, stderr string // files
}

func spawn(t *testing.T, as string, args ...string) child {
	t.Helper()
	create := func() *os.File {
		f, err := os.Create(filepath.Join(t.TempDir(), "out"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = f.Close() })
		return f
	}
	cmd, stdout, stderr := exec.Command(os.Args[0], args...), create(), create()
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), role+"="+as), stdout, stderr
	p, err := testcluster.Spawn(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return child{p, stdout.Name(), stderr.Name()}
}

func read(file string) string {
	content, _ := os.ReadFile(file)
	return string(content)
}

// output waits for the nodes to end well, and returns what they printed.
func output(t *testing.T, nodes ...child) (all string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for _, n := range nodes {
		if err := n.Wait(ctx); err != nil {
			t.Fatalf("%v\n%s", err, read(n.stderr))
		}
		all += read(n.stdout)
	}
	return all
}

func laps(count int) (lines string) {
	for lap := 1; lap <= count; lap++ {
		lines += fmt.Sprintf("lap %d: %d hops\n", lap, 3*lap)
	}
	return lines
}

var eventually = testkit.Eventually

func TestInOneProcess(t *testing.T) {
	if got := output(t, spawn(t, "node")); got != laps(3) {
		t.Errorf("got %q", got)
	}
}

// A cutter stands before a node. It swallows some of the writes that hold the token,
// and drops their connections. After the first of those it passes nothing until released.
type cutter struct {
	tokens, cuts atomic.Int64
	released     chan struct{}
}

func (c *cutter) serve(l net.Listener, target string) {
	for {
		in, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = in.Close() }()
			if out, err := net.Dial("tcp", target); err == nil {
				go func() { _, _ = io.Copy(in, out) }()
				_, _ = io.Copy(cutWriter{c, out}, in)
				_ = out.Close()
			}
		}()
	}
}

type cutWriter struct {
	*cutter
	to io.Writer
}

func (w cutWriter) Write(b []byte) (int, error) {
	if strings.Contains(string(b), "Token") && w.tokens.Add(1)%40 == 0 {
		w.cuts.Add(1)
		return 0, net.ErrClosed
	}
	if w.cuts.Load() > 0 {
		<-w.released
	}
	return w.to.Write(b)
}

func TestProcessesSurviveDroppedConnectionsAndARestartOfTheManager(t *testing.T) {
	const count = 100
	port := testcluster.Ports(t, 4)
	address, dir := testcluster.Loopback(port), t.TempDir()
	boss, cut := spawn(t, "manager", address, dir), &cutter{released: make(chan struct{})}
	var nodes []child
	for i := 1; i <= 3; i++ {
		front := testkit.Listen(t)
		t.Cleanup(func() { _ = front.Close() })
		own := testcluster.Loopback(port + i)
		go cut.serve(front, own)
		nodes = append(nodes, spawn(t, "node", "-manager", address, "-listen", own, "-advertise", front.Addr().String(), "-laps", fmt.Sprint(count)))
	}

	eventually(t, "a dropped connection", func() bool { return cut.cuts.Load() > 0 })
	boss.Kill()
	spawn(t, "manager", address, dir)
	for _, n := range nodes {
		eventually(t, "a node find the manager again", func() bool { return strings.Contains(read(n.stderr), "the topology manager is back") })
	}
	close(cut.released)

	if got := output(t, nodes...); got != laps(count) || cut.cuts.Load() < 5 {
		t.Errorf("after %d cuts the nodes printed\n%s", cut.cuts.Load(), got)
	}
}
