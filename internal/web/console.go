package web

import (
	"fmt"
	"net/http"
	"slices"
)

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
