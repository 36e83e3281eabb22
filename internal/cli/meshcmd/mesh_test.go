package meshcmd

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/meshio"
	"github.com/synod/synod/internal/sim/meshsim"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/mesh"
)

func TestMeshWiring(t *testing.T) {
	file := filepath.Join(t.TempDir(), "net.dot")
	const dot = `digraph {
		a [addr="192.0.2.1:7400"]; b [addr=" b.test:7401 "]; c [addr="localhost:7402"]
		uno [addr="serial:/dev/ttyACM0"]; bad [addr="7400"]
		a -> b -> a -> a; c -> a; c -> uno; c -> bare -> bad
	}`
	if err := os.WriteFile(file, []byte(dot), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		wiring meshWiring
		want   string
	}{
		{meshWiring{name: "a"}, "192.0.2.1:7400 [{b b.test:7401} {c localhost:7402}]"},
		{meshWiring{name: "b"}, ":7401 [{a 192.0.2.1:7400}]"},
		{meshWiring{name: "b", listen: "192.0.2.2:1"}, "192.0.2.2:1 [{a 192.0.2.1:7400}]"},
		{meshWiring{name: "c"}, `node "bare" has no address`},
		{
			meshWiring{name: "c", neighbours: []string{"bare=bare.test:1", "new=new.test:2"}},
			"localhost:7402 [{bare bare.test:1} {new new.test:2} {a 192.0.2.1:7400} {uno serial:/dev/ttyACM0}]",
		},
		{meshWiring{name: "uno", neighbours: []string{"c=serial:COM3?baud=1200"}}, " [{c serial:COM3?baud=1200}] <nil>"},
		{meshWiring{name: "bare"}, "give --listen"},
		{meshWiring{name: "bad", neighbours: []string{"bare=bare.test:1"}}, `has the address "7400", which is not`},
		{meshWiring{name: "1", topology: "line:3", port: 9000}, "127.0.0.1:9001 [{0 127.0.0.1:9000} {2 127.0.0.1:9002}]"},
	} {
		if c.wiring.topology == "" {
			c.wiring.topology = file
		}
		cfg := mesh.Config{Logger: slog.New(slog.DiscardHandler)}
		err := c.wiring.resolve(&cfg)
		if got := fmt.Sprintf("%s %v %v", cfg.Listen, cfg.Neighbours, err); !strings.Contains(got, c.want) {
			t.Errorf("%+v gives %s, want %s", c.wiring, got, c.want)
		}
	}
}

func TestMeshMetricsBeyondLoopbackNeedInsecure(t *testing.T) {
	for addr, loopback := range map[string]bool{"localhost:9464": true, "[::1]:9464": true, ":9464": false, "192.0.2.1:9464": false} {
		if _, err := (&meshFlags{metrics: addr, keyFile: "key"}).metricsAddress(); (err == nil) != loopback {
			t.Errorf("%s gives %v", addr, err)
		}
		if _, err := (&meshFlags{metrics: addr, insecure: true}).metricsAddress(); err != nil {
			t.Errorf("%s with --insecure gives %v", addr, err)
		}
	}
}

func TestExposedMeshNodeIsToldTheWayOut(t *testing.T) {
	for method, want := range map[string]string{"tree": "give --key-file, or --insecure", "lock": "cannot use a key"} {
		err := (&meshFlags{method: command.OneOf(method)}).explain(mesh.ErrExposed)
		if _, misused := errors.AsType[command.UsageError](err); !misused || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", method, err)
		}
	}
}

func TestMeshLine(t *testing.T) {
	one := mesh.Estimate{Settled: true, Nodes: 4, Quantities: []mesh.Quantity{
		{Name: "t\u202e", Mean: 64.0 / 3, Min: -0.000001, Max: 1e12, Count: 3},
	}}
	colour := mesh.Estimate{Quantities: []mesh.Quantity{{Name: "b", Mean: -3}, {Name: "g", Mean: 127.6}, {Name: "r", Mean: 300}}}
	for _, c := range []struct {
		method   mesh.Method
		estimate mesh.Estimate
		swatch   bool
		want     string
	}{
		{mesh.Tree, one, true, `a  settled  4 nodes  "t\u202e" 21.3333 (-0.000001 to 1000000000000, of 3)`},
		{mesh.Tree, mesh.Estimate{Nodes: 1}, true, "a  unsettled  1 node  no readings"},
		{mesh.Flow, colour, false, "a  unsettled  #ff8000  b -3  g 127.6  r 300"},
		{mesh.Lock, colour, true, "a  \x1b[48;2;255;128;0m      \x1b[0m  #ff8000  b -3  g 127.6  r 300"},
	} {
		if got := newMeshResult("a", c.method, c.estimate, time.Time{}).line(c.swatch); got != c.want {
			t.Errorf("got  %q\nwant %q", got, c.want)
		}
	}
}

// A simulatedNode is node 0 of a simulated mesh, as a feed's holder.
type simulatedNode struct {
	*meshsim.Network
	*sync.Mutex // a timer clears a sensor
}

func (n simulatedNode) SetSensor(_ string, readings ...mesh.Reading) error {
	return n.SetReadings(0, averaging.Reading{Name: readings[0].Name, Value: averaging.Value(readings[0].Value) * averaging.One})
}

func (n simulatedNode) ClearSensor(sensor string, names ...string) error {
	n.Lock()
	defer n.Unlock()
	if sensor != "" { // it has no first reading to give up
		n.ClearReadings(0, names...)
	}
	return nil
}

func TestByDefaultASilentSensorLeavesTheMean(t *testing.T) {
	var f meshFlags
	f.register(new(cobra.Command))
	synctest.Test(t, func(t *testing.T) {
		network, err := meshsim.New(meshsim.Config{
			Names: []string{"sensor", "constant"}, Neighbours: [][]int{{1}},
			Readings: [][]averaging.Reading{nil, {{Name: "t", Value: 10 * averaging.One}}},
		})
		if err != nil {
			t.Fatal(err)
		}
		var log testkit.Log
		node := simulatedNode{network, new(sync.Mutex)}
		feed := meshio.NewFeed(node, f.format, f.maxAge, slog.New(slog.NewTextHandler(&log, nil)))
		after := func(silence time.Duration, mean float64, warnings int) {
			t.Helper()
			time.Sleep(silence)
			synctest.Wait()
			node.Lock()
			defer node.Unlock()
			if !network.Run(100) || network.Means(1)[0] != mean || strings.Count(log.String(), "topic=attic") != warnings {
				t.Fatalf("after %v the mean is %v, want %v and %d warnings in:\n%s", silence, network.Means(1), mean, warnings, &log)
			}
		}
		for range 3 { // a battery sensor that reports daily
			feed.TakeMessage("attic", []byte("t=30"))
			after(24*time.Hour, 20, 0)
		}
		after(2*time.Hour, 10, 1)
		feed.TakeMessage("attic", []byte("t=20"))
		after(time.Hour, 15, 1)
	})
}
