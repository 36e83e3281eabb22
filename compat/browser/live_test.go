package browser

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

func (p page) act(verb, member string) {
	p.t.Helper()
	p.press(fmt.Sprintf(`button[data-verb=%s][data-member=%s]`, verb, member), kb.Enter)
}

// leader waits for one that is up, and is not the old one.
func (p page) leader(old string) string {
	p.t.Helper()
	return p.await(fmt.Sprintf(`tr[data-role=leader][data-state=up]:not([data-name=%q]) th`, old), `^n\d$`)[0]
}

func TestStoppingTheLeader(t *testing.T) {
	t.Parallel()
	cluster := dev(t)
	p := open(t, cluster.Dashboard)
	p.await("#verdict", "^HealthyThe cluster can take 1 more failure")
	p.press("button[data-verb=load]", kb.Enter)
	p.await("#rate-legend", "Writes[1-9]")
	linger(25 * time.Second)

	first := p.leader("")
	p.act("stop", first)
	second := p.leader(first)
	p.await("#verdict", "^Serving without "+first+"The cluster cannot take another failure."+first+" is stopped")
	p.await("#events", second+` leads in term \d+`)
	linger(15 * time.Second)
	p.portray("failover")

	// The one that is left still says what is wrong on its own port, where it has no buttons.
	p.act("stop", second)
	p.await("#verdict", "^No quorum")
	p.portray("no-quorum")
	last := p.await("tr[data-state=up] th", `^n(\d)$`)[1]
	own := openExpecting(t, "http://"+cluster.Endpoints[last[0]-'0']+"/ui/", "net::ERR_") // once it is stopped too
	own.await("#verdict", "^No quorum.*needs to hear from 1 more voter.*"+first+" does not answer")
	if n := own.count("button[data-verb]"); n > 0 {
		t.Errorf("a member's own page has %d buttons that act", n)
	}
	own.await("tr[data-state=up] [data-label=Term]", `^[1-9]\d*$`)
	own.portray("member")

	p.act("stop", "n"+last)
	own.await("#verdict", "^n"+last+" does not answer")
	own.portray("silent")
	p.await("#verdict", "^Every member is stopped")

	p.act("start", "n"+last)
	p.act("start", first)
	p.act("start", second)
	p.await("#verdict", "^Healthy")
	own.await("#verdict", "^Healthy")
	own.await("[data-label=Term]", `^[1-9]\d*\n[1-9]\d*\n[1-9]\d*$`)
	p.portray("healthy")
}

func TestIsolatingTheLeader(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"paxos", "pbft"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			cluster := dev(t, "--engine", engine)
			p := open(t, cluster.Dashboard)
			first := p.leader("")
			p.act("isolate", first)
			p.await("#verdict", first+" is cut off")
			p.leader(first)
			open(t, "http://"+cluster.Endpoints[first[1]-'0']+"/ui/").await("#verdict", "^No quorum")
			p.portray("isolated-" + engine)
			p.act("heal", first)
			p.await("#verdict", "^Healthy")
		})
	}
}

func TestKeysAreText(t *testing.T) {
	t.Parallel()
	cluster := dev(t, "--nodes", "1")
	client, err := clientv3.New(clientv3.Config{Endpoints: cluster.Endpoints, Logger: zap.NewNop()})
	testkit.Must(t, err)
	defer func() { _ = client.Close() }()
	put := func(key, value string) {
		_, err := client.Put(t.Context(), key, value)
		testkit.Must(t, err)
	}
	const markup = `<img src=x onerror="document.title='run'">`
	put("<script>", markup)
	put("/config/flags", "{\n  \"canary\": true,\n  \"replicas\": 3\n}")
	put("/binary/\xff\u202e", "\x89PNG\x00")
	for i := range 60 {
		put(fmt.Sprintf("/jobs/%03d", i), "queued")
	}

	p := open(t, "http://"+cluster.Endpoints[0]+"/ui/#keys")
	p.await("#key-count", "^1 to 50 of 63 keys")
	p.await("#key-list", `"/binary/\\xff\\u202e""\\x89PNG\\x00"`)
	p.press("#key-list tbody tr:nth-child(2) button", kb.Enter)
	p.await("#entry pre", "^{\n  \"canary\"")
	p.portray("keys")
	p.press("#later", kb.Enter)
	p.await("#key-count", "^51 to 63 of 63 keys")

	p.press("#prefix", "<scr")
	p.await("#key-list button", "^<script>$")
	p.press("#key-list button", kb.Enter)
	if got := p.await("#entry pre", "^<img.*")[0]; got != markup || p.count("main script, main img") > 0 {
		t.Errorf("the value is shown as %q, or has become an element", got)
	}
	put("<script>", "changed since")
	p.await("#entry pre", "^changed since$")
	_, err = client.Delete(t.Context(), "<script>")
	testkit.Must(t, err)
	p.await("#entry", "has been deleted")
}

// The browser has no way here to be given the CA or a client's certificate. Package pki
// checks that those are of the kind that this shows it to take.
func TestOverTLS(t *testing.T) {
	t.Parallel()
	certs := t.TempDir()
	command(t, "certs", "--browser", "--dir", certs, "n=127.0.0.1")
	port := testcluster.Ports(t, 2)
	address := "https://" + testcluster.Loopback(port)
	serve(t, "serve", "--name", "n", "--data-dir", t.TempDir(), "--log-level", "error",
		"--listen-client-urls", address, "--listen-peer-urls", "http://"+testcluster.Loopback(port+1),
		"--cert-file", pki.CertFile(certs, "n"), "--key-file", pki.KeyFile(certs, "n"))
	p := open(t, "about:blank")
	_, err := chromedp.Call(p.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	testkit.Must(t, err)
	p.do(chromedp.Navigate(address + "/ui"))
	p.await("#verdict", "^Healthy")
}

func TestAnotherPageCannotAct(t *testing.T) {
	t.Parallel()
	cluster := dev(t, "--nodes", "1")
	// A form of type text/plain can send JSON, and the browser asks nobody first.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = fmt.Fprintf(w, `<form method=post enctype=text/plain action="%sapi/act">
			<input name='{"verb":"stop","member":"n0","rest":"' value='"}'><button>Send</button></form>`, cluster.Dashboard)
	}))
	defer other.Close()
	p := openExpecting(t, other.URL, "403|404") // the refusal, and its page's missing icon
	p.click("button")
	p.await("body", "another origin")

	reply, err := http.Get(cluster.Dashboard + "api/state")
	testkit.Must(t, err)
	defer func() { _ = reply.Body.Close() }()
	if state, err := io.ReadAll(reply.Body); err != nil || !strings.Contains(string(state), `"state":"up"`) {
		t.Errorf("the member is no longer up: %s, %v", state, err)
	}
}
