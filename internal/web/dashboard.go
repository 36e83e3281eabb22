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
	"time"

	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// A Source is a running member.
type Source interface {
	Overview() member.Overview
	Traffic() etcdapi.Traffic
	Browse() (*store.View, error)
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
	d.route("GET /api/state", d.answerState)
	d.route("GET /api/keys", reading(d, listKeys))
	d.route("GET /api/value", reading(d, findValue))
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
}

func (d *Dashboard) answerState(r *http.Request) (any, error) {
	since, _ := strconv.ParseInt(r.URL.Query().Get("since"), 10, 64) // or else from the start
	if _, err := d.view(); errors.Is(err, member.ErrSignIn) {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	now, c := time.Now(), describe(d.locals())
	d.events.compare(now, c)
	return report{
		cluster: c, Now: now.UnixMilli(), Samples: d.traffic.since(since), Events: slices.Clone(d.events.list),
		Controls: d.controls != nil, Loaded: d.controls != nil && d.controls.Loaded(), Console: d.console,
	}, nil
}

// view returns the freshest copy of the store that is not in quarantine. It is empty if
// every member is stopped.
func (d *Dashboard) view() (*store.View, error) {
	var views []*store.View
	var refusal error
	for _, local := range d.locals() {
		if local.Source == nil {
			continue
		}
		if view, err := local.Source.Browse(); errors.Is(err, member.ErrSignIn) {
			return nil, err
		} else if err != nil {
			refusal = err
		} else {
			views = append(views, view)
		}
	}
	if len(views) == 0 {
		return store.New().View(), refusal
	}
	return slices.MaxFunc(views, func(a, b *store.View) int { return cmp.Compare(a.Revision(), b.Revision()) }), nil
}

// reading answers a request from the store.
func reading[T any](d *Dashboard, read func(*store.View, url.Values) (T, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		view, err := d.view()
		if err != nil {
			return nil, err
		}
		return read(view, r.URL.Query())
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
	d.route("POST /api/act", func(r *http.Request) (any, error) {
		a, err := readOrder[action](r)
		if err == nil {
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
