package clockcmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/web"
)

func newTraceView() *cobra.Command {
	var html string
	var port uint16
	cmd := &cobra.Command{
		Use:   "view TRACE",
		Short: "Replay a run in the browser",
		Long: `Serve a page that replays a run: its messages moving, each node's log, and a space-time
diagram. With --html the page is written to one file instead, which needs no server.`,
		Example: `  synod trace view run.jsonl
  synod trace view run.jsonl --html run.html`,
		Args: command.Takes(1, 1, "one trace"),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			// The name also keeps a slip from putting the page in place of its trace.
			if ext := strings.ToLower(filepath.Ext(html)); cmd.Flags().Changed("html") && ext != ".html" && ext != ".htm" {
				return command.Usagef("--html is %q, and needs a name that ends in .html", html)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&html, "html", "", "write the page to this `file`, and serve nothing")
	cmd.Flags().Uint16Var(&port, "ui-port", 0, "the `port` to serve it on (default any free one)")
	cmd.MarkFlagsMutuallyExclusive("html", "ui-port")
	return onTrace(cmd, func(t *causal.Trace, _ []string) error {
		page, err := web.NewReplay(t)
		if err != nil {
			return err
		}
		if html == "" {
			return netflags.ServePage(cmd, port, page)
		}
		if err := os.WriteFile(html, []byte(page.HTML), 0o666); err != nil {
			return fmt.Errorf("cannot write the page: %w", err)
		}
		return command.Show(cmd, writtenPage{html, len(t.Events), len(page.HTML)})
	})
}

type writtenPage struct {
	File   string `json:"file"`
	Events int    `json:"events"`
	Bytes  int    `json:"bytes"`
}

func (p writtenPage) Text() string {
	return fmt.Sprintf("Wrote %s: %s, %s.\n", command.Printable(p.File), command.CountOf(p.Events, "event"), humanize.IBytes(uint64(p.Bytes)))
}
