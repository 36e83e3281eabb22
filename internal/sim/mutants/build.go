package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/planted/overlay"
)

var (
	// subjects are the packages that are mutated by default.
	subjects = []string{
		"./internal/consensus/engine/...", "./internal/consensus/replica/...", "./internal/consensus/datadir",
		"./internal/consensus/transfer", "./internal/consensus/byzantine", "./internal/consensus/journal", "./internal/kv/store",
	}
	// scenarios are the packages whose tests play on a simulated cluster.
	scenarios = []string{"./internal/sim/script", "./internal/sim/cluster", "./internal/sim/storesim"}
)

// byzantineCost is how many runs of Raft take as long as one of PBFT.
const byzantineCost = 3

// A build is the search's driver and the test binaries, with the mutants behind their switches.
type build struct {
	dir    string
	tested []string // the directories of the packages that have test binaries
}

// compile makes a build in dir. The tests of the given packages are among its binaries.
func compile(ctx context.Context, dir string, mutants []*mutant, patterns []string) (build, error) {
	b := build{dir: dir}
	flag, err := overlay.Write(dir, schemata(mutants))
	if err != nil {
		return b, err
	}
	listed, err := goCommand(ctx, slices.Concat([]string{"list", "-f", "{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}"}, patterns, subjects, scenarios)...)
	if err != nil {
		return b, err
	}
	b.tested = strings.Split(strings.TrimSpace(listed), "\n")
	flags := []string{flag, "-buildvcs=false", "-ldflags=-s", "-o", dir + "/"}
	if _, err := goCommand(ctx, slices.Concat([]string{"build"}, flags, []string{"./internal/sim/planted/driver"})...); err != nil {
		return b, err
	}
	_, err = goCommand(ctx, slices.Concat([]string{"test", "-c", "-vet=off"}, flags, b.tested)...)
	return b, err
}

func goCommand(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return string(out), nil
}

// trials lists the first seeds of each engine, every script and every test.
func (b build) trials(ctx context.Context, seeds int) ([]*trial, error) {
	var all []*trial
	for _, engine := range engines.All {
		cost := 1
		if engine.Byzantine {
			cost = byzantineCost
		}
		for seed := 1; seed <= seeds/cost; seed++ {
			all = append(all, &trial{
				kind: bySearch, name: fmt.Sprintf("%s seed %d", engine.Name, seed), engine: engine.Name, cost: cost,
				command: []string{filepath.Join(b.dir, "driver"), "-every", "-engine", engine.Name, "-seed", strconv.Itoa(seed)},
			})
		}
	}
	for _, dir := range b.tested {
		tests, err := b.tests(ctx, dir)
		if err != nil {
			return nil, fmt.Errorf("listing the tests of %s: %w", dir, err)
		}
		all = append(all, tests...)
	}
	return all, nil
}

func (b build) tests(ctx context.Context, dir string) (all []*trial, _ error) {
	binary := filepath.Join(b.dir, filepath.Base(dir)+".test")
	add := func(kind, name, pattern string) {
		all = append(all, &trial{kind: kind, name: name, dir: dir, command: []string{binary, "-test.failfast", "-test.run", pattern}})
	}
	list := exec.CommandContext(ctx, binary, "-test.list", "^(Test|Fuzz|Example)")
	list.Dir = dir
	names, err := list.Output()
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsSeq(string(names)) {
		switch name {
		case "TestRandomFaults": // it is the search
		case "TestScripts":
			files, err := filepath.Glob(filepath.Join(dir, "testdata", "*", "*.txt"))
			if err != nil || len(files) == 0 {
				return nil, errors.Join(errors.New("there is no script"), err)
			}
			for _, file := range files {
				script := strings.TrimSuffix(filepath.Base(file), ".txt")
				add(byScript, path.Join(filepath.Base(filepath.Dir(file)), script), "^TestScripts$/^"+regexp.QuoteMeta(script)+`(#\d+)?$`)
			}
		default:
			add(byTest, filepath.Base(dir)+"."+name, "^"+name+"$")
		}
	}
	return all, nil
}
