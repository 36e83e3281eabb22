package gearsim

import "github.com/synod/synod/internal/sim/search"

// Shrink is [search.Shrink] for a run of gears.
func Shrink(cfg Config, failed search.Result) (only []int, shrunk search.Result) {
	scheduled := cfg.schedule(failed.Seed).Only(cfg.Only).Numbers()
	cfg.Trace = nil
	return search.ShrinkWith(func(keep []int) search.Result {
		cfg.Only = keep
		return cfg.Run(failed.Seed)
	}, failed, cfg.Only, scheduled)
}
