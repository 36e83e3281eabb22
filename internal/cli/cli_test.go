package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"pgregory.net/rapid"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/etcdapi"
	_ "github.com/synod/synod/internal/testing/seeded"
)

// parse checks a line of shell against the commands' flags and arguments.
func parse(line string) error {
	words := strings.Fields(line)[1:]
	if end := slices.IndexFunc(words, func(w string) bool { return strings.ContainsAny(w[:1], "<>&#|") }); end >= 0 {
		words = words[:end]
	}
	cmd, args, err := NewRoot().Find(words)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func checkExamples(t *testing.T, where, text string) {
	found := false
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "synod ") {
			found = true
			if err := parse(line); err != nil {
				t.Errorf("%s: %q: %v", where, line, err)
			}
		}
	}
	if !found {
		t.Errorf("%s has no example", where)
	}
}

func TestExamplesParseAndEveryFlagIsDocumented(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	var manual string
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		manual += string(text)
	}
	checkExamples(t, "the manual", manual)
	for commands := NewRoot().Commands(); len(commands) > 0; {
		cmd := commands[0]
		commands = slices.Concat(commands[1:], cmd.Commands())
		checkExamples(t, cmd.CommandPath(), cmd.Example)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(manual, "`--"+flag.Name) {
				t.Errorf("the manual leaves out %s --%s", cmd.CommandPath(), flag.Name)
			}
		})
	}
}

func TestOutputIsPrintableAndLosesNothing(t *testing.T) {
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) }
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		bytes := text + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		var line strings.Builder
		var decoded string
		if err := errors.Join(writeJSON(&line, text), json.Unmarshal([]byte(line.String()), &decoded)); err != nil || decoded != text {
			t.Fatalf("%q came back from JSON as %q: %v", text, decoded, err)
		}
		for _, out := range []string{printable(bytes), escape(bytes), strings.TrimSuffix(line.String(), "\n")} {
			if strings.ContainsFunc(out, unprintable) || strings.ToValidUTF8(out, "") != out {
				t.Fatalf("printed %q", out)
			}
		}
		if out := printable(bytes); out != bytes {
			if back, err := strconv.Unquote(out); err != nil || back != bytes {
				t.Fatalf("%q was printed as %s", bytes, out)
			}
		}
	})
}

func TestListeningBeyondLoopbackNeedsInsecure(t *testing.T) {
	for host, loopback := range map[string]bool{
		"127.0.0.1": true, "127.0.0.2": true, "[::1]": true, "localhost": true,
		"0.0.0.0": false, "[::]": false, "192.0.2.1": false,
	} {
		url := "http://" + host + ":2379"
		if _, err := parseListenURLs("flag", url, guard{certAuth: true}); (err == nil) != loopback {
			t.Errorf("%s gives %v", url, err)
		}
		if _, err := parseListenURLs("flag", url, guard{insecure: true}); err != nil {
			t.Errorf("%s with --insecure gives %v", url, err)
		}
		if _, err := parseListenURLs("flag", "https://"+host+":2379", guard{certAuth: true}); err != nil {
			t.Errorf("%s with TLS gives %v", host, err)
		}
		if _, err := parseListenURLs("flag", "https://"+host+":2379", guard{}); (err == nil) != loopback {
			t.Errorf("%s with TLS that demands no certificate gives %v", host, err)
		}
	}
}

func TestWildcardIsNeverAdvertised(t *testing.T) {
	for _, addr := range []string{"0.0.0.0:2379", "[::]:2379", "127.0.0.1:0"} {
		if _, err := advertised("flag", "", []place{{addr: addr}}); err == nil {
			t.Errorf("%s was advertised", addr)
		}
	}
}

func TestServeWithNoFlagsIsAClusterOfOne(t *testing.T) {
	var f seatFlags
	flags := new(pflag.FlagSet)
	f.registerSeat(flags, storeSeat)
	listening, err := parseListenURLs("flag", flags.Lookup("listen-peer-urls").DefValue, guard{})
	if err != nil {
		t.Fatal(err)
	}
	peers, err := f.founders(listening)
	if want := []synod.Peer{{Name: "default", Addr: "127.0.0.1:2380"}}; err != nil || !slices.Equal(peers, want) {
		t.Fatalf("the founders are %v, %v", peers, err)
	}
}

func TestLifetimeTellsFailureFromSignal(t *testing.T) {
	failure := errors.New("the disk is full")
	life := newLifetime(t.Context())
	life.fail(failure)
	if err := life.wait(); !errors.Is(err, failure) {
		t.Errorf("after a failure: %v", err)
	}
	ctx, interrupt := context.WithCancelCause(t.Context())
	life = newLifetime(ctx)
	interrupt(errors.New("interrupt signal received"))
	if err := life.wait(); err != nil {
		t.Errorf("after a signal: %v", err)
	}
}

func TestATimeoutReadsTheSameWhoeverNoticesIt(t *testing.T) {
	f := clientFlags{commandTimeout: time.Second}
	if ours, theirs := f.explain(context.DeadlineExceeded), f.explain(rpctypes.ErrTimeout); ours.Error() != theirs.Error() {
		t.Errorf("the client's is %q, and the member's %q", ours, theirs)
	}
}

func TestHeapGoal(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{{0, 0, 1600}, {8, 8, 900}, {64, 0, 100}, {256, 0, 25}, {8192, 0, 25}, {8192, 2048, 50}, {1024, 4096, 125}} {
		if got := gcPercent(c.live*mib, c.scanned*mib); got != c.want {
			t.Errorf("with %d MiB live and %d scanned the heap may grow by %d%%, want %d%%", c.live, c.scanned, got, c.want)
		}
	}
	for _, c := range []struct {
		name string
		heap heapUse
		want bool
	}{
		{"just after load", heapUse{live: 5 * mib, sinceRelease: 100 * mib}, true},
		{"under load", heapUse{live: 5 * mib, sinceTick: 50 * mib, sinceRelease: 100 * mib, unreleased: time.Hour}, false},
		{"already released", heapUse{live: 5 * mib, sinceRelease: mib, unreleased: 2 * time.Second}, false},
		{"a sweep may have freed history since", heapUse{live: 40 * mib, unreleased: 10 * time.Second}, true},
		{"little beside a large heap", heapUse{live: 2048 * mib, sinceRelease: 100 * mib, unreleased: time.Minute}, false},
	} {
		if got := c.heap.worthReleasing(); got != c.want {
			t.Errorf("%s: release is %v", c.name, got)
		}
	}
}

func TestPacingFollowsEachCollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	pace(t.Context())
	for range 3 {
		debug.SetGCPercent(100)
		for deadline := time.Now().Add(time.Minute); readMetrics("/gc/gogc:percent") == 100; runtime.GC() {
			if time.Now().After(deadline) {
				t.Fatal("the goal was not set again")
			}
		}
	}
}

func TestWhatIsLeftOfAMemberIsStillItsOwn(t *testing.T) {
	const journal = "journal-4d6423efc4aef3df-0000000000000001"
	for _, names := range [][]string{
		{}, {"LOCK"}, {".gitkeep", "lost+found"}, {journal, "notes"},
		{"LOCK", "member", "log"}, {"LOCK", "member.new"}, {"LOCK", "snapshot-4d6423efc4aef3df-00000000000000000158"},
	} {
		dir := t.TempDir()
		for _, name := range names {
			if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if err := checkOwner(dir); err != nil {
			t.Errorf("%q: %v", names, err)
		}
	}
}

func TestStatusShowsProofOfEquivocation(t *testing.T) {
	text := reports{{Name: "a", Suspects: []etcdapi.Suspect{
		{Name: "b", Forged: 2, Equivocation: "it signed x and y"}, {Name: "c", OutOfWindow: 9},
	}}}.text()
	if want := "a has had 2 forged messages from b\na has proof that b equivocated: it signed x and y\n"; !strings.HasSuffix(text, want) {
		t.Errorf("got\n%s\nwant it to end with\n%s", text, want)
	}
}

func TestStatusShowsBuildsUnderALeaderOfTheFirstRelease(t *testing.T) {
	spare := 1
	text := reports{
		{Name: "a", Role: "leader", ClusterVersion: 1, Tolerates: &spare, Members: []etcdapi.MemberHealth{{Name: "a"}, {Name: "b"}, {Name: "c"}}},
		{Name: "b", Role: "follower", Version: "v2", ClusterVersion: 1, Tolerates: &spare, Members: []etcdapi.MemberHealth{
			{Name: "a"}, {Name: "b", Build: "v2", MaxClusterVersion: 2, HoldsVersion: true}, {Name: "c", MaxClusterVersion: 1},
		}},
	}.text()
	for _, want := range []string{"As a sees it", "first release\nb ", "v2\nc ", "It is held by b. It cannot rise before the upgrade of a, c."} {
		if !strings.Contains(text, want) {
			t.Errorf("got\n%s\nwant it to have %q", text, want)
		}
	}
}

func TestALineOfAScriptSavedOnWindowsIsRefused(t *testing.T) {
	flags := newServe().Flags()
	err := errors.Join(flags.Parse([]string{"--data-dir", "a\r"}), checkValues(flags))
	if err == nil || !strings.Contains(err.Error(), "Unix line endings") {
		t.Errorf("got %v", err)
	}
}
