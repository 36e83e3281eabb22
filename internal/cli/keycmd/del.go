package keycmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
)

type delFlags struct {
	client   kvclient.Flags
	keys     rangeFlags
	previous bool
}

// NewDel returns the command del.
func NewDel() *cobra.Command {
	f := &delFlags{}
	cmd := &cobra.Command{
		Use:   "del KEY [END]",
		Short: "Delete a key or a range of keys, and print how many there were",
		Example: `  synod del greeting
  synod del /jobs/ --prefix`,
		Args: takesRange,
		RunE: f.run,
	}
	f.client.Register(cmd)
	f.keys.register(cmd)
	cmd.Flags().BoolVar(&f.previous, "prev-kv", false, "also print the keys and values that were deleted")
	return cmd
}

func (f *delFlags) run(cmd *cobra.Command, args []string) error {
	options, err := f.keys.options(args)
	if err != nil {
		return err
	}
	if f.previous {
		options = append(options, clientv3.WithPrevKV())
	}
	response, err := f.client.Do(cmd.Context(), clientv3.OpDelete(args[0], options...))
	if err != nil {
		return err
	}
	del := response.Del()
	return command.Show(cmd, delResult{Revision: del.Header.GetRevision(), Deleted: del.Deleted, Previous: pairsOf(del.PrevKvs)})
}

type delResult struct {
	Revision int64  `json:"revision"`
	Deleted  int64  `json:"deleted"`
	Previous []pair `json:"prev_kvs,omitempty"`
}

func (r delResult) Text() string {
	return fmt.Sprintln(r.Deleted) + strings.Join(lists.Map(r.Previous, pair.Text), "")
}
