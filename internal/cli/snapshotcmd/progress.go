package snapshotcmd

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// byteLinePeriod is the time between lines of progress in a log. A stage that is
// over sooner shows nothing there.
const byteLinePeriod = 2 * time.Second

// byteProgress shows on standard error how far each stage of a long command has
// come, and ends the command when it is interrupted.
type byteProgress struct {
	cmd      *cobra.Command
	terminal bool
	stage    string
	bar      *progressbar.ProgressBar
	lastLine time.Time
}

func newByteProgress(cmd *cobra.Command) *byteProgress {
	return &byteProgress{cmd: cmd, terminal: term.IsTerminal(int(os.Stderr.Fd())), lastLine: time.Now()}
}

// report is a backup.Progress. A bar that cannot be drawn is no reason to stop.
func (p *byteProgress) report(stage string, done, total int64) error {
	switch {
	case p.terminal:
		_ = p.barFor(stage, total).Set64(done)
	case time.Since(p.lastLine) >= byteLinePeriod:
		p.lastLine = time.Now()
		line := fmt.Sprintf("%s: %s", stage, humanize.IBytes(uint64(done)))
		if total > 0 {
			line += " of " + humanize.IBytes(uint64(total))
		}
		p.cmd.PrintErrln(line)
	}
	return p.cmd.Context().Err()
}

func (p *byteProgress) barFor(stage string, total int64) *progressbar.ProgressBar {
	if stage != p.stage {
		if p.end(); total == 0 {
			total = -1 // a spinner
		}
		p.stage, p.bar = stage, progressbar.NewOptions64(total, progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetDescription(stage), progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return p.bar
}

func (p *byteProgress) end() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
	p.stage, p.bar = "", nil
}
