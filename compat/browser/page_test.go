package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"github.com/synod/synod/internal/testing/testkit"
)

const wide, narrow, tall = 1280, 390, 760

// A page is a tab of the browser.
type page struct {
	t   testing.TB
	ctx context.Context
}

// open shows an address until the test ends.
func open(t testing.TB, url string) page {
	t.Helper()
	return openExpecting(t, url, "")
}

// openExpecting lets pass the errors on the console that match a pattern.
func openExpecting(t testing.TB, url, expected string) page {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithNewWindow(true))
	p := page{t, ctx}
	testkit.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(wide, tall)))
	messages, ended := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(ended)
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleError || m.IsException()) && (expected == "" || !regexp.MustCompile(expected).MatchString(m.Text)) {
				t.Errorf("the console shows %v (%s, line %d)", m, m.URL, m.Line+1)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-ended
	})
	p.do(chromedp.Navigate(url))
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, waitTimeout)
	defer cancel()
	testkit.Must(p.t, chromedp.Do(ctx, steps...))
}

func ask[T any](p page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, waitTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	testkit.Must(p.t, err)
	return result
}

func eval[T any](p page, format string, args ...any) T {
	p.t.Helper()
	return ask(p, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

// text returns that of all the elements that match, each on a line.
func (p page) text(selector string) string {
	p.t.Helper()
	return eval[string](p, `[...document.querySelectorAll(%q)].map((e) => e.textContent).join("\n")`, selector)
}

func (p page) count(selector string) int {
	p.t.Helper()
	return eval[int](p, `document.querySelectorAll(%q).length`, selector)
}

// await waits for the text of some elements to match a pattern, and returns the match and its groups.
func (p page) await(selector, pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(25 * time.Millisecond) {
		text := p.text(selector)
		if match := re.FindStringSubmatch(text); match != nil {
			return match
		}
		if time.Now().After(deadline) || p.t.Failed() {
			p.t.Fatalf("%s has %q, which does not match %q", selector, text, pattern)
		}
	}
}

// until waits for an expression to hold.
func (p page) until(format string, args ...any) {
	p.t.Helper()
	eval[bool](p, `(async () => { while (!(%s)) await new Promise(requestAnimationFrame); return true })()`, fmt.Sprintf(format, args...))
}

func (p page) value(selector string) string {
	p.t.Helper()
	return eval[string](p, `document.querySelector(%q).value`, selector)
}

func (p page) reload() {
	p.t.Helper()
	p.do(chromedp.Reload())
}

type point struct{ X, Y float64 }

// centre waits for an element, scrolls to it, and returns where it is.
func (p page) centre(selector string) point {
	p.t.Helper()
	return eval[point](p, `(async () => {
		let element;
		while (!(element = document.querySelector(%q))?.checkVisibility()) await new Promise(requestAnimationFrame);
		element.scrollIntoView({ block: "center" });
		const box = element.getBoundingClientRect();
		return { X: box.x + box.width / 2, Y: box.y + box.height / 2 };
	})()`, selector)
}

func (p page) click(selector string) {
	p.t.Helper()
	at := p.centre(selector)
	p.do(chromedp.MouseClickXY(at.X, at.Y))
}

// press gives an element the focus, and types at it. Unlike a click, that cannot miss
// an element that is moving.
func (p page) press(selector, keys string) {
	p.t.Helper()
	p.centre(selector)
	if !eval[bool](p, `(() => { const e = document.querySelector(%q); e.focus(); return e === document.activeElement })()`, selector) {
		p.t.Fatalf("%s cannot be reached by keyboard", selector)
	}
	p.do(chromedp.KeyEvent(keys))
}

// slide moves a slider, as the end of a drag does.
func (p page) slide(selector string, value int) {
	p.t.Helper()
	eval[bool](p, `(() => { const e = document.querySelector(%q); e.value = %d; return e.dispatchEvent(new Event("input", { bubbles: true })) })()`, selector, value)
}

// portray checks that the page fits a phone and a desktop, and with -shots saves pictures of it.
func (p page) portray(name string) {
	p.t.Helper()
	for _, width := range []int64{wide, narrow} {
		p.do(chromedp.EmulateViewport(width, tall))
		const settled = `scrollTo(0, 0); document.activeElement.blur(); new Promise((r) => requestAnimationFrame(() => requestAnimationFrame(r)))`
		if got := eval[int64](p, settled+`.then(() => document.documentElement.scrollWidth)`); got > width {
			p.t.Errorf("%s takes %d pixels in a window of %d", name, got, width)
		}
		if *shots == "" {
			continue
		}
		for _, scheme := range []string{"light", "dark"} {
			_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia,
				emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			testkit.Must(p.t, err)
			testkit.Must(p.t, os.WriteFile(filepath.Join(*shots, fmt.Sprintf("%s-%s-%d.png", name, scheme, width)), ask(p, chromedp.FullScreenshot(100)), 0o666))
		}
	}
	p.do(chromedp.EmulateViewport(wide, tall))
}

// meter returns a function that reports the processor time that the page's thread has
// taken since. Unlike the time by the clock, that says little about the machine's load.
func (p page) meter(b *testing.B) (report func()) {
	busy := func() float64 {
		reply, err := chromedp.Call(p.ctx, performance.GetMetrics, cdp.Empty{})
		testkit.Must(b, err)
		return reply.Metrics[slices.IndexFunc(reply.Metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })].Value
	}
	_, err := chromedp.Call(p.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
	testkit.Must(b, err)
	before := busy()
	return func() { b.ReportMetric(1000*(busy()-before)/float64(b.N), "page-ms/op") }
}

// linger lets the charts fill, if there are to be pictures of them.
func linger(d time.Duration) {
	if *shots != "" {
		time.Sleep(d)
	}
}
