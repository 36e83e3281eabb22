package simcmd

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/synod/synod/internal/sim/search"
)

// progressLinePeriod is the time between lines of progress in a log.
const progressLinePeriod = 10 * time.Second

// simProgress shows on standard error how far a simulation has come.
type simProgress struct {
	bar                 *progressbar.ProgressBar // nil unless there is a terminal
	total, done, failed int
	lastLine            time.Time
}

func newSimProgress(runs int) *simProgress {
	p := &simProgress{total: runs, lastLine: time.Now()}
	if runs > 1 && term.IsTerminal(int(os.Stderr.Fd())) {
		p.bar = progressbar.NewOptions(runs, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return p
}

// add counts a run. A progress bar that cannot be drawn is no reason to stop.
func (p *simProgress) add(r search.Result) (more bool) {
	if p.done++; r.Violation != nil {
		p.failed++
	}
	switch {
	case p.bar != nil:
		p.bar.Describe(fmt.Sprint(p.failed, " failed"))
		_ = p.bar.Add(1)
	case time.Since(p.lastLine) >= progressLinePeriod && p.done < p.total:
		p.lastLine = time.Now()
		fmt.Fprintf(os.Stderr, "%d of %d runs, %d failed\n", p.done, p.total, p.failed)
	}
	return true
}

func (p *simProgress) end() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
