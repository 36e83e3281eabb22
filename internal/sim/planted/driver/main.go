//rules:nondeterministic it is a command, which reads flags and prints; the runs themselves are pure

// Command driver runs the campaign of "synod sim store", "gear" or "ledger" for the tests
// of package planted and for the command mutants, and prints each find as a line of JSON.
// Unlike synod it does not link gRPC, so it is quick to build once for each bug.
//
//rules:class simulated
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"runtime/debug"
	"strings"

	"github.com/synod/synod/internal/sim/gearsim"
	"github.com/synod/synod/internal/sim/ledgersim"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/internal/sim/storesim"
)

// A find is a failed run, and the faults to keep if it has been shrunk.
type find struct {
	search.Result
	Only []int
}

func main() {
	cfg := search.Config{NewWorkload: storesim.New}
	flag.StringVar(&cfg.Engine, "engine", "", "the consensus engine")
	gears := flag.Bool("gears", false, "search gears, and not the store")
	ledger := flag.Bool("ledger", false, "search the ledger, and not the store")
	seed := flag.Uint64("seed", 1, "the first seed")
	runs := flag.Int("runs", 1, "the most seeds to try")
	finds := flag.Int("finds", 1, "stop after so many finds")
	shrink := flag.Bool("shrink", false, "shrink each find's schedule")
	every := flag.Bool("every", false, "take every run for a find, even one that passes or panics")
	flag.Func("only", "keep only these faults, as a JSON array", func(list string) error {
		return json.Unmarshal([]byte(list), &cfg.Only)
	})
	flag.Func("faults", "allow only these kinds of fault, with commas between", func(list string) error {
		cfg.Kinds = strings.Split(list, ",")
		return nil
	})
	flag.Parse()
	if *gears {
		cfg = gearsim.Configure(cfg, nil)
	} else if *ledger {
		cfg = ledgersim.Configure(cfg)
	}
	debug.SetGCPercent(800) // a run makes much garbage, and keeps little

	search.Campaign(context.Background(), cfg, *seed, *runs, func(r search.Result) bool {
		// A panic is the code giving itself away, and no credit to the checkers.
		if !*every && (r.Violation == nil || strings.HasPrefix(r.Violation.Detail, "panic:")) {
			return true
		}
		found := find{Result: r}
		if *shrink {
			found.Only, found.Result = search.Shrink(cfg, r)
		}
		if err := json.NewEncoder(os.Stdout).Encode(found); err != nil {
			log.Fatal(err)
		}
		*finds--
		return *finds > 0
	})
}
