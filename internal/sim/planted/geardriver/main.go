//rules:nondeterministic it is a command, which reads flags and prints; the runs themselves are pure

// Command geardriver is command driver for "synod sim gear". It stands apart so that a
// bug in the one simulation does not have the other compiled again.
//
//rules:class simulated
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"strings"

	"github.com/synod/synod/internal/sim/gearsim"
	"github.com/synod/synod/internal/sim/search"
)

func main() {
	seed := flag.Uint64("seed", 1, "the first seed")
	runs := flag.Int("runs", 1, "the most seeds to try")
	finds := flag.Int("finds", 1, "stop after so many finds")
	flag.Parse()
	search.Sweep(context.Background(), gearsim.Config{}.Run, *seed, *runs, func(r search.Result) bool {
		if r.Violation == nil || strings.HasPrefix(r.Violation.Detail, "panic:") {
			return true
		}
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			log.Fatal(err)
		}
		*finds--
		return *finds > 0
	})
}
