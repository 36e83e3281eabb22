package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// leastPercent has, for each suite, the share of its tests that must pass.
var leastPercent = map[string]int{"common": 95, "e2e": 75}

// maxRetries bounds the tests that are run again. More failures are no accident.
const maxRetries = 10

var (
	subject = flag.String("subject", "synod", "the system under test: synod, or etcd to test the tests")
	only    = flag.String("run", "", "run only the tests that match this `pattern`, and demand no share")
	logs    = flag.String("logs", "", "keep the output of each test in this `directory`")
	jobs    = flag.Int("jobs", 8, "how many tests run at once")
	limit   = flag.Duration("limit", 5*time.Minute, "how long a test may take; a listed one has a fifth of that")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, flag.Arg(0))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, name string) error {
	if flag.NArg() != 1 || leastPercent[name] == 0 || *jobs < 1 {
		return errors.New("give the flags, with -jobs of 1 or more, and then one suite: common or e2e")
	}
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	known, err := parseFailures(failuresText, name)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "suite")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	s, err := buildSuite(name, *subject, dir)
	if err != nil {
		return err
	}
	if err := known.checkNames(s.tests); err != nil {
		return err
	}
	if *subject == "etcd" {
		known = known.onEtcd()
	}
	chosen := slices.DeleteFunc(slices.Clone(s.tests), func(test string) bool { return !pattern.MatchString(test) })
	results, err := runAll(ctx, s, chosen, known)
	if err != nil {
		return err
	}
	if err := retry(ctx, s, results, known); err != nil {
		return err
	}
	least := leastPercent[name]
	if len(chosen) < len(s.tests) {
		least = 0
	}
	return judge(os.Stdout, results, known, least)
}

// runAll starts with the known failures, since some of them wait until the time limit.
func runAll(ctx context.Context, s *suite, tests []string, known failures) ([]result, error) {
	tests = slices.Concat(
		slices.DeleteFunc(slices.Clone(tests), func(test string) bool { return !known.has(test) }),
		slices.DeleteFunc(slices.Clone(tests), known.has))
	results := make([]result, len(tests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(*jobs)
	for i, test := range tests {
		group.Go(func() (err error) {
			allowed := *limit
			if known.has(test) {
				allowed /= 5
			}
			results[i], err = runOne(ctx, s, test, allowed)
			return err
		})
	}
	return results, group.Wait()
}

// retry gives each unexpected failure one more run, with no other test beside it.
func retry(ctx context.Context, s *suite, results []result, known failures) error {
	var again []*result
	for i, r := range results {
		if known.lacks(r) {
			again = append(again, &results[i])
		}
	}
	if len(again) > maxRetries {
		return nil
	}
	for _, r := range again {
		fmt.Printf("%s failed and is not listed, so it runs once more, alone. Its output ended:\n%s\n", r.test, r.tail())
		second, err := runOne(ctx, s, r.test, *limit)
		if err != nil {
			return err
		}
		second.retried = true
		*r = second
	}
	return nil
}

func runOne(ctx context.Context, s *suite, test string, allowed time.Duration) (result, error) {
	began := time.Now()
	r, err := s.run(ctx, test, allowed)
	if err != nil {
		return r, err
	}
	fmt.Printf("%s %s (%.0f s)\n", r.outcome, test, time.Since(began).Seconds())
	if *logs == "" {
		return r, nil
	}
	return r, r.save(*logs)
}
