package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

// waitTimeout bounds every wait. It is there to end a hung test and says nothing about speed.
const waitTimeout = 2 * time.Minute

var (
	shots = flag.String("shots", "", "a directory in which to save screenshots")

	synod    testcluster.System
	chromium context.Context
)

// offline adds to chromedp's defaults, which already turn off most background traffic.
var offline = []chromedp.ExecAllocatorOption{
	chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	chromedp.Flag("no-proxy-server", true),
	chromedp.Flag("no-pings", true),
	chromedp.Flag("disable-component-update", true),
	chromedp.Flag("disable-component-extensions-with-background-pages", true),
	chromedp.Flag("disable-domain-reliability", true),
	chromedp.Flag("disable-features", "Translate,MediaRouter,OptimizationHints,AutofillServerCommunication,NetworkTimeServiceQuerying,DnsOverHttps"),
}

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "synod-browser")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if synod, err = testcluster.Synod(dir); err != nil {
		panic(err)
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], offline,
		[]chromedp.ExecAllocatorOption{chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.Flag("hide-scrollbars", true), chromedp.StartTimeout(waitTimeout)})...)
	defer release()
	var quit context.CancelFunc
	chromium, quit = chromedp.NewContext(allocator)
	defer quit()
	if err := chromedp.Do(chromium, chromedp.Navigate("about:blank")); err != nil {
		panic(fmt.Errorf("cannot start chromium: %w", err))
	}
	m.Run()
}

// command runs synod to its end, and returns what it printed.
func command(t testing.TB, args ...string) []byte {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), synod.Binary, args...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("synod %q: %v: %s", args, err, failure.Stderr)
	}
	testkit.Must(t, err)
	return out
}

// record runs a simulation, and returns the name of its trace.
func record(t testing.TB, args ...string) string {
	t.Helper()
	trace := filepath.Join(t.TempDir(), "run.jsonl")
	command(t, slices.Concat([]string{"sim"}, args, []string{"--trace", trace})...)
	return trace
}

// An announcement is what a command that keeps running prints first.
type announcement struct {
	URL, Dashboard string
	Endpoints      []string
}

// serve runs synod until the test ends. It must then stop cleanly.
func serve(t testing.TB, args ...string) (a announcement) {
	t.Helper()
	reader, writer, err := os.Pipe()
	testkit.Must(t, err)
	cmd := exec.Command(synod.Binary, append(args, "--json")...)
	cmd.Stdout, cmd.Stderr = writer, t.Output()
	process, err := testcluster.Spawn(cmd)
	testkit.Must(t, errors.Join(err, writer.Close()))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
		defer cancel()
		if err := errors.Join(process.Terminate(ctx), reader.Close()); err != nil {
			process.Kill()
			t.Errorf("stopping synod %q: %v", args, err)
		}
	})
	testkit.Must(t, reader.SetReadDeadline(time.Now().Add(waitTimeout)))
	line, err := bufio.NewReader(reader).ReadBytes('\n')
	testkit.Must(t, errors.Join(err, json.Unmarshal(line, &a)))
	return a
}

func dev(t testing.TB, flags ...string) announcement {
	t.Helper()
	port := testcluster.Ports(t, 8)
	return serve(t, append([]string{"dev", "--port", fmt.Sprint(port), "--data-dir", t.TempDir(), "--log-level", "error"}, flags...)...)
}
