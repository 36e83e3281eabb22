package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/etcdapi"
)

// Halt stops a member without a leadership transfer, so that the others have to elect.
func (m *Member) Halt() error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = m.Node.Shutdown(ended) // stop reports the same, once the directory is free
	m.drain()
	return m.stop()
}

// How long a member that is stopping waits.
const (
	DrainTimeout    = 2 * time.Second // for the requests in flight to finish
	TransferTimeout = 3 * time.Second // for another member to take the lead
)

// A Member is a node, its store, and the server that clients talk to.
type Member struct {
	name    string
	logger  *slog.Logger
	Node    *synod.Node
	Server  *etcdapi.Server
	serving sync.WaitGroup
}

// Serve answers on each listener until the member drains.
func (m *Member) Serve(listeners []net.Listener, answer func(net.Listener) error, fail func(error)) {
	for _, listener := range listeners {
		m.serving.Go(func() {
			if err := answer(listener); err != nil {
				fail(fmt.Errorf("member %q stopped serving on %s: %w", m.name, listener.Addr(), err))
			}
		})
	}
}

// drain turns new requests away, and lets those in flight finish.
func (m *Member) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), DrainTimeout)
	defer cancel()
	if err := m.Server.Shutdown(ctx); err != nil {
		m.logger.Warn("cut off requests that had not finished", "cause", err)
	}
}

// stop hands over leadership, if that can be done in time, and ends the node.
func (m *Member) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), TransferTimeout)
	defer cancel()
	defer m.serving.Wait()
	return m.failure(m.Server.Member.Shutdown(ctx))
}

func (m *Member) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("member %q stopped: %w", m.name, err)
}

// StopAll keeps every node up until all have drained, as the last requests need a
// quorum. A leader goes last, or it would hand over to a member that is leaving.
func StopAll(members ...*Member) (first error) {
	var draining sync.WaitGroup
	for _, m := range members {
		draining.Go(m.drain)
	}
	draining.Wait()
	var leaders []*Member
	for _, m := range members {
		if m.Node.Status().IsLeader() {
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

// Rejoining runs a member, and runs it again if it has given up a second cluster.
func Rejoining(cmd *cobra.Command, cfg synod.Config, serve func(*cobra.Command, synod.Config) error) error {
	for {
		err := serve(cmd, cfg)
		if !errors.Is(err, synod.ErrSecondCluster) || cmd.Context().Err() != nil {
			return err
		}
		cfg.Logger.Error("starting again", "cause", err)
	}
}

// Notify tells systemd of a change, if systemd has asked to be told.
func (m *Member) Notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		m.logger.Warn("cannot notify systemd", "cause", err)
	}
}
