package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestOnlyATestThatSaysSoHasPassed(t *testing.T) {
	for _, c := range []struct {
		output     string
		exitedWell bool
		want       outcome
	}{
		{"--- PASS: TestA (0.1s)\n    --- SKIP: TestA/b (0.0s)\n", true, passed},
		{"--- SKIP: TestA (0.0s)\n", true, skipped},
		{"--- PASS: TestA (0.1s)\npanic: late\n", false, failed},
		{"--- PASS: TestA (0.1s)\n" + leakNotice, false, passed},
		{"--- FAIL: TestA (0.1s)\n" + leakNotice, false, failed},
		{"--- PASS: TestAB (0.1s)\n", true, failed},
		{"testing: warning: no tests to run\nPASS\n", true, failed},
	} {
		testkit.Same(t, c.output, newResult("TestA", c.output, c.exitedWell).outcome, c.want)
	}
}

func TestARunIsJudgedByTheListAndTheShare(t *testing.T) {
	known := testkit.Value(parseFailures("e2e TestA logs waits for a line\ncommon TestB etcd hangs", "e2e"))
	pass := result{test: "TestC", outcome: passed}
	skip := result{test: "TestD", outcome: skipped}
	listed := result{test: "TestA", outcome: failed}
	for _, c := range []struct {
		results []result
		sound   bool
		says    string
	}{
		{[]result{listed, pass, pass, pass, skip}, true, "3 of the 4 tests that ran passed (75.0%)"},
		{[]result{listed, pass, pass, skip, skip}, false, "fewer than 75%"},
		{[]result{{test: "TestB", outcome: failed}, pass, pass, pass}, false, "TestB fails, and failures.txt gives no reason"},
		{[]result{{test: "TestB", outcome: passed, retried: true}}, true, "TestB failed at first"},
		{[]result{{test: "TestA", outcome: passed}}, true, "TestA did not fail"},
		{[]result{skip}, false, "no test ran"},
	} {
		var report strings.Builder
		err := judge(&report, c.results, known, 75)
		if said := fmt.Sprint(&report, err); (err == nil) != c.sound || !strings.Contains(said, c.says) {
			t.Errorf("the verdict is %q; want %q, and success = %t", said, c.says, c.sound)
		}
	}
}

func TestTheListIsChecked(t *testing.T) {
	known := testkit.Value(parseFailures(failuresText, "e2e"))
	if known.checkNames([]string{"TestA"}) == nil {
		t.Error("names that the suite lacks were taken")
	}
	for _, bad := range []string{"e2e TestA logs", "e2e TestA slow at times", "unit TestA logs x", "e2e TestA logs x\ne2e TestA files y"} {
		if _, err := parseFailures(bad, "e2e"); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}
