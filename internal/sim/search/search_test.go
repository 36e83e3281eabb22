package search

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"io"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestRandomFaults")
	seedCount = flag.Int("runs", 150, "how many seeds TestRandomFaults runs on each engine")
)

// chain is a machine whose state depends on every command and on their order.
type chain struct{ sum uint32 }

func (c *chain) Apply(cmd machine.Command) []byte {
	c.sum = crc32.Update(c.sum, crc32.IEEETable, cmd.Data)
	return binary.BigEndian.AppendUint32(nil, c.sum)
}

func (c *chain) Freeze() io.WriterTo {
	return bytes.NewReader(binary.BigEndian.AppendUint32(make([]byte, 3000), c.sum))
}

func (c *chain) Restore(r io.Reader) error {
	b, err := io.ReadAll(r)
	if err == nil {
		c.sum = binary.BigEndian.Uint32(b[3000:])
	}
	return err
}

type chainWorkload struct{ *cluster.Cluster }

func (*chainWorkload) NewMachine() machine.StateMachine { return new(chain) }
func (w *chainWorkload) Begin(c *cluster.Cluster)       { w.Cluster = c }
func (*chainWorkload) Finish()                          {}

func (w *chainWorkload) Step(m *cluster.Member) {
	data := binary.AppendUvarint(nil, w.Rand.Uint64())
	switch w.Rand.IntN(5) {
	case 0, 1:
		m.Read(time.Second, func(error) {})
	case 2:
		w.insist(m, w.NewRetriableCommand(data), 3)
	default:
		m.Propose(w.NewCommand(data), 2*time.Second, func([]byte, error) {})
	}
}

func (w *chainWorkload) insist(m *cluster.Member, command *cluster.Command, tries int) {
	m.Propose(command, 300*time.Millisecond, func(_ []byte, err error) {
		if errors.Is(err, replica.ErrOutcomeUnknown) && tries > 1 {
			w.insist(sim.Pick(w.Rand, w.Members), command, tries-1)
		}
	})
}

func TestRandomFaults(t *testing.T) {
	for _, name := range engines.Names() {
		t.Run(name, func(t *testing.T) {
			search(t, Config{Engine: name, NewWorkload: func() Workload { return new(chainWorkload) }})
		})
	}
}

func search(t *testing.T, cfg Config) {
	summary := Campaign(t.Context(), cfg, *firstSeed, *seedCount, func(Result) bool { return true })
	for _, failed := range summary.Failures {
		t.Errorf("seed %d, %d nodes: %v", failed.Seed, failed.Nodes, failed.Violation)
	}
	if len(summary.Failures) > 0 {
		only, shrunk := Shrink(cfg, summary.Failures[0])
		t.Logf("shrunk to %v: %v", only, shrunk.Violation)
		for _, f := range shrunk.Inflicted {
			t.Logf("  %v for %v: %s", f.At, f.Length, f.What)
		}
	}
	t.Logf("%d runs, %v, %d operations, %v", summary.Runs, summary.Simulated, summary.Operations, summary.Reached)
}
