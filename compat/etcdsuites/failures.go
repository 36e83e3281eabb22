package main

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const failuresFile = "failures.txt"

//go:embed failures.txt
var failuresText string

const failsOnEtcd = "etcd"

// kinds has the kinds of reason. The head of failures.txt explains them.
var kinds = []string{"files", "logs", "unsafe", failsOnEtcd, "differs"}

type reason struct{ kind, detail string }

func (r reason) String() string { return r.kind + ": " + r.detail }

// failures has the reason for each test of one suite that is known to fail.
type failures map[string]reason

// parseFailures checks the whole list, and returns the part for one suite.
func parseFailures(text, suite string) (failures, error) {
	known := failures{}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		if len(words) < 4 || leastPercent[words[0]] == 0 || !slices.Contains(kinds, words[2]) {
			return nil, fmt.Errorf("%s:%d: want a suite, a test, one of %v, and the reason in words", failuresFile, i+1, kinds)
		}
		if words[0] != suite {
			continue
		}
		if known.has(words[1]) {
			return nil, fmt.Errorf("%s:%d: %s is listed twice", failuresFile, i+1, words[1])
		}
		known[words[1]] = reason{kind: words[2], detail: strings.Join(words[3:], " ")}
	}
	return known, nil
}

func (f failures) has(test string) bool {
	_, ok := f[test]
	return ok
}

// lacks reports whether r is a failure that has no reason.
func (f failures) lacks(r result) bool { return r.outcome == failed && !f.has(r.test) }

// checkNames wants every listed test to be one of the suite's.
func (f failures) checkNames(tests []string) error {
	var faults []error
	for _, test := range slices.Sorted(maps.Keys(f)) {
		if !slices.Contains(tests, test) {
			faults = append(faults, fmt.Errorf("%s names %s, which the suite does not have", failuresFile, test))
		}
	}
	return errors.Join(faults...)
}

// onEtcd returns the failures that are expected of etcd itself.
func (f failures) onEtcd() failures {
	shared := maps.Clone(f)
	maps.DeleteFunc(shared, func(_ string, r reason) bool { return r.kind != failsOnEtcd })
	return shared
}
