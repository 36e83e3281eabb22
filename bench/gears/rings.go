package gears

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/gear"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/topology"
)

// Each ring passes one number, the hops that are left. Its nodes are in this process,
// with sockets of their own on loopback, and no TLS.
const (
	ringSize = 4
	warmHops = 1000
)

// arrive notes that the token has reached a node, and reports whether it goes on.
func (w *stopwatch) arrive(left, steps int) (onward bool) {
	switch left {
	case steps:
		w.start()
	case 0:
		w.stop()
	}
	return left > 0
}

func ringOfGears(ctx context.Context, steps int, w *stopwatch) error {
	g, err := topology.Load(fmt.Sprint("ring:", ringSize))
	if err != nil {
		return err
	}
	return gear.RunGraph(ctx, g, gear.Config{}, func(n *gear.Node) error {
		self, _ := g.Index(n.Name())
		left, right := 0, g.Name((self+1)%ringSize)
		err := n.Serve("pass", func(r *gear.Run) error {
			if !w.arrive(left, steps) {
				return nil
			}
			return counter.PutTo(r, right, left-1)
		}, counter.Take(&left))
		if err != nil || self > 0 {
			return err
		}
		return counter.Put(n, steps+warmHops)
	})
}

func token(left int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(left)) }

func ringOfTCP(ctx context.Context, steps int, w *stopwatch) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	nodes, ctx := errgroup.WithContext(ctx)
	var ins, outs [ringSize]net.Conn
	for i := range ringSize {
		if outs[i], err = net.Dial("tcp", listener.Addr().String()); err != nil {
			return err
		}
		if ins[i], err = listener.Accept(); err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _, _ = ins[i].Close(), outs[i].Close() })
	}
	for i := range ringSize {
		nodes.Go(func() error { return relay(ins[i], outs[(i+1)%ringSize], steps, w) })
	}
	if _, err := outs[0].Write(token(steps + warmHops)); err != nil {
		return err
	}
	if err := nodes.Wait(); !errors.Is(err, errLastHop) {
		return err
	}
	return nil
}

var errLastHop = errors.New("the token has made its last hop")

func relay(in io.Reader, out io.Writer, steps int, w *stopwatch) error {
	for b := token(0); ; {
		if _, err := io.ReadFull(in, b); err != nil {
			return err
		}
		left := binary.BigEndian.Uint64(b)
		if !w.arrive(int(left), steps) {
			return errLastHop
		}
		binary.BigEndian.PutUint64(b, left-1)
		if _, err := out.Write(b); err != nil {
			return err
		}
	}
}

// A natsServer is core NATS, which unlike a gear link does not send again what is lost.
type natsServer struct {
	*testcluster.Process
	url, version string
}

func startNATS(ctx context.Context) (*natsServer, error) {
	port, err := testcluster.FreePorts(1)
	if err != nil {
		return nil, err
	}
	binary, err := exec.LookPath("nats-server")
	if err != nil {
		binary = "/usr/sbin/nats-server" // Debian's, which is not on every user's path
	}
	p, err := testcluster.Spawn(exec.Command(binary, "--addr", "127.0.0.1", "--port", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("cannot start nats-server (on Debian, apt-get install nats-server): %w", err)
	}
	s := &natsServer{Process: p, url: "nats://" + testcluster.Loopback(port)}
	var conn *nats.Conn
	waitErr := load.Await(ctx, load.PollInterval, load.Timeout, func() (bool, error) {
		conn, err = nats.Connect(s.url)
		return err == nil || !p.Running(), nil
	})
	if err != nil {
		p.Kill()
		return nil, fmt.Errorf("nats-server does not answer: %w", errors.Join(err, waitErr))
	}
	defer conn.Close()
	s.version = conn.ConnectedServerVersion()
	return s, nil
}

func (s *natsServer) ring(ctx context.Context, steps int, w *stopwatch) (err error) {
	ended := make(chan error, 1) // by whichever node has the token
	var conns [ringSize]*nats.Conn
	for i := range conns {
		if conns[i], err = nats.Connect(s.url); err != nil {
			return err
		}
		defer conns[i].Close()
		right := strconv.Itoa((i + 1) % ringSize)
		_, err := conns[i].Subscribe(strconv.Itoa(i), func(m *nats.Msg) {
			if left := int(binary.BigEndian.Uint64(m.Data)); !w.arrive(left, steps) {
				ended <- nil
			} else if err := conns[i].Publish(right, token(left-1)); err != nil {
				ended <- err
			}
		})
		if err := errors.Join(err, conns[i].Flush()); err != nil {
			return err
		}
	}
	if err := conns[0].Publish("0", token(steps+warmHops)); err != nil {
		return err
	}
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
