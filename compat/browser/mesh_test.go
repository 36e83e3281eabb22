package browser

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/synod/synod/internal/testing/testkit"
)

// colours returns how many the nodes' estimates have.
func (p page) colours() int {
	p.t.Helper()
	return eval[int](p, `new Set([...document.querySelectorAll(".glow")].map((e) => e.getAttribute("fill"))).size`)
}

func TestCuttingAMeshLink(t *testing.T) {
	t.Parallel()
	p := open(t, serve(t, "sim", "mesh", "--ui", "--topology", "line:4").URL)
	p.await("#verdict", "^Every node knows the mean")
	if n := p.colours(); n != 1 {
		t.Fatalf("nodes that agree have %d colours", n)
	}
	a, b := p.centre(".core:nth-child(2)"), p.centre(".core:nth-child(3)")
	p.do(chromedp.MouseClickXY((a.X+b.X)/2, (a.Y+b.Y)/2))
	p.await("#verdict", "^Every node knows the mean.*1 link is cut. The network is in 2 parts")
	if n := p.colours(); n != 2 {
		t.Fatalf("two parts have %d colours", n)
	}

	p.press("#network", kb.ArrowRight)
	p.await("#chosen", "^Node 1$")
	p.press("#links .primary", kb.Enter)
	p.await("#verdict", "^Every node knows the mean.*neighbours.$")

	// A reading moves the mean, and the estimate follows.
	old := p.text("#readings tbody tr:first-child td:last-child")
	p.press("#readings input", kb.End)
	p.until(`document.querySelector("[data-box]").value === "255"`)
	mean := p.text("#readings tbody tr:first-child td:last-child")
	if mean == old {
		t.Errorf("the mean is still %s", old)
	}
	p.await("#readings tbody tr:first-child td:nth-child(4)", "^"+mean+"$")

	p.press("#kill", kb.Enter)
	p.await("#verdict", "1 node is dead. The network is in 2 parts")
	p.portray("playground-parted")
}

func TestDefaultPlayground(t *testing.T) {
	t.Parallel()
	p := open(t, serve(t, "sim", "mesh", "--ui", "--method", "flow").URL)
	p.await("#size", "^64 nodes · 112 links$")
	p.press("#step", kb.Enter)
	p.press("#links button", kb.Enter)
	p.press("#network", strings.Repeat(kb.ArrowDown, 4)+strings.Repeat(kb.ArrowRight, 5))
	p.await("#chosen", "^Node (37|44)$")
	p.press("#kill", kb.Enter)
	p.press("#network", kb.ArrowUp+kb.ArrowLeft+kb.ArrowLeft)
	p.press("#step", kb.Enter)
	p.await("#verdict", "^Finding the mean.*1 node is dead. 1 link is cut.$")
	p.portray("playground")
}

func TestLockGoesWrongAfterAChange(t *testing.T) {
	t.Parallel()
	p := open(t, serve(t, "sim", "mesh", "--ui", "--topology", "ring:5", "--method", "lock").URL)
	p.await("#verdict", "^Every node knows the mean")
	p.press("#kill", kb.Enter)
	p.await("#verdict", "^The nodes agree, but not on the mean")
	p.portray("playground-lock")
	p.press("#method", kb.Home)
	p.await("#verdict", `^Every node knows the mean.*within 0\.1%.*neighbours.$`)
}

const longName = "building-7-floor-2-sensor-"

// voltmeters returns the arguments for a playground of three nodes with long names and close readings.
func voltmeters(t *testing.T) []string {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"net.dot":   `graph { "@1-east" -- "@2-east" -- "@3-east" }`,
		"volts.csv": "node,volts\n@1-east,3.26\n@2-east,3.33\n@3-east,3.28\n",
	} {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "@", longName)), 0o600))
	}
	return []string{"sim", "mesh", "--ui", "--topology", filepath.Join(dir, "net.dot"), "--values", filepath.Join(dir, "volts.csv")}
}

func TestARefusalStaysAndTheMenuTellsTheTruth(t *testing.T) {
	t.Parallel()
	p := openExpecting(t, serve(t, voltmeters(t)...).URL, "400")
	p.await("#round", "Round")
	p.press("#method", kb.End)
	p.await("#refusal:not([hidden])", "whole numbers")
	round := p.await("#round", `\d+`)[0]
	p.until(`parseInt(document.querySelector("#round").textContent.slice(6)) > %s + 2`, round)
	testkit.Same(t, "refusals, and the method", []any{p.count("#refusal:not([hidden])"), p.value("#method")}, "[1 tree]")
	p.portray("playground-refusal")
	p.press("#kill", kb.Enter)
	p.await("#refusal:not([hidden])", "^$")
}

func TestCloseReadingsAndLongNames(t *testing.T) {
	t.Parallel()
	p := open(t, serve(t, voltmeters(t)...).URL)
	p.await("#readings tbody td:last-child", `^3\.2900$`)
	p.await("#network .label", "-1-east$")
	reach := func() string {
		return eval[string](p, `["min", "max"].map((a) => document.querySelector("[data-slider]")[a]).join()`)
	}
	testkit.Same(t, "the reading and its slider", []any{p.value("[data-box]"), reach()}, "[3.26 3.190,3.400]")

	p.press("[data-box]", kb.End+strings.Repeat(kb.Backspace, 4)+"85"+kb.Enter)
	p.await("#readings tbody td:last-child", `^30\.5367$`)
	p.reload()
	p.await("#readings tbody td:last-child", `^30\.5367$`)
	testkit.Same(t, "after a reload", []any{p.value("[data-box]"), reach()}, "[85 3.190,3.400]")

	got := eval[[]string](p, `import("./format.js").then(({ labels }) => labels(["n1", "a-long-name-1", "a-long-name-2", "b-long-name-1", "b-long-name-2", "different"], 6))`)
	testkit.Same(t, "labels", got, "[n1 …am…#2 …am…#3 …am…#4 …am…#5 diffe…]")
}

func TestAServerReturnsWithAnotherNetwork(t *testing.T) {
	t.Parallel()
	var server atomic.Pointer[url.URL]
	turnTo := func(shape string) {
		server.Store(testkit.Value(url.Parse(serve(t, "sim", "mesh", "--ui", "--topology", shape).URL)))
	}
	turnTo("grid:4x4")
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(server.Load())
		r.Out.Header.Del("Origin")
	}})
	t.Cleanup(front.Close)
	p := open(t, front.URL)
	p.await("#size", "^16 nodes")
	p.press("#step", kb.Enter) // so that it has to find out while paused
	navigated := func() bool {
		size, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](`document.querySelector("#size").textContent`))
		return err == nil && strings.HasPrefix(size, "3 nodes")
	}
	turnTo("line:3")
	for deadline := time.Now().Add(waitTimeout); !navigated(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the page still shows the first network")
		}
	}
	p.await("#verdict", "^Every node knows the mean")
}

// BenchmarkMeshRound is one round of 1,024 nodes, from the click to the frame that shows it.
func BenchmarkMeshRound(b *testing.B) {
	p := open(b, serve(b, "sim", "mesh", "--ui", "--topology", "grid:32x32", "--method", "flow").URL)
	p.await("#round", "Round")
	report := p.meter(b)
	for b.Loop() {
		eval[bool](p, `(async () => {
			const round = document.querySelector("#round"), before = round.textContent;
			document.querySelector("#step").click();
			do await new Promise(requestAnimationFrame); while (round.textContent === before);
			return true;
		})()`)
	}
	report()
	p.portray("playground-large")
}
