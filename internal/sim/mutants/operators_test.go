package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/sim/mutants/probe"
	"github.com/synod/synod/internal/sim/planted/overlay"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMutantsOfASample(t *testing.T) {
	dir := t.TempDir()
	mutants := must(enumerate([]string{"./testdata/sample"}))
	binary := filepath.Join(dir, "sample")
	must(goCommand(t.Context(), "build", must(overlay.Write(dir, schemata(mutants))), "-buildvcs=false", "-ldflags=-s", "-o", binary, "./testdata/sample"))
	var names []string
	for _, m := range mutants {
		names = append(names, strings.TrimSuffix(fmt.Sprintf("%s %s %s #%d", m.Function, m.Operator, m.Text, m.Occurrence), " #0"))
	}
	printed := func(mutant int) string {
		cmd := exec.CommandContext(t.Context(), binary)
		cmd.Env = append(os.Environ(), probe.Setup{On: mutant, CPUSeconds: 5, MemoryBytes: memoryBytes}.Variable())
		out, _ := cmd.CombinedOutput() // a panic is in the output
		return string(out)
	}

	t.Run("operators", func(t *testing.T) {
		const original = "false true 0 many no 2"
		if got := printed(-1); got != original+"\n" {
			t.Fatalf("with no mutant on it prints %q", got)
		}
		baseline := trial{kind: byTest, command: []string{binary}}
		if err := baseline.measure(t.Context(), dir, len(mutants)); err != nil || baseline.baseline.failure != "" {
			t.Fatal(err, baseline.baseline)
		}
		want := []struct {
			name              string
			reached, differed uint64
			prints            string
		}{
			{"guarded drop-operand b != nil", 1, 1, "panic: "},
			{"guarded drop-operand b.full()", 0, 0, original},
			{"masked drop-operand a", 1, 0, original},
			{"masked drop-operand b", 0, 0, original},
			{"effect drop-operand a", 1, 1, "false true 1 many no 2"},
			{"effect drop-operand b.bump()", 0, 0, original},
			{"nested flip n+1 >= 3 && big", 1, 1, "false true 0 few no 2"},
			{"nested drop-guard n+1 >= 3 && big", 1, 1, "false true 0 few no 2"},
			{"nested drop-operand n+1 >= 3", 1, 0, original},
			{"nested drop-operand big", 1, 0, original},
			{"nested bound n+1 >= 3", 1, 1, "false true 0 few no 2"},
			{"nested bound n+1", 1, 1, "false true 0 few no 2"},
			{"calls remove-call b.bump()", 1, 1, "false true 0 many no 1"},
			{"calls remove-call b.bump() #1", 1, 1, "false true 0 many no 1"},
			{"calls flip b.n == 0", 1, 1, "panic: no bump"},
			{"calls drop-guard b.n == 0", 1, 0, original},
			{"calls remove-call refuse()", 1, 1, "false true 0 many <nil> 2"},
			{"spin flip !b.full()", 0, 0, original},
		}
		for i, w := range want {
			if names[i] != w.name {
				t.Fatalf("mutant %d is %q, want %q", i, names[i], w.name)
			}
			if got := baseline.counts[i]; got != (probe.Count{Reached: w.reached, Differed: w.differed}) {
				t.Errorf("%s: %+v, want %d and %d", w.name, got, w.reached, w.differed)
			}
			if got := printed(i); !strings.HasPrefix(got, w.prints) {
				t.Errorf("%s prints %q, want %q", w.name, got, w.prints)
			}
		}
	})

	t.Run("limits", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("only Linux holds mapped memory to the limit")
		}
		for function, want := range map[string]string{"spin": hung, "hoard": outOfMemory} {
			endless := trial{kind: byTest, command: []string{binary, function}}
			got, err := endless.run(t.Context(), probe.Setup{On: slices.Index(names, function+" remove-call b.bump()"), CPUSeconds: map[string]uint64{"spin": 1, "hoard": 60}[function]})
			if err != nil || got.failure != want {
				t.Errorf("%s gives %+v and %v, want %s", function, got, err, want)
			}
		}
	})
}

func TestComparisonsAreSoundWhileOff(t *testing.T) {
	for b := range 3 {
		got := []bool{probe.Less(0, 1, b), probe.AtMost(0, 1, b), probe.Greater(0, 1, b), probe.AtLeast(0, 1, b)}
		if want := []bool{1 < b, 1 <= b, 1 > b, 1 >= b}; !slices.Equal(got, want) {
			t.Errorf("1 against %d gives %v, want %v", b, got, want)
		}
	}
	if got := probe.Step(0, uint64(5), -1); got != 4 {
		t.Errorf("5-1 is %d", got)
	}
}

func numbered(n, firstLine int) (all []*mutant) {
	for i := range n {
		all = append(all, &mutant{File: "a/b.go", Text: fmt.Sprint(i / 2), Line: firstLine + i})
	}
	identify(all)
	return all
}

func TestTheSampleIsUniformAndOutlastsMovedLines(t *testing.T) {
	all, moved := numbered(20, 1), numbered(20, 100)
	drawn := map[string]int{}
	for seed := range uint64(400) {
		chosen := sample(all, seed, 5)
		if len(chosen) != 5 || !slices.EqualFunc(chosen, sample(moved, seed, 5), func(a, b *mutant) bool { return a.ID == b.ID }) {
			t.Fatalf("seed %d draws %d mutants, or others once they have moved", seed, len(chosen))
		}
		for _, m := range chosen {
			drawn[m.ID]++
		}
	}
	for _, m := range all {
		if n := drawn[m.ID]; n < 65 || n > 135 {
			t.Errorf("%+v was drawn %d times, want about 100", m, n)
		}
	}
}
