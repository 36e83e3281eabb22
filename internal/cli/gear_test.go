//go:build linux

package cli

import (
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/synod/synod/gear"
)

// stuckNetwork starts the two nodes of the manual's deadlock, and returns an address.
func stuckNetwork(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	other, err2 := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(err, err2); err != nil {
		t.Fatal(err)
	}
	start := func(name, neighbour string, own, far net.Listener) *gear.Node {
		n, err := gear.Start(t.Context(), gear.Config{
			Name: name, Listener: own, Neighbours: map[string]string{neighbour: far.Addr().String()},
			Patience: time.Hour, Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = n.Close() })
		return n
	}
	a, b, result := start("node0", "node1", listener, other), start("node1", "node0", other, listener), gear.NewKey[int]("result")
	err = errors.Join(
		result.PutTo(a, "node1", 1), result.PutTo(a, "node1", 2), result.PutTo(a, "node1", 3),
		b.Setup("print", func(*gear.Run) error { return nil }, gear.NewKey[int]("reslut").Take(nil)),
	)
	if a.Seal(); err != nil || !errors.Is(b.Wait(t.Context()), gear.ErrDeadlock) {
		t.Fatalf("no deadlock: %v", err)
	}
	return a.Addr()
}

func TestGearsManual(t *testing.T) {
	address := stuckNetwork(t)
	runManual(t, "gears.md", map[string]string{
		"topology serve": "# %s is run by the tests of examples/ring",
		// The example's own address is not the test's to call.
		"gear inspect": "# %s\nexits 1 gear inspect --timeout 1m " + address + "\n" +
			`stdout '\A2 nodes: deadlocked\nnode1: gear "print" waits for "reslut"; "result" holds 3 values\n` +
			`node1: "result" holds 3 values that no gear will ever take\n\z'`,
		"sim gear --runs": "exits 0 %s --runs 20\nstdout '^violations +0$'",
		"sim gear --seed": "exits 0 %s\nexists run.jsonl",
		"trace":           "exits 0 %s\nstdout 'n1'",
	})
}

func TestGearCommands(t *testing.T) {
	params := scriptsIn("testdata/gear")
	stuck := stuckNetwork(t)
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("STUCK", stuck)
		return setUp(env)
	}
	testscript.Run(t, params)
}
