// Package server puts a member of the store together: its node, its maintenance, and the
// front ends that its clients talk to. It also says whether a directory is a member's to use.
//
//rules:class free
package server

import (
	"context"
	"fmt"
	"net"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/lifecycle"
	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// A Server is a running member.
type Server struct {
	lifecycle.Service
	Etcd *etcdapi.Server
}

// Settings are those of a member beyond its node's.
type Settings struct {
	Maintenance member.Maintenance
	// RootPassword, unless empty, turns authentication on in a cluster that this member founds.
	RootPassword string
}

// Start runs a member in g. It takes over the listeners, even if it fails.
func Start(g *lifecycle.Group, cfg synod.Config, settings Settings, api etcdapi.Config, clients []net.Listener) (*Server, error) {
	st := store.New()
	node, err := synod.Start(cfg, withRoot(st, cfg, settings.RootPassword))
	if err != nil {
		host.CloseAll(clients)
		return nil, err
	}
	m := member.New(node, st, settings.Maintenance, cfg.Logger)
	if hasKnownSize(cfg.Dir) {
		m.GuardDisk(disk{node, cfg.Dir})
	}
	s := &Server{Etcd: etcdapi.New(m, api)}
	s.Title, s.Node, s.Stop = fmt.Sprintf("member %q", cfg.Name), node, m.Shutdown
	s.Leads = func() bool { return node.Status().IsLeader() }
	s.Drain = func(ctx context.Context) {
		if err := s.Etcd.Shutdown(ctx); err != nil {
			cfg.Logger.Warn("cut off requests that had not finished", "cause", err)
		}
	}
	g.Add(&s.Service)
	g.Serve(&s.Service, clients, s.Etcd.Serve)
	return s, nil
}
