package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/synod/synod/internal/sim/mutants/probe"
)

// The kinds of trial.
const (
	bySearch = "search"
	byScript = "script"
	byTest   = "test"
)

// The ways in which a trial fails.
const (
	failedCheck = "check" // a checker of the search, or an assertion
	panicked    = "panic"
	hung        = "hang"
	outOfMemory = "memory"
)

// The limits of a trial.
const (
	baselineCPU = 5 * time.Minute
	// A mutant has spareCPU, and slowdown times what the baseline took.
	spareCPU, slowdown = 5 * time.Second, 10
	memoryBytes        = 3 << 30
	outputBytes        = 1 << 20
	// wallTime ends a process that waits for ever. That is no kill, as load could cause it.
	wallTime = 20 * time.Minute
)

// A trial is a process that may kill a mutant.
type trial struct {
	kind, name string
	command    []string
	dir        string
	// A run of the search has an engine, and takes cost of a mutant's tries.
	engine string
	cost   int

	baseline outcome
	counts   []probe.Count // by mutant, in the baseline
}

// An outcome is what came of a trial.
type outcome struct {
	failure  string // "" if it passed
	property string // that a run of the search violated
	detail   string
	digest   uint64 // of a run of the search
	cpu      time.Duration
}

// measure runs the baseline of a build that has so many mutants. It needs a file in dir.
func (t *trial) measure(ctx context.Context, dir string, mutants int) (err error) {
	t.counts = make([]probe.Count, mutants)
	file, err := os.CreateTemp(dir, "counts")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := file.Truncate(int64(binary.Size(t.counts))); err != nil {
		return err
	}
	if t.baseline, err = t.run(ctx, probe.Setup{On: -1, Counts: file.Name(), CPUSeconds: uint64(baselineCPU.Seconds())}); err != nil {
		return err
	}
	return binary.Read(file, binary.NativeEndian, t.counts)
}

// try runs the trial with one mutant on.
func (t *trial) try(ctx context.Context, mutant int) (outcome, error) {
	return t.run(ctx, probe.Setup{On: mutant, CPUSeconds: uint64((spareCPU + slowdown*t.baseline.cpu).Seconds())})
}

// run returns an error if the process ended in a way that says nothing of the code.
func (t *trial) run(ctx context.Context, setup probe.Setup) (outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, wallTime)
	defer cancel()
	setup.MemoryBytes = memoryBytes
	cmd := exec.CommandContext(ctx, t.command[0], t.command[1:]...)
	// Garbage is collected well before the limit, and a failed property test is not shrunk.
	cmd.Env = append(os.Environ(), setup.Variable(), "GOMAXPROCS=1", fmt.Sprint("GOMEMLIMIT=", memoryBytes/3), "RAPID_SHRINKTIME=0s")
	var output head
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.dir, &output, &output
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		return outcome{}, fmt.Errorf("%s: %w", t.name, errors.Join(err, ctx.Err()))
	}
	o, err := interpret(t.kind, ending{
		code: cmd.ProcessState.ExitCode(), output: string(output),
		cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), limit: time.Duration(setup.CPUSeconds) * time.Second,
	})
	if err != nil {
		return o, fmt.Errorf("%s: %w", t.name, err)
	}
	return o, nil
}

// A head keeps the first outputBytes that are written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), outputBytes-len(*h))]...)
	return len(p), nil
}

// An ending is how a process ended.
type ending struct {
	code       int // -1 after a signal
	output     string
	cpu, limit time.Duration
}

func interpret(kind string, e ending) (outcome, error) {
	o := outcome{cpu: e.cpu}
	line := func(marks ...string) bool { // finds the first line with a mark, for the detail
		for _, mark := range marks {
			if _, rest, ok := strings.Cut(e.output, mark); ok {
				o.detail, _, _ = strings.Cut(mark+rest, "\n")
				return true
			}
		}
		return false
	}
	switch {
	case e.code == 0 && kind == bySearch:
		return interpretRun(o, e.output)
	case e.code == 0:
	case e.code < 0 && e.cpu > e.limit/2: // the kernel counts in ticks for the limit, and exactly here
		o.failure, o.detail = hung, fmt.Sprintf("%v of CPU time were not enough", e.limit)
	case e.code < 0:
		return o, errors.New("it was ended from outside")
	case line("runtime: out of memory", "fatal error: out of memory", "runtime: cannot allocate memory"):
		o.failure = outOfMemory
	case line("panic: ", "panic after ", "fatal error: "):
		o.failure = panicked
	case line("--- FAIL"):
		o.failure = failedCheck
		if _, rest, ok := strings.Cut(e.output, ".go:"); ok {
			_, rest, _ = strings.Cut(rest, " ")
			o.detail, _, _ = strings.Cut(rest, "\n")
		}
	default:
		return o, fmt.Errorf("it exited with status %d: %.200s", e.code, e.output)
	}
	return o, nil
}

// interpretRun completes an outcome from what the search's driver printed.
func interpretRun(o outcome, printed string) (outcome, error) {
	var run struct {
		Digest    uint64
		Violation *struct{ Property, Detail string }
	}
	if err := json.Unmarshal([]byte(printed), &run); err != nil {
		return o, err
	}
	o.digest = run.Digest
	if v := run.Violation; v != nil {
		o.failure, o.property = failedCheck, v.Property
		if o.detail, _, _ = strings.Cut(v.Detail, "\n"); strings.HasPrefix(o.detail, "panic:") {
			o.failure, o.property = panicked, ""
		}
	}
	return o, nil
}
