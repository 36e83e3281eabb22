package library

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
)

type synodCluster struct{ nodes []*synod.Node }

// start leaves every setting at its default.
func (c *synodCluster) start(ctx context.Context, nodes []node) (err error) {
	peers := lists.Map(nodes, func(n node) synod.Peer { return synod.Peer{Name: n.name, Addr: n.addr} })
	for _, n := range nodes {
		started, err := synod.Start(synod.Config{Name: n.name, Dir: n.dir, Peers: peers}, synodMachine{n.machine})
		if err != nil {
			return err
		}
		c.nodes = append(c.nodes, started)
	}
	for _, node := range c.nodes {
		err = errors.Join(err, node.Ready(ctx))
	}
	return err
}

func (c *synodCluster) leads(node int) bool { return c.nodes[node].Status().IsLeader() }

func (c *synodCluster) commit(ctx context.Context, leader int, cmd []byte) error {
	_, err := c.nodes[leader].Propose(ctx, cmd)
	return err
}

func (c *synodCluster) close() error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // there is nobody to transfer leadership to
	var errs []error
	for _, node := range c.nodes {
		if err := node.Shutdown(ctx); err != nil {
			errs = append(errs, node.Shutdown(context.Background())) // a slow disk needs longer
		}
	}
	return errors.Join(errs...)
}

type synodMachine struct{ *tally }

func (m synodMachine) Apply(cmd synod.Command) []byte { return m.apply(cmd.Data) }
func (m synodMachine) Freeze() io.WriterTo            { return bytes.NewReader(m.freeze()) }
func (m synodMachine) Restore(r io.Reader) error      { return m.restore(r) }
