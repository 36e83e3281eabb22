package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/build"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  synod version --json",
		Args:    takesNothing,
		RunE:    func(cmd *cobra.Command, _ []string) error { return show(cmd, buildVersion()) },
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

func (v version) text() string { return fmt.Sprintf("synod %s, %s, %s\n", v.Version, v.Go, v.Platform) }
