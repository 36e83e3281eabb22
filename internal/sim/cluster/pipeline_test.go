package cluster_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
)

var pipelineRuns = flag.Int("pipeline-runs", 25, "how many seeds TestPipelinesKeepTheirOrderUnderFaults runs on each engine")

// pipelineOrder is the property that what is applied of a pipeline is a prefix of it, in order.
const pipelineOrder = "pipeline-order"

// What the runs must reach between them.
const (
	pathLongPipeline = "pipeline-of-100-applied"
	pathFailedBehind = "refused-behind-a-failure"
	pathAppliedLate  = "applied-though-unknown"
)

// checksum is a machine whose results depend on every command and on their order. Some commands are urgent.
type checksum struct{ sum uint32 }

func (c *checksum) Apply(cmd machine.Command) []byte {
	c.sum = crc32.Update(c.sum, crc32.IEEETable, cmd.Data)
	return binary.BigEndian.AppendUint32(nil, c.sum)
}

func (*checksum) Urgent(cmd []byte) bool { return len(cmd)%4 == 0 }

func (c *checksum) Freeze() io.WriterTo {
	return bytes.NewReader(binary.BigEndian.AppendUint32(nil, c.sum))
}

func (c *checksum) Restore(r io.Reader) error { return binary.Read(r, binary.BigEndian, &c.sum) }

// A line is one caller's pipeline, on one boot of a member.
type line struct {
	replica.Pipeline
	member     *cluster.Member
	bootedAt   time.Duration
	commands   []*cluster.Command
	errs       []error
	unanswered int
}

// pipelining keeps two pipelines busy on each member, among commands that have no order.
type pipelining struct {
	*cluster.Cluster
	open map[*cluster.Member]*[2]*line
	all  []*line
}

func (*pipelining) NewMachine() machine.StateMachine { return new(checksum) }

func (w *pipelining) Begin(c *cluster.Cluster) {
	w.Cluster, w.open, w.all = c, map[*cluster.Member]*[2]*line{}, nil
}

func (w *pipelining) Step(m *cluster.Member) {
	if w.Rand.IntN(4) == 0 || !m.Running() {
		m.Propose(w.NewCommand(w.draw()), time.Second, func([]byte, error) {})
		return
	}
	if w.open[m] == nil {
		w.open[m] = new([2]*line)
	}
	place := &w.open[m][w.Rand.IntN(2)]
	// A caller goes on for a while after a failure, as one does that has not looked.
	if l := *place; l == nil || l.bootedAt != m.StartedAt || l.hasFailed() && w.Rand.IntN(2) == 0 {
		*place = w.newLine(m)
	}
	for range 1 + w.Rand.IntN(3) {
		w.propose(m, *place)
	}
}

func (w *pipelining) newLine(m *cluster.Member) *line {
	l := &line{member: m, bootedAt: m.StartedAt}
	if w.all = append(w.all, l); w.Rand.IntN(2) == 0 {
		w.After(sim.Span{Most: 3 * time.Second}.Draw(w.Rand), l.cancel)
	}
	return l
}

func (w *pipelining) draw() []byte {
	return make([]byte, w.Rand.IntN(sim.Pick(w.Rand, []int{8, 8, 8, 8, 24, 24, 24, 160})))
}

func (w *pipelining) propose(m *cluster.Member, l *line) {
	command, place := w.NewCommand(w.draw()), len(l.commands)
	switch n := w.Rand.IntN(1000); {
	case n < 30:
		command = w.NewRetriableCommand(w.draw())
	case n < 33: // all but the first are refused, and only in the log
		command = w.CommandWithID("reused", binary.AppendUvarint(nil, w.Rand.Uint64()))
	case n == 33:
		command = w.CommandWithID(string(make([]byte, apply.MaxRequestIDSize+1)), nil)
	}
	l.commands, l.errs, l.unanswered = append(l.commands, command), append(l.errs, nil), l.unanswered+1
	m.ProposeIn(&l.Pipeline, command, func(err error) {
		if l.unanswered--; !errors.Is(err, replica.ErrResultLost) {
			l.errs[place] = err
		}
		if errors.Is(err, replica.ErrPipelineFailed) {
			w.Count(pathFailedBehind)
		}
	})
}

func (l *line) cancel() {
	if m := l.member; m.Running() && m.StartedAt == l.bootedAt {
		m.Submit(replica.CancelPipeline{Pipeline: &l.Pipeline, Cause: context.Canceled})
	}
}

func (l *line) hasFailed() bool { return errors.Join(l.errs...) != nil }

// Finish goes by the one true history. The cluster itself holds each answer to that, and each command to one run.
func (w *pipelining) Finish() {
	for _, l := range w.all {
		if !l.member.Observer && !slices.Contains(w.Listed(), l.member) {
			l.cancel() // one that has not heard of its removal waits for a leader for ever
		}
		if !w.Poll(time.Minute, 20*time.Millisecond, func() bool { return l.unanswered == 0 }) {
			w.Violate(cluster.Termination, "%s has not answered %d commands of a pipeline", l.member.Name, l.unanswered)
			return
		}
	}
	for _, l := range w.all {
		for i, command := range l.commands {
			if command.Step() == 0 {
				continue
			}
			if before := l.commands[max(i-1, 0)]; before.Step() == 0 || before.Step() > command.Step() {
				w.Violate(pipelineOrder, "%v was applied at step %d, and %v, which it follows, at step %d", command, command.Step(), before, before.Step())
			}
			if i == 99 {
				w.Count(pathLongPipeline)
			}
			if errors.Is(l.errs[i], replica.ErrOutcomeUnknown) {
				w.Count(pathAppliedLate)
			}
		}
	}
}

func TestPipelinesKeepTheirOrderUnderFaults(t *testing.T) {
	for _, engine := range engines.Names() {
		t.Run(engine, func(t *testing.T) {
			cfg := search.Config{Engine: engine, Rate: 60, NewWorkload: func() search.Workload { return new(pipelining) }}
			summary := search.Campaign(t.Context(), cfg, 1, *pipelineRuns, func(r search.Result) bool { return r.Violation == nil })
			for _, failed := range summary.Failures {
				t.Fatalf("seed %d: %v", failed.Seed, failed.Violation)
			}
			for _, path := range []string{pathLongPipeline, pathFailedBehind, pathAppliedLate, cluster.PathLeaderChange, cluster.PathInstall} {
				if summary.Reached[path] == 0 {
					t.Errorf("no run reached %s", path)
				}
			}
			t.Logf("%d operations, %v", summary.Operations, summary.Reached)
		})
	}
}
