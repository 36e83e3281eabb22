package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestUpgradeALedgerOneNodeAtATime(t *testing.T) {
	old := lastRelease(t)
	for _, cfg := range []testcluster.Config{
		{Engine: "raft", Size: 3, Flags: []string{"--snapshot-after=1KiB"}},
		{Engine: "paxos", Size: 3, Flags: []string{"--snapshot-after=1KiB"}},
		{Engine: "pbft", Size: 4, Flags: []string{"--snapshot-after=1KiB"}},
		{Engine: "pow", Size: 3, Flags: []string{"--block-interval=100ms", "--depth=8"}},
	} {
		t.Run(cfg.Engine, func(t *testing.T) {
			cfg.System = testcluster.Ledger(old.System)
			c, dir := testcluster.Run(t, cfg), t.TempDir()
			run(t, dir, old.Binary, "ledger", "keygen", "author")
			var payloads []string
			appendAtEach := func(binary string) (receipt string) {
				for _, m := range c.Members {
					payloads = append(payloads, fmt.Sprintf("record-%03d", len(payloads)))
					receipt = run(t, dir, binary, "ledger", "append", "--author-key=author.key", "--command-timeout=60s",
						"--endpoints", m.Endpoint, payloads[len(payloads)-1])
				}
				return receipt
			}
			must(t, os.WriteFile(filepath.Join(dir, "old.json"), []byte(appendAtEach(old.Binary)), 0o600))
			run(t, dir, old.Binary, "ledger", "export", "old.ledger", "--endpoints", c.Members[0].Endpoint)
			for _, m := range c.Members {
				must(t, m.Terminate(bounded(t)))
				m.Install(subject.Binary)
				must(t, c.Restart(bounded(t)))
				appendAtEach(subject.Binary)
			}
			run(t, dir, subject.Binary, "ledger", "export", "new.ledger", "--endpoints", c.Members[len(c.Members)-1].Endpoint)
			export, err := os.ReadFile(filepath.Join(dir, "new.ledger"))
			must(t, err)
			for _, payload := range payloads {
				if n := strings.Count(string(export), payload); n != 1 {
					t.Errorf("the ledger has %s %d times", payload, n)
				}
			}
			for _, file := range []string{"old.json", "old.ledger", "new.ledger"} {
				run(t, dir, subject.Binary, "ledger", "verify", file, "--untrusted")
			}
		})
	}
}

func TestUpgradeMeshNodesAndTheirManager(t *testing.T) {
	old, dir, at := lastRelease(t), t.TempDir(), testcluster.Loopback(testcluster.Ports(t, 1))
	manage := func(binary string) *testcluster.Program {
		return testcluster.Launch(t, exec.Command(binary, "topology", "serve", "line:2", "--listen", at, "--data-dir", dir))
	}
	sense := func(binary, token, reading string) *testcluster.Program {
		return testcluster.Launch(t, exec.Command(binary, "mesh", "run", "--manager", at, "--token", token, "--reading", reading, "--interval", "20ms"))
	}
	manager := manage(old.Binary)
	first := sense(old.Binary, "first", "t=10")
	testkit.AwaitMatch(t, `name=0`, first.Output)
	second := sense(subject.Binary, "second", "t=30")
	testkit.AwaitMatch(t, `"node":"0","settled":true,"nodes":2,.*"mean":20,`, first.Output)
	testkit.AwaitMatch(t, `"node":"1","settled":true,"nodes":2,.*"mean":20,`, second.Output)
	// Each release in turn opens the other's state. Without it, the node that comes first would be 0.
	for _, binary := range []string{subject.Binary, old.Binary} {
		testcluster.Kill(manager.Process, first.Process, second.Process)
		manager = manage(binary)
		second = sense(subject.Binary, "second", "t=50")
		testkit.AwaitMatch(t, `a node is back" name=1 `, manager.Output)
		first = sense(old.Binary, "first", "t=10")
		testkit.AwaitMatch(t, `"node":"0","settled":true,"nodes":2,.*"mean":30,`, first.Output)
	}
}

func TestUpgradeGearNodes(t *testing.T) {
	old, at := lastRelease(t), testcluster.Loopback(testcluster.Ports(t, 1))
	oldRing, err := testcluster.Build(old.source, "./examples/ring", t.TempDir())
	must(t, err)
	newRing, err := testcluster.Build("..", "./examples/ring", t.TempDir())
	must(t, err)
	testcluster.Launch(t, exec.Command(subject.Binary, "topology", "serve", "../examples/ring/ring.dot", "--listen", at, "--data-dir", t.TempDir()))
	var nodes []*testcluster.Program
	for _, binary := range []string{oldRing, newRing, oldRing} {
		nodes = append(nodes, testcluster.Launch(t, exec.Command(binary, "-manager", at)))
	}
	eventually(t, "the token goes round three times", func() bool {
		return strings.Contains(nodes[0].Output()+nodes[1].Output()+nodes[2].Output(), "lap 3: ")
	})
}
