package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// tailLines is how much is shown of the output of a test that fails unexpectedly.
const tailLines = 60

type outcome string

const (
	passed  outcome = "PASS"
	failed  outcome = "FAIL"
	skipped outcome = "SKIP"
)

// A result is what came of running one top-level test.
type result struct {
	test    string
	outcome outcome
	output  string
	retried bool
}

// leakNotice begins a complaint about the suite's own goroutines. A few tests leave some
// that wait for a server they have just signalled, which only shows if no test follows.
const leakNotice = "Unexpected goroutines running after all test(s)."

// newResult believes an exit status of 0 only if the output agrees, since a process
// that ran no test has that status too.
func newResult(test, output string, exitedWell bool) result {
	exitedWell = exitedWell || strings.Contains(output, leakNotice)
	r := result{test: test, outcome: failed, output: output}
	for _, o := range []outcome{passed, skipped} {
		if exitedWell && strings.Contains(output, fmt.Sprintf("--- %s: %s (", o, test)) {
			r.outcome = o
		}
	}
	return r
}

func (r result) tail() string {
	lines := slices.Collect(strings.Lines(r.output))
	return strings.Join(lines[max(0, len(lines)-tailLines):], "")
}

// save writes the output to a file of the test's name. That of a second run replaces the first.
func (r result) save(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, r.test+".log"), []byte(r.output), 0o644)
}

// judge writes a report, and returns an error unless every failure is known and at
// least leastPercent of the tests that ran have passed.
func judge(w io.Writer, results []result, known failures, leastPercent int) error {
	var report strings.Builder
	var faults []error
	count := map[outcome]int{}
	for _, r := range results {
		count[r.outcome]++
		switch {
		case known.lacks(r):
			fmt.Fprintf(&report, "The output of %s ends:\n%s\n", r.test, r.tail())
			faults = append(faults, fmt.Errorf("%s fails, and %s gives no reason", r.test, failuresFile))
		case r.outcome == failed:
			fmt.Fprintf(&report, "%s fails as listed: %s\n", r.test, known[r.test])
		case known.has(r.test):
			fmt.Fprintf(&report, "%s did not fail. If it never does, take it out of %s.\n", r.test, failuresFile)
		case r.retried:
			fmt.Fprintf(&report, "%s failed at first, and not when it ran again alone.\n", r.test)
		}
	}
	ran := count[passed] + count[failed]
	fmt.Fprintf(&report, "%d of the %d tests that ran passed (%.1f%%), and %d more skipped themselves.\n",
		count[passed], ran, 100*float64(count[passed])/float64(max(ran, 1)), count[skipped])
	if ran == 0 {
		faults = append(faults, errors.New("no test ran"))
	}
	if 100*count[passed] < leastPercent*ran {
		faults = append(faults, fmt.Errorf("fewer than %d%% of the tests passed", leastPercent))
	}
	_, err := io.WriteString(w, report.String())
	return errors.Join(append(faults, err)...)
}
