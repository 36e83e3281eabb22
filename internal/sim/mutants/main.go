package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	size      = flag.Int("n", 300, "the size of the sample")
	seed      = flag.Uint64("seed", uint64(rand.Uint32()), "the seed that draws the sample; by default a fresh one")
	again     = flag.String("again", "", "try the survivors of this JSON `report`, and keep its kills")
	only      = flag.String("only", "", "try the mutants with these `ids`, joined by commas")
	seeds     = flag.Int("seeds", 400, "the seeds of each engine in the baseline; PBFT has a third as many")
	tries     = flag.Int("tries", 90, "the most runs of the search that one mutant meets; a run of PBFT counts as three")
	workers   = flag.Int("workers", runtime.GOMAXPROCS(0), "the trials that run at once")
	buildOnly = flag.Bool("build", false, "only check that the mutants compile")
	out       = flag.String("o", "bin/mutants-"+time.Now().Format("20060102-150405"), "write the report to `stem`.json and stem.txt")
)

func main() {
	log.SetFlags(log.Ltime)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	r, mutants, err := choose()
	if err != nil {
		return err
	}
	log.Printf("compiling %d of %d mutants, with -seed %d", len(mutants), r.Population, r.Seed)
	dir, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	b, err := compile(ctx, dir, mutants, r.Packages)
	if err != nil || *buildOnly {
		return err
	}
	trials, err := b.trials(ctx, r.Seeds)
	if err != nil {
		return err
	}
	log.Printf("running the baseline of %d trials", len(trials))
	if err := each(len(trials), func(i int) error { return trials[i].measure(ctx, dir, len(mutants)) }); err != nil {
		return err
	}
	r.Unsound = reviewBaseline(trials)

	j := judge{trials: trials, tries: r.Tries, try: func(t *trial, mutant int) (outcome, error) { return t.try(ctx, mutant) }}
	var done atomic.Int64
	err = each(len(mutants), func(i int) error {
		m := mutants[i]
		if m.fate = j.decide(i); ctx.Err() == nil {
			log.Printf("%d/%d %.1fs %s", done.Add(1), len(mutants), m.CPUSeconds, strings.ReplaceAll(m.row(), "\t", "  "))
		}
		return ctx.Err()
	})
	fmt.Printf("\n%vThe report is in %s.txt and %[2]s.json.\n", &r, *out)
	return errors.Join(err, r.save(*out))
}

// choose returns the mutants that the flags ask for, and a report that lists them as untried.
func choose() (r report, chosen []*mutant, err error) {
	if *size < 1 || *workers < 1 || *seeds < 0 || *tries < 0 {
		return r, nil, errors.New("-n and -workers must be positive, and -seeds and -tries may not be negative")
	}
	if *again != "" && (*only != "" || flag.NArg() > 0) {
		return r, nil, errors.New("-again takes its mutants from the report, so give neither -only nor packages")
	}
	r = report{Seed: *seed, Packages: subjects}
	if flag.NArg() > 0 {
		r.Packages = flag.Args()
	}
	if *again != "" {
		if r, err = readReport(*again); err != nil {
			return r, nil, err
		}
	}
	all, err := enumerate(r.Packages)
	if err != nil {
		return r, nil, err
	}
	r.Population, r.Seeds, r.Tries = len(all), *seeds, *tries
	switch {
	case *again != "":
		chosen = r.resume(all)
	case *only != "":
		var unknown []string
		if chosen, unknown = pick(all, strings.Split(*only, ",")); len(unknown) > 0 {
			return r, nil, fmt.Errorf("no mutant of these packages has the id %s", unknown[0])
		}
	default:
		chosen = sample(all, r.Seed, *size)
	}
	if len(chosen) == 0 {
		return r, nil, errors.New("there is no mutant to try")
	}
	for _, m := range chosen {
		m.Verdict = untried
	}
	r.Mutants = append(r.Mutants, chosen...)
	return r, chosen, nil
}

// reviewBaseline logs what the baseline cost, and describes its failures.
func reviewBaseline(trials []*trial) (unsound []string) {
	cpu := map[string]float64{}
	for _, t := range trials {
		cpu[t.kind] += t.baseline.cpu.Seconds()
		if t.baseline.failure != "" {
			unsound = append(unsound, fmt.Sprintf("%s %s: %.300s", t.kind, t.name, t.baseline.detail))
		}
	}
	log.Printf("the search took %.0fs of CPU time, the scripts %.0fs and the tests %.0fs; %d trials failed",
		cpu[bySearch], cpu[byScript], cpu[byTest], len(unsound))
	return unsound
}

// each spreads the numbers below n over the workers, until do fails.
func each(n int, do func(int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(*workers)
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
