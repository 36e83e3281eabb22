package simcmd

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/locksim"
	"github.com/synod/synod/internal/sim/meshsim"
	"github.com/synod/synod/internal/web"
)

const (
	playgroundTopology = "grid:8x8"
	// maxMeshTraceBytes is soon reached, as each event's clock may count every node.
	maxMeshTraceBytes = 128 << 20
)

// checkViewing checks --ui and --trace, and fills in the topology that --ui implies.
func (f *meshSimFlags) checkViewing(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	switch {
	case given("trace") && (f.trace == "" || f.runs != 1):
		return command.Usagef("--trace needs the name of a file, and records one run")
	case given("ui-port") && !f.ui:
		return command.Usagef("--ui-port is for --ui")
	case !f.ui:
		return nil
	}
	for _, flag := range []string{"runs", "max-rounds", "plot", "trace"} {
		if given(flag) {
			return command.Usagef("--%s does not go with --ui", flag)
		}
	}
	if !given("topology") {
		f.topology = playgroundTopology
	}
	return nil
}

func (s *meshSim) play(cmd *cobra.Command) error {
	page, err := web.NewPlayground(s.seeded(s.seed))
	if err != nil {
		return err
	}
	return netflags.ServePage(cmd, s.uiPort, page)
}

// runTraced makes the one run, and records it if --trace asks for that.
func (s *meshSim) runTraced(cmd *cobra.Command) (locksim.Result, error) {
	if s.trace == "" {
		return s.run(cmd.Context(), s.seed)
	}
	if nodes := len(s.config.Names); nodes > causal.MaxNodes {
		return locksim.Result{}, fmt.Errorf("a trace holds up to %d nodes, and this network has %d", causal.MaxNodes, nodes)
	}
	file, err := os.Create(s.trace)
	if err != nil {
		return locksim.Result{}, fmt.Errorf("cannot write the trace: %w", err)
	}
	trace := &traceFile{file: file, buffer: bufio.NewWriter(file)}
	written := &countingWriter{Writer: trace.buffer}
	trace.lines = causal.NewWriter(written, struct {
		causal.Header
		Engine     string   `json:"engine"`
		Seed       uint64   `json:"seed"`
		Quantities []string `json:"quantities"`
	}{causal.NewHeader("mesh", commandLine(cmd)), s.method.Value, s.seed, s.config.Quantities})
	s.config.Trace = meshTracer(trace.lines, s.config.Names, func() bool { return written.bytes >= maxMeshTraceBytes })
	outcome, err := s.run(cmd.Context(), s.seed)
	if written.bytes >= maxMeshTraceBytes {
		fmt.Fprintf(os.Stderr, "note: the trace has only the start of the run, as it reached the limit of %d MiB\n", maxMeshTraceBytes>>20)
	}
	return outcome, cmp.Or(err, trace.close())
}

// meshTracer gives each event its vector clock and writes it, until the trace is full.
func meshTracer(lines *causal.Writer, names []string, full func() bool) func(meshsim.Traced) {
	var means []figure
	write := sim.WithClocks(func(e sim.Event) {
		lines.Write(struct {
			sim.Event
			Means []figure `json:"means,omitempty"`
		}{e, means})
	})
	return func(t meshsim.Traced) {
		if full() {
			return
		}
		e := sim.Event{Time: int64(t.At), Type: t.Type, Node: names[t.Node], ID: uint64(t.ID), Kind: t.Kind}
		if t.ID != 0 {
			e.Peer = names[t.Peer]
		}
		means = means[:0]
		for _, mean := range t.Means {
			means = append(means, figure(mean))
		}
		write(e)
	}
}

// commandLine says how a run was started, for people to read.
func commandLine(cmd *cobra.Command) string {
	words := []string{cmd.CommandPath()}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		value := f.Value.String()
		if strings.ContainsAny(value, ` "'`) {
			value = strconv.Quote(value)
		}
		if f.Name != "trace" && f.Name != "json" {
			words = append(words, "--"+f.Name+"="+value)
		}
	})
	return strings.Join(words, " ")
}

type countingWriter struct {
	io.Writer
	bytes int
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.bytes += len(p)
	return w.Writer.Write(p)
}
