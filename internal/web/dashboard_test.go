package web

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

type fakeSource struct {
	member.Overview
	traffic etcdapi.Traffic
	view    *store.View
	refusal error
}

type sourceOf struct{ *fakeSource }

func (s sourceOf) Overview() member.Overview    { return s.fakeSource.Overview }
func (s sourceOf) Traffic() etcdapi.Traffic     { return s.traffic }
func (s sourceOf) Browse() (*store.View, error) { return s.view, s.refusal }

// healthy returns one member's view of three, of which a leads.
func healthy(self string) *fakeSource {
	s := &fakeSource{view: store.New().View()}
	s.Self.Name, s.Leader.Name, s.Engine, s.ClusterID, s.Term, s.Tolerates, s.Quota = self, "a", "raft", 1, 1, 1, 1000
	for i, name := range []string{"a", "b", "c"} {
		s.Members = append(s.Members, synod.Member{ID: uint64(i + 1), Name: name})
		s.Health = append(s.Health, member.Health{Name: name, Role: "follower", State: "up"})
	}
	s.Health[0].Role = "leader"
	return s
}

func (s *fakeSource) locals() []Local { return []Local{{Source: sourceOf{s}}} }

func words(c cluster) string {
	return strings.Join(append([]string{string(c.Verdict.Level), c.Verdict.Text, c.Advice}, lists.Map(c.Findings, func(f finding) string { return f.Text })...), "|")
}

func TestWords(t *testing.T) {
	for want, change := range map[string]func(s *fakeSource){
		"good|Healthy|The cluster can take 1 more failure.":                                     func(*fakeSource) {},
		"warning|Serving without c|The cluster cannot take another failure.|c does not answer.": func(s *fakeSource) { s.Tolerates, s.Health[2].State = 0, "down" },
		"bad|No quorum|b needs to hear from 2 more voters.":                                     func(s *fakeSource) { s.Tolerates = -2 },
		"warning|Choosing a leader":                                                             func(s *fakeSource) { s.Leader.Name = "" },
		`warning|Waiting for a and "c\u202e"`:                                                   func(s *fakeSource) { s.WaitingFor = []string{"a", "c\u202e"} },
		"warning|Not in a cluster yet":                                                          func(s *fakeSource) { s.ClusterID = 0 },
		"bad|The store is full":                                                                 func(s *fakeSource) { s.Alarms = []store.Alarm{{Kind: store.NoSpace}} },
		"|Alarm CORRUPT: the data of c cannot be trusted.":                                      func(s *fakeSource) { s.Alarms = []store.Alarm{{Kind: store.Corrupt, Member: 3}} },
		"|The disk of c has hung.":                                                              func(s *fakeSource) { s.Health[2].State = "stalled" },
		"|c is 5000 slots behind.":                                                              func(s *fakeSource) { s.Health[2].Lag = 5000 },
		"|The clocks of c and b differ by 3s.":                                                  func(s *fakeSource) { s.Health[2].Skewed, s.Health[2].Skew = true, -3*time.Second },
		"attention|The cluster can take 1 more failure.|The store takes 95% of its quota.":      func(s *fakeSource) { s.Bytes = 950 },
		"|c has sent forged messages.":                                                          func(s *fakeSource) { s.Suspects = []synod.Suspect{{Name: "c", Forged: 1}} },
	} {
		s := healthy("b")
		change(s)
		if got := words(describe(s.locals())); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestConsoleBelievesTheMajority(t *testing.T) {
	a, b := healthy("a"), healthy("b")
	locals := []Local{{"a", sourceOf{a}, true}, {"b", sourceOf{b}, false}, {"c", nil, false}}
	testkit.Same(t, "before an election", describe(locals).Verdict.Text, "Choosing a leader")
	b.Leader.Name, b.Term, b.Health[0].Role = "b", 2, "follower"
	c := describe(locals)
	testkit.Same(t, "after it", []any{c.Witness, c.Leader, c.Term, c.Members[0].Term}, "[b b 2 1]")
	testkit.Same(t, "findings", lists.Map(c.Findings, func(f finding) string { return f.Text }),
		"[a is cut off from the others. It believes that it leads, but can decide nothing. c is stopped.]")
	testkit.Same(t, "with all stopped", describe([]Local{{Name: "a"}}).Verdict.Text, "Every member is stopped")
}

func TestEvents(t *testing.T) {
	s := healthy("b")
	var log eventLog
	for _, change := range []func(){
		func() {},
		func() {},
		func() { s.Leader.Name, s.Tolerates, s.Health[0].State = "", -1, "down" },
		func() { s.Leader.Name, s.Tolerates, s.Term, s.Health = "b", 0, 2, s.Health[1:] },
		func() { s.Suspects = []synod.Suspect{{Name: "c", Forged: 1}} },
		func() { s.Suspects[0].Forged++ },
	} {
		change()
		log.compare(time.Now(), describe(s.locals()))
	}
	testkit.Same(t, "events", lists.Map(log.list, func(e event) string { return e.Text }), "[a leads in term 1. a does not answer. The quorum is lost. "+
		"There is no leader. a is no longer a member. There is a quorum. b leads in term 2. c has sent forged messages.]")
	for range 3 * maxEvents {
		s.Term++
		log.compare(time.Now(), describe(s.locals()))
	}
	testkit.Same(t, "events kept", len(log.list), maxEvents)
}

func TestTrafficOutlivesARestart(t *testing.T) {
	const ms = time.Millisecond
	var log trafficLog
	at := func(second int) time.Time { return time.Unix(int64(1+second), 0) }
	old, restarted := healthy("a"), healthy("a")
	old.traffic = etcdapi.Traffic{Writes: 900, Within: map[time.Duration]uint64{ms: 900, 3 * ms: 900}}
	log.sample(at(0), old.locals())
	old.traffic = etcdapi.Traffic{Reads: 20, Writes: 980, Failed: 10, Within: map[time.Duration]uint64{ms: 900, 3 * ms: 1000}}
	log.sample(at(2), old.locals())
	restarted.traffic = etcdapi.Traffic{Writes: 4, Within: map[time.Duration]uint64{ms: 4, 3 * ms: 4}}
	log.sample(at(3), restarted.locals())
	testkit.Same(t, "samples", log.since(0), []sample{{3000, 10, 35, 5, 2, 2.98}, {4000, 0, 4, 0, 0.5, 0.99}})
	testkit.Same(t, "new samples", len(log.since(3000)), 1)
	for second := range 2 * maxSamples {
		log.sample(at(4+second), nil)
	}
	testkit.Same(t, "samples kept", len(log.samples), maxSamples)
}

type fakeControls struct{ done []string }

func (*fakeControls) Locals() []Local { return []Local{{Name: "a"}} }
func (c *fakeControls) SetRunning(int, bool) error {
	c.done = append(c.done, "running")
	return nil
}
func (c *fakeControls) SetIsolated(int, bool) { c.done = append(c.done, "isolated") }
func (*fakeControls) SetLoaded(bool) error    { return nil }
func (*fakeControls) Loaded() bool            { return false }

func TestOnlyTheConsolesOwnPageActs(t *testing.T) {
	const url, stop = "http://127.0.0.1:1/api/act", `{"verb":"stop","member":"a"}`
	controls := &fakeControls{}
	console := served(t, NewConsole(controls))
	testkit.Same(t, "a member's page", call(newDashboard(controls.Locals), url, stop).Code, http.StatusNotFound)
	testkit.Same(t, "a GET", call(console, url+"?verb=stop&member=a", "").Code, http.StatusMethodNotAllowed)
	testkit.Same(t, "another port", call(console, url, stop, "Sec-Fetch-Site", "same-site").Code, http.StatusForbidden)
	testkit.Same(t, "an old browser", call(console, url, stop, "Origin", "http://example.com").Code, http.StatusForbidden)
	testkit.Same(t, "a rebound name", call(console, "http://example.com/api/act", stop, "Sec-Fetch-Site", "same-origin").Code, http.StatusMisdirectedRequest)
	testkit.Same(t, "a read from another site", call(console, "http://127.0.0.1:1/api/keys", "", "Sec-Fetch-Site", "cross-site").Body,
		"synod: a web page of another origin may not call this port\n")
	for _, body := range []string{`{"verb":"stop","member":"z"}`, `{"verb":"melt","member":"a"}`, `{`, strings.Repeat(" ", maxOrderBytes) + stop} {
		testkit.Same(t, "a bad request", call(console, url, body).Code, http.StatusBadRequest)
	}
	testkit.Same(t, "its own page", call(console, url, stop, "Sec-Fetch-Site", "same-origin").Code, http.StatusOK)
	testkit.Same(t, "what was done", controls.done, "[running]")
}

func TestAssets(t *testing.T) {
	d := newDashboard(healthy("a").locals)
	for path, kind := range map[string]string{"/": "text/html", "/live.js": "text/javascript", "/style.css": "text/css", "/api/state": "application/json"} {
		header := call(d, path, "").Header()
		if csp := header.Get("Content-Security-Policy"); !strings.HasPrefix(header.Get("Content-Type"), kind) ||
			!strings.HasPrefix(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") {
			t.Errorf("%s has the header %v", path, header)
		}
	}
	for _, path := range []string{"/replay.html", "/missing.js", "/..%2Fdoc.go"} {
		testkit.Same(t, path, call(d, path, "").Code, http.StatusNotFound)
	}
}
