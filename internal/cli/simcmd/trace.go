package simcmd

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/search"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/clock/causal"
)

// A traceHeader is the first line of a trace.
type traceHeader struct {
	causal.Header
	Engine   string `json:"engine"`
	Seed     uint64 `json:"seed"`
	Nodes    int    `json:"nodes,omitempty"`
	Faults   string `json:"faults"`
	Only     []int  `json:"only,omitzero"`
	Duration int64  `json:"duration"`
}

func (f *simFlags) traceHeader(cmd *cobra.Command) traceHeader {
	return traceHeader{
		Header: causal.NewHeader(cmd.Name(), f.replay(cmd, f.seed, f.only)), Engine: f.engine.Value,
		Seed: f.seed, Nodes: f.nodes, Faults: f.faults, Only: f.only, Duration: int64(f.duration),
	}
}

// A traceFile keeps its first error for close, as a run cannot stop for one.
type traceFile struct {
	file   *os.File
	buffer *bufio.Writer
	lines  *causal.Writer
	bytes  int // written so far
}

func createTrace(name string, header any) (*traceFile, error) {
	file, err := os.Create(name)
	if err != nil {
		return nil, fmt.Errorf("cannot write the trace: %w", err)
	}
	t := &traceFile{file: file, buffer: bufio.NewWriter(file)}
	t.lines = causal.NewWriter(t, header)
	return t, nil
}

func (t *traceFile) Write(p []byte) (int, error) {
	t.bytes += len(p)
	return t.buffer.Write(p)
}

// close marks the trace as complete, if it holds all of its run.
func (t *traceFile) close(complete bool) error {
	if complete {
		t.lines.Finish()
	}
	if err := cmp.Or(t.buffer.Flush(), t.file.Close()); err != nil {
		return fmt.Errorf("the trace is incomplete: %w", err)
	}
	return t.lines.Err()
}

func traceEvents(cfg search.Config, lines *causal.Writer) search.Config {
	cfg.Trace = sim.WithClocks(func(e sim.Event) { lines.Write(e) })
	return cfg
}
