package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/build"
	"github.com/synod/synod/internal/cli/command"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  synod version --json",
		Args:    command.TakesNothing,
		RunE:    func(cmd *cobra.Command, _ []string) error { return command.Show(cmd, buildVersion()) },
	}
}

type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildVersion() version {
	return version{Version: build.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (v version) Text() string { return fmt.Sprintf("synod %s, %s, %s\n", v.Version, v.Go, v.Platform) }
