package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/web"
)

const (
	drainTimeout    = 2 * time.Second // for the requests in flight to finish
	handoverTimeout = 3 * time.Second // for another member to take the lead
)

// memberFlags are the flags that serve and dev share.
type memberFlags struct {
	protocol            choice
	election, heartbeat millis
	snapshotAfter       byteSize
	holdVersion         bool
	logs                logFlags
	upkeep              upkeepFlags
	web                 webFlags
	console             string // the address of synod dev's own dashboard
}

func (f *memberFlags) register(cmd *cobra.Command, logLevel slog.Level) {
	f.election, f.snapshotAfter = millis(250*time.Millisecond), 64<<20
	f.protocol = oneOf(engines.Names()...)
	flags := cmd.Flags()
	flags.Var(&f.protocol, "engine", "the consensus protocol")
	flags.Var(&f.election, "election-timeout", "least silence from the leader before an election")
	flags.Var(&f.heartbeat, "heartbeat-interval", "time between heartbeats (default a fifth of the election timeout)")
	flags.Var(&f.snapshotAfter, "snapshot-after", "log written between snapshots")
	flags.BoolVar(&f.holdVersion, "hold-version", false, "keep the cluster version, so that the last release can come back")
	f.logs.register(flags, logLevel)
	f.upkeep.register(cmd)
	f.web.register(cmd)
}

// config returns the part of a member's configuration that these flags decide.
func (f *memberFlags) config(cmd *cobra.Command) (synod.Config, error) {
	cfg := synod.Config{
		Engine:            f.protocol.value,
		ElectionTimeout:   time.Duration(f.election),
		HeartbeatInterval: time.Duration(f.heartbeat),
		SnapshotAfter:     int64(f.snapshotAfter),
		HoldVersion:       f.holdVersion,
	}
	switch {
	case cfg.ElectionTimeout < 20*time.Millisecond:
		return cfg, usagef("--election-timeout is %v, and must be at least 20ms", cfg.ElectionTimeout)
	case cfg.HeartbeatInterval > cfg.ElectionTimeout/2:
		return cfg, usagef("--heartbeat-interval is %v, and must be at most half of --election-timeout, which is %v",
			cfg.HeartbeatInterval, cfg.ElectionTimeout)
	}
	logger, err := f.logs.open(cmd)
	if err != nil {
		return cfg, err
	}
	cfg.Logger = throttled(logger)
	return cfg, nil
}

// engineNamed is for a name that has been checked.
func engineNamed(name string) engines.Kind {
	kind, _ := engines.Find(name)
	return kind
}

// A member is a node, its store, and the server that clients talk to.
type member struct {
	name    string
	logger  *slog.Logger
	node    *synod.Node
	server  *etcdapi.Server
	serving sync.WaitGroup
}

// startMember takes over the listeners, even if it fails. It calls fail if the
// member later ends by itself.
func (f *memberFlags) startMember(cfg synod.Config, clients []net.Listener, fail func(error)) (*member, error) {
	api := etcdapi.Config{Logger: cfg.Logger, PeerTLS: cfg.TLS != nil}
	if err := cmp.Or(f.upkeep.apply(&api), f.web.apply(&api)); err != nil {
		closeAll(slices.Concat(clients, cfg.Listeners))
		return nil, err
	}
	api.Web.Dashboard = web.OnMember(f.console)
	st := store.New()
	node, err := synod.Start(cfg, st)
	if err != nil {
		closeAll(clients)
		return nil, err
	}
	m := &member{name: cfg.Name, logger: cfg.Logger, node: node}
	m.server = etcdapi.New(node, st, api)
	m.serve(clients, m.server.Serve, fail)
	m.serving.Go(func() {
		<-node.Done()
		if err := m.failure(node.Err()); err != nil {
			fail(err)
		}
	})
	return m, nil
}

// serve answers on each listener until the member drains.
func (m *member) serve(listeners []net.Listener, answer func(net.Listener) error, fail func(error)) {
	for _, listener := range listeners {
		m.serving.Go(func() {
			if err := answer(listener); err != nil {
				fail(fmt.Errorf("member %q stopped serving on %s: %w", m.name, listener.Addr(), err))
			}
		})
	}
}

// drain turns new requests away, and lets those in flight finish.
func (m *member) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if err := m.server.Shutdown(ctx); err != nil {
		m.logger.Warn("cut off requests that had not finished", "cause", err)
	}
}

// stop hands over leadership, if that can be done in time, and ends the node.
func (m *member) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), handoverTimeout)
	defer cancel()
	defer m.serving.Wait()
	return m.failure(m.node.Shutdown(ctx))
}

func (m *member) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("member %q stopped: %w", m.name, err)
}

// stopAll keeps every node up until all have drained, as the last requests need a
// quorum. A leader goes last, or it would hand over to a member that is leaving.
func stopAll(members ...*member) (first error) {
	var draining sync.WaitGroup
	for _, m := range members {
		draining.Go(m.drain)
	}
	draining.Wait()
	var leaders []*member
	for _, m := range members {
		if m.node.Status().IsLeader() {
			leaders = append(leaders, m)
		} else {
			first = cmp.Or(first, m.stop())
		}
	}
	for _, m := range leaders {
		first = cmp.Or(first, m.stop())
	}
	return first
}

// rejoining runs a member, and runs it again if it has given up a second cluster.
func rejoining(cmd *cobra.Command, cfg synod.Config, serve func(*cobra.Command, synod.Config) error) error {
	for {
		err := serve(cmd, cfg)
		if !errors.Is(err, synod.ErrSecondCluster) || cmd.Context().Err() != nil {
			return err
		}
		cfg.Logger.Error("starting again", "cause", err)
	}
}

// A lifetime lasts until a signal arrives or a member fails.
type lifetime struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// failureError tells a member's failure apart from a signal, as a lifetime's cause.
type failureError struct{ error }

func newLifetime(signalled context.Context) lifetime {
	ctx, cancel := context.WithCancelCause(signalled)
	return lifetime{ctx, cancel}
}

func (l lifetime) fail(err error) { l.cancel(failureError{err}) }

// wait returns nil after a signal, and otherwise the first failure.
func (l lifetime) wait() error {
	<-l.ctx.Done()
	if failure, ok := errors.AsType[failureError](context.Cause(l.ctx)); ok {
		return failure.error
	}
	return nil
}
