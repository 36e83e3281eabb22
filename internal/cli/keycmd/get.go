package keycmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
)

type getFlags struct {
	client                              kvclient.Flags
	keys                                rangeFlags
	limit, revision                     int64
	keysOnly, valueOnly, countOnly, raw bool
	consistency, order, sortBy          command.Choice
}

// NewGet returns the command get.
func NewGet() *cobra.Command {
	f := &getFlags{
		consistency: command.OneOf("l", "s"),
		order:       command.OneOf("ascend", "descend"),
		sortBy:      command.OneOf("key", "create", "modify", "version", "value"),
	}
	cmd := &cobra.Command{
		Use:   "get KEY [END]",
		Short: "Read a key, or the keys from KEY up to but not including END",
		Long: `Read a key, or the keys from KEY up to but not including END. Each key and each
value takes one line, and is quoted if it has characters that are not printable.
A key that does not exist prints nothing.`,
		Example: `  synod get greeting
  synod get /jobs/ --prefix --keys-only
  synod get logo --raw > logo.png`,
		Args: takesRange,
		RunE: f.run,
	}
	f.client.Register(cmd)
	f.keys.register(cmd)
	flags := cmd.Flags()
	flags.Int64Var(&f.limit, "limit", 0, "print at most this many keys")
	flags.Int64Var(&f.revision, "rev", 0, "read as of this revision")
	flags.BoolVar(&f.keysOnly, "keys-only", false, "print only the keys")
	flags.BoolVar(&f.valueOnly, "print-value-only", false, "print only the values")
	flags.BoolVar(&f.countOnly, "count-only", false, "print only the number of keys")
	flags.BoolVar(&f.raw, "raw", false, "write the values' exact bytes, and nothing else")
	flags.Var(&f.consistency, "consistency", "linearizable, or serializable: needs no leader, but may be stale")
	flags.Var(&f.order, "order", "direction to sort in")
	flags.Var(&f.sortBy, "sort-by", "field to sort by")
	cmd.MarkFlagsMutuallyExclusive("keys-only", "print-value-only", "count-only", "raw")
	return cmd
}

var sortTargets = map[string]clientv3.SortTarget{
	"key":     clientv3.SortByKey,
	"create":  clientv3.SortByCreateRevision,
	"modify":  clientv3.SortByModRevision,
	"version": clientv3.SortByVersion,
	"value":   clientv3.SortByValue,
}

func (f *getFlags) options(args []string) ([]clientv3.OpOption, error) {
	if f.limit < 0 || f.revision < 0 {
		return nil, command.Usagef("--limit and --rev cannot be negative")
	}
	options, err := f.keys.options(args)
	order := clientv3.SortAscend
	if f.order.Value == "descend" {
		order = clientv3.SortDescend
	}
	options = append(options, clientv3.WithLimit(f.limit), clientv3.WithRev(f.revision),
		clientv3.WithSort(sortTargets[f.sortBy.Value], order))
	if f.keysOnly {
		options = append(options, clientv3.WithKeysOnly())
	}
	if f.countOnly {
		options = append(options, clientv3.WithCountOnly())
	}
	if f.consistency.Value == "s" {
		options = append(options, clientv3.WithSerializable())
	}
	return options, err
}

func (f *getFlags) run(cmd *cobra.Command, args []string) error {
	options, err := f.options(args)
	if err != nil {
		return err
	}
	response, err := f.client.Do(cmd.Context(), clientv3.OpGet(args[0], options...))
	if err != nil {
		return err
	}
	got := response.Get()
	return command.Show(cmd, getResult{Revision: got.Header.GetRevision(), Count: got.Count, More: got.More, Pairs: pairsOf(got.Kvs), flags: f})
}

type getResult struct {
	Revision int64  `json:"revision"`
	Count    int64  `json:"count"`
	More     bool   `json:"more"`
	Pairs    []pair `json:"kvs"`
	flags    *getFlags
}

func (r getResult) Text() string {
	if r.flags.countOnly {
		return fmt.Sprintln(r.Count)
	}
	var b strings.Builder
	for _, p := range r.Pairs {
		switch {
		case r.flags.raw:
			b.Write(p.kv.Value)
		case r.flags.keysOnly:
			b.WriteString(p.keyLine())
		case r.flags.valueOnly:
			b.WriteString(p.valueLine())
		default:
			b.WriteString(p.Text())
		}
	}
	return b.String()
}
