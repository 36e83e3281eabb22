//rules:nondeterministic it asks for the number of cores, and can be interrupted

package search

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/synod/synod/internal/sim"
)

// MaxFailures is how many failed runs end a campaign early.
const MaxFailures = 20

// A Summary is what came of a campaign.
type Summary struct {
	Runs       int
	Failures   []Result // by seed
	Simulated  time.Duration
	Operations int
	// Digest is a hash of everything that happened in every run.
	Digest  string
	Reached map[string]int
}

// Campaign makes the runs of consecutive seeds, on every core. After each, in order of seed,
// it calls progress, which may return false to end early, as the end of ctx does.
func Campaign(ctx context.Context, cfg Config, firstSeed uint64, runs int, progress func(Result) bool) Summary {
	summary := Summary{Reached: map[string]int{}}
	digest := sha256.New()
	run := func(seed uint64) Result { return Run(cfg, seed) }
	sim.EachSeed(firstSeed, runs, runtime.GOMAXPROCS(0), run, func(result Result) bool {
		summary.add(result)
		digest.Write(binary.LittleEndian.AppendUint64(nil, result.Digest))
		return progress(result) && ctx.Err() == nil && len(summary.Failures) < MaxFailures
	})
	summary.Digest = hex.EncodeToString(digest.Sum(nil)[:16])
	return summary
}

func (s *Summary) add(r Result) {
	s.Runs++
	s.Simulated += r.Simulated
	s.Operations += r.Operations
	for _, path := range slices.Sorted(maps.Keys(r.Reached)) {
		s.Reached[path] += r.Reached[path]
	}
	if r.Violation != nil {
		s.Failures = append(s.Failures, r)
	}
}
