package gear_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/gear"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/internal/topology/wiring"
	"github.com/synod/synod/topology"
)

const waitTimeout = testkit.Timeout

var (
	x, y  = gear.NewKey[int]("x"), gear.NewKey[int]("y")
	quiet = slog.New(slog.DiscardHandler)
)

func nothing(*gear.Run) error { return nil }

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	t.Cleanup(cancel)
	return ctx
}

var (
	must       = testkit.Must
	eventually = testkit.Eventually
)

func mentions(t *testing.T, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got: %v", want, err)
		}
	}
}

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(waitTimeout):
		t.Fatal("nothing came")
	}
	return v
}

// drain has a standing gear send on the values of an input.
func drain[T any](t *testing.T, n *gear.Node, input func(*T) gear.Input) <-chan T {
	t.Helper()
	var v T
	values := make(chan T, 10_000)
	must(t, n.Serve("drain", func(*gear.Run) error { values <- v; return nil }, input(&v)))
	return values
}

func start(t *testing.T, cfg gear.Config) *gear.Node {
	t.Helper()
	if cfg.Logger == nil {
		cfg.Logger = quiet
	}
	n, err := gear.Start(deadline(t), cfg)
	must(t, err)
	t.Cleanup(func() { _ = n.Close() })
	return n
}

// wired returns the configurations of two neighbours, a and b.
func wired(t *testing.T, cfg gear.Config) (a, b gear.Config) {
	a, b = cfg, cfg
	a.Name, a.Listener, b.Name, b.Listener = "a", testkit.Listen(t), "b", testkit.Listen(t)
	a.Neighbours, b.Neighbours = map[string]string{"b": b.Listener.Addr().String()}, map[string]string{"a": a.Listener.Addr().String()}
	return a, b
}

func pair(t *testing.T, cfg gear.Config) (a, b *gear.Node) {
	t.Helper()
	cfgA, cfgB := wired(t, cfg)
	return start(t, cfgA), start(t, cfgB)
}

func graph(t *testing.T, dot string) *topology.Graph {
	t.Helper()
	g, err := topology.ReadDOT(strings.NewReader(dot))
	must(t, err)
	return g
}

func serve(t *testing.T, plan wiring.Plan) (address string) {
	t.Helper()
	server, err := manager.Serve(context.Background(), manager.ServerConfig{Plan: plan, Listener: testkit.Listen(t), Silence: time.Hour})
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return server.Addr()
}

type journal struct{ testkit.Log }

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

func (j *journal) await(t *testing.T, want string) {
	t.Helper()
	eventually(t, "a log with "+want, func() bool {
		return strings.Contains(strings.ReplaceAll(j.String(), `\"`, `"`), want)
	})
}
