package launch

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/host"
)

// plan does all that comes before the ports are opened, for a member called a.
func plan(t *testing.T, dir, args string) (synod.Config, error) {
	var f NodeFlags
	flags := new(pflag.FlagSet)
	f.RegisterNode(flags, StoreWords)
	f.RegisterStore(flags)
	if err := flags.Parse(strings.Fields("--name=a " + args)); err != nil {
		t.Fatal(err)
	}
	cfg := synod.Config{Name: f.Name, Dir: dir, Logger: slog.New(slog.DiscardHandler)}
	joined := readRecord(dir, f.Name)
	at, err := f.places(dir, joined)
	if err == nil {
		err = f.meetPeers(t.Context(), &cfg, &at, joined)
	}
	if err == nil {
		_, err = f.meetClients(&cfg, at)
	}
	return cfg, err
}

// expectPlans compares the peers, of which the member is last, or else part of the error.
func expectPlans(t *testing.T, dir string, plans map[string]string) {
	t.Helper()
	for args, want := range plans {
		cfg, err := plan(t, dir, args)
		if got := fmt.Sprint(cfg.Peers); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %s and %v, want %s", args, got, err, want)
		}
	}
}

func TestTheLinesOfAFirstStart(t *testing.T) {
	const own = "--initial-advertise-peer-urls="
	expectPlans(t, t.TempDir(), map[string]string{
		"":                                      "[{a 127.0.0.1:2380}]",
		"--listen-peer-urls=http://localhost:0": "[{a localhost:0}]",
		own + "http://0.0.0.0:2380":             "[{a 0.0.0.0:2380}]",
		own + "http://127.0.0.1:2380 --initial-cluster=a=http://localhost:2380,":                                                                            "[{a localhost:2380}]",
		own + "http://localhost:2,http://localhost:1 --initial-cluster=a=http://localhost:2,a=http://localhost:1,b=http://localhost:4,b=http://localhost:3": "[{b localhost:3} {a localhost:1}]",
		"--initial-cluster-state=existing --initial-cluster==http://localhost:1,a=http://localhost:2":                                                       "[{localhost:1 localhost:1} {a localhost:2}]",
		"--listen-peer-urls=unix://a:1 --initial-cluster=a=unix://a:1,b=unix:///run/b":                                                                      "[{b unix:///run/b} {a unix://a:1}]",
		"--peer-client-cert-auth --peer-cert-file=missing --client-cert-auth --trusted-ca-file=missing":                                                     "[{a 127.0.0.1:2380}]",
		"--listen-peer-urls=https://localhost:1,http://localhost:2 --initial-cluster=a=http://localhost:2,b=http://localhost:3":                             "[{b localhost:3} {a localhost:2}]",

		"--initial-cluster=a=http://localhost:1,b=unix://b":           "put all on sockets",
		"--initial-cluster=a=http://localhost:1,b=http://localhost:0": "port 0",
		"--discovery-srv=test --initial-cluster=a=http://localhost:1": "only one of",
		"--discovery-token=t":                        "go together",
		"--discovery-srv=test --discovery-srv-min=0": "from 1 to",
	})
}

// None of these opens a port.
func TestWhatIsUnsafeNamesOneWayOut(t *testing.T) {
	for _, args := range []string{
		"--listen-client-urls=http://0.0.0.0:1 --client-cert-auth --cert-file=c --key-file=k --trusted-ca-file=ca",
		"--listen-client-urls=https://0.0.0.0:1 --auto-tls",
		"--listen-client-urls=https://0.0.0.0:1 --auto-tls --client-cert-auth",
		"--listen-client-http-urls=http://0.0.0.0:1 --listen-metrics-urls=http://0.0.0.0:2",
		"--listen-peer-urls=https://0.0.0.0:1 --peer-auto-tls",
		"--listen-peer-urls=https://0.0.0.0:1 --peer-auto-tls --peer-client-cert-auth --peer-trusted-ca-file=ca",
		"--listen-peer-urls=https://localhost:1 --peer-auto-tls --initial-cluster=a=https://localhost:1,b=https://192.0.2.1:1",
	} {
		if _, err := plan(t, t.TempDir(), args); err == nil || !strings.Contains(err.Error(), "add --insecure (or SYNOD_INSECURE=true)") {
			t.Errorf("%s gives %v", args, err)
		}
		if _, err := plan(t, t.TempDir(), args+" --insecure"); err != nil {
			t.Errorf("%s --insecure gives %v", args, err)
		}
	}
}

func TestAWildcardIsPublishedOnlyIfAsked(t *testing.T) {
	for args, dialable := range map[string]bool{"": true, "--advertise-client-urls=http://0.0.0.0:1": false} {
		cfg, err := plan(t, t.TempDir(), "--insecure --listen-client-urls=http://0.0.0.0:1 "+args)
		if err != nil {
			t.Fatal(err)
		}
		if p, _ := endpoint.Parse(cfg.ClientAddrs[0]); endpoint.Dialable(p.Addr) != dialable {
			t.Errorf("%q publishes %s", args, cfg.ClientAddrs)
		}
	}
}

// joined returns the directory of a, as the first of members that are at these addresses.
func joined(t *testing.T, addrs ...process.Address) string {
	path, identity := t.TempDir(), datadir.Identity{Name: "a", Engine: "raft", ID: 1}
	for i, addr := range addrs {
		identity.Known.Voters = append(identity.Known.Voters, engine.Member{ID: engine.NodeID(1 + 2*i), Name: string(rune('a' + i)), Addr: addr})
	}
	identity.Bootstrap.Founders = identity.Known.Voters
	dir, err := host.OpenDir(path)
	if err == nil {
		err = identity.Save(dir)
	}
	if err != nil || dir.Close() != nil {
		t.Fatal(err)
	}
	return path
}

func TestARestartOutlivesStaleFlags(t *testing.T) {
	const recorded, own = "[{b localhost:1} {a localhost:2380}]", "--initial-advertise-peer-urls="
	expectPlans(t, joined(t, "localhost:2380", "localhost:1"), map[string]string{
		"":                                       recorded,
		"--initial-cluster-state=existing":       recorded,
		"--initial-cluster=nonsense":             recorded,
		"--initial-cluster=x=http://localhost:7": recorded,
		"--discovery-endpoints=unix://none --discovery-token=t":           recorded,
		"--initial-cluster=a=http://localhost:2380,b=https://192.0.2.1:1": recorded,
		own + "http://localhost:7 --initial-cluster=a=http://localhost:8": recorded,

		// A list that will do may tell of members that have moved.
		"--initial-cluster=a=http://localhost:2380,b=http://localhost:7": "[{b localhost:7} {a localhost:2380}]",
		// It does not hold its recorded port, so it may be a copy. The node must see that.
		"--listen-peer-urls=http://localhost:7": "[{b localhost:1} {a localhost:7}]",
		// An original could hold that port too.
		own + "http://localhost:7 --socket-reuse-port": "[{b localhost:1} {a localhost:7}]",
	})
	expectPlans(t, joined(t, "localhost:2380"), map[string]string{
		"--initial-cluster-state=existing": "[{a localhost:2380}]",
		own + "http://localhost:7":         "[{a localhost:7}]",
	})
}
