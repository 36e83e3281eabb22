package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// A Source is a running member.
type Source interface {
	Overview() member.Overview
	Traffic() etcdapi.Traffic
	Browse() (*store.View, error)
	SignIn(r *http.Request, user, password string) (auth.Caller, error)
}

// SourceOf returns the member of s, with the traffic that s has served.
func SourceOf(s *etcdapi.Server) Source { return source{s.Member, s} }

type source struct {
	*member.Member
	*etcdapi.Server
}

// A Local is a member in this process.
type Local struct {
	Name     string
	Source   Source // nil while it is stopped
	Isolated bool
}

// A Dashboard is the page of a running cluster.
type Dashboard struct {
	site
	locals   func() []Local
	controls Controls // nil if it is read-only
	console  string   // the address of one that is not

	sessions sessions
	users    atomic.Pointer[auth.State] // as last seen

	mu      sync.Mutex
	traffic trafficLog
	events  eventLog
}

// OnMember makes each member's own dashboard, which is read-only. It links to the
// address of a console, unless that is empty.
func OnMember(console string) func(*etcdapi.Server) etcdapi.Dashboard {
	return func(s *etcdapi.Server) etcdapi.Dashboard {
		d := newDashboard(func() []Local { return []Local{{Source: SourceOf(s)}} })
		d.console = console
		return d
	}
}

func newDashboard(locals func() []Local) *Dashboard {
	d := &Dashboard{site: newSite("live.html"), locals: locals}
	d.route("POST /api/sign-in", d.signIn)
	d.route("POST /api/sign-out", d.signOut)
	d.guarded("GET /api/state", d.answerState)
	d.guarded("GET /api/keys", reading(listKeys))
	d.guarded("GET /api/value", reading(findValue))
	return d
}

// Run keeps the history of traffic and events until ctx ends.
func (d *Dashboard) Run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		d.sample(time.Now())
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (d *Dashboard) sample(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	locals := d.locals()
	d.traffic.sample(now, locals)
	d.events.compare(now, describe(locals))
}

// A report is all that the page shows of the cluster. Times are in Unix milliseconds.
type report struct {
	cluster
	Now     int64    `json:"now"`
	Samples []sample `json:"samples"` // those after the time that was asked for
	Events  []event  `json:"events"`
	// Controls says that the page may act, and Loaded that its writer is running.
	Controls bool   `json:"controls"`
	Loaded   bool   `json:"loaded"`
	Console  string `json:"console,omitempty"`
	// User is who has signed in. It is empty while authentication is off.
	User string `json:"user,omitempty"`
}

func (d *Dashboard) answerState(v visit) (any, error) {
	since, _ := strconv.ParseInt(v.URL.Query().Get("since"), 10, 64) // or else from the start
	d.mu.Lock()
	defer d.mu.Unlock()
	now, c := time.Now(), describe(d.locals())
	d.events.compare(now, c)
	var user string
	if v.view.Auth().Enabled() {
		user, c.Keys = legible(v.caller.User), v.count(spanOf(""))
	}
	return report{
		cluster: c, Now: now.UnixMilli(), Samples: d.traffic.since(since), Events: slices.Clone(d.events.list),
		Controls: d.controls != nil && v.may(auth.NeedRoot), Loaded: d.controls != nil && d.controls.Loaded(), Console: d.console, User: user,
	}, nil
}

// A replica is a local member's copy of the store.
type replica struct {
	Local
	view       *store.View
	quarantine error
}

// byFreshness looks first at access control, so that a laggard honours no right that another knows to be withdrawn.
func byFreshness(a, b replica) int {
	rank := func(r replica) []uint64 {
		return []uint64{r.view.Auth().Epoch(), one(r.quarantine == nil), uint64(r.view.Revision()), one(!r.Isolated)}
	}
	return slices.Compare(rank(a), rank(b))
}

// freshest returns the best copy of the store. If every member is stopped, that has no
// source and no keys, but still the users that were last seen.
func (d *Dashboard) freshest() replica {
	var all []replica
	for _, local := range d.locals() {
		if local.Source != nil {
			view, err := local.Source.Browse()
			all = append(all, replica{local, view, err})
		}
	}
	if len(all) == 0 {
		empty := store.New()
		empty.UseAuth(cmp.Or(d.users.Load(), auth.Initial()))
		return replica{view: empty.View()}
	}
	best := slices.MaxFunc(all, byFreshness)
	d.users.Store(best.view.Auth())
	return best
}

// A visit is one request of a caller who has been let in.
type visit struct {
	*http.Request
	reader
	quarantine error
}

// guarded adds a route that is for users alone, while authentication is on. Each request
// is judged anew, so a page that keeps asking is refused as soon as its right has ended.
func (d *Dashboard) guarded(pattern string, answer func(visit) (any, error)) {
	d.route(pattern, func(r *http.Request) (any, error) {
		from := d.freshest()
		v := visit{r, reader{from.view, d.sessions.callerOf(r, time.Now())}, from.quarantine}
		if !v.may(auth.NeedUser) {
			return nil, errSignIn
		}
		return answer(v)
	})
}

// reading answers a request from the store.
func reading[T any](read func(reader, url.Values) (T, error)) func(visit) (any, error) {
	return func(v visit) (any, error) {
		if v.quarantine != nil {
			return nil, v.quarantine
		}
		return read(v.reader, v.URL.Query())
	}
}

// Controls act on a cluster that runs in this process. Members are known by their
// place in Locals, and to ask for what is so already is no error.
type Controls interface {
	Locals() []Local
	SetRunning(member int, running bool) error
	SetIsolated(member int, isolated bool)
	// SetLoaded starts or stops a client that keeps writing.
	SetLoaded(loaded bool) error
	Loaded() bool
}

// NewConsole returns a dashboard with buttons. It is no member's, so that it outlives
// whichever is stopped, and it must be served by [httpserve.ServePage].
func NewConsole(controls Controls) *Dashboard {
	d := newDashboard(controls.Locals)
	d.controls = controls
	d.guarded("POST /api/act", func(v visit) (any, error) {
		a, err := readOrder[action](v.Request)
		switch {
		case err != nil:
		case !v.may(auth.NeedRoot):
			err = errors.New("only a user with the role root may act on the members")
		case a.Verb == "load" && v.view.Auth().Enabled():
			err = errors.New("the traffic is that of a client with no user, so it needs authentication to be off")
		default:
			err = a.carryOut(controls)
		}
		return struct{}{}, err
	})
	return d
}

type action struct {
	Verb   string `json:"verb"`
	Member string `json:"member"`
}

func (a action) carryOut(c Controls) error {
	member := slices.IndexFunc(c.Locals(), func(s Local) bool { return s.Name == a.Member })
	switch {
	case a.Verb == "load" || a.Verb == "unload":
		return c.SetLoaded(a.Verb == "load")
	case member < 0:
		return fmt.Errorf("this process runs no member %q", a.Member)
	case a.Verb == "start" || a.Verb == "stop":
		return c.SetRunning(member, a.Verb == "start")
	case a.Verb == "isolate" || a.Verb == "heal":
		c.SetIsolated(member, a.Verb == "isolate")
		return nil
	}
	return fmt.Errorf("there is no action %q", a.Verb)
}
