package member

import (
	"context"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/reserved"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// A port is a member as pure code sees it. Each [calls.Context] must be a [context.Context].
type port struct{ m *Member }

// Port returns the member as pure code sees it.
func (m *Member) Port() calls.Member { return port{m} }

func (p port) Status() calls.Status {
	now := p.m.Node.Status()
	status := calls.Status{
		ID: now.Self.ID, Leads: now.IsLeader(), HasLeader: now.Leader.Name != "", Applied: now.Applied,
		Version: version.Number(now.ClusterVersion), Byzantine: p.m.byzantine, Diverged: now.Diverged,
	}
	if serving := p.m.Node.Serving(); serving.Err() != nil { // Cause would take a lock
		status.Quarantine = context.Cause(serving)
	}
	return status
}

func (p port) Peers() []calls.Peer {
	return lists.Map(p.m.Node.Status().Members, func(m synod.Member) calls.Peer {
		return calls.Peer{ID: m.ID, Name: m.Name, Voter: m.Voter}
	})
}

func (p port) Local(fn func(*store.Store)) { p.m.Node.ReadLocal(func() { fn(p.m.store) }) }

func (p port) LocalGet(l calls.Lookup) (res store.Result, err error) {
	p.Local(func(s *store.Store) { res, err = l.Answer(s) })
	return res, err
}

func (p port) Synced() bool { return p.m.Synced() }

func (p port) Full() bool { return p.m.full.Load() }

func (p port) Hold() *store.Hold { return p.m.hold.Load() }

func (p port) Auth() *auth.State { return p.m.Auth() }

func (p port) Origin() machine.Origin {
	if !p.m.byzantine {
		return machine.Origin{}
	}
	return machine.Origin{Cluster: p.m.Node.Status().ClusterID, Node: uint64(p.m.nameHash)}
}

func (p port) Read(ctx calls.Context, fn func(*store.Store)) error {
	return p.m.Node.Read(ctx.(context.Context), func() { fn(p.m.store) })
}

func (p port) Get(ctx calls.Context, l calls.Lookup) (res store.Result, err error) {
	if failure := p.Read(ctx, func(s *store.Store) { res, err = l.Answer(s) }); failure != nil {
		return res, failure
	}
	return res, err
}

func (p port) Propose(ctx calls.Context, id string, req store.Request) ([]byte, error) {
	return reserved.Propose(ctx.(context.Context), p.m.Node, id, store.Encode(req))
}

func (p port) AwaitReady(ctx calls.Context) error { return p.m.Node.Ready(ctx.(context.Context)) }

func (p port) AwaitEvents(ctx calls.Context, after int64, watches ...store.Watch) ([]store.Event, error) {
	return p.m.AwaitEvents(ctx.(context.Context), after, watches...)
}

func (port) Now() time.Time { return time.Now() }

func (port) Sleep(ctx calls.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.(context.Context).Done():
	}
	return ctx.Err()
}

func (port) WithTimeout(ctx calls.Context, d time.Duration) (calls.Context, func()) {
	return context.WithTimeout(ctx.(context.Context), d)
}
