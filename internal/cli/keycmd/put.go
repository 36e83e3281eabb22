package keycmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
	"github.com/synod/synod/internal/kv/etcdapi"
)

// maxValue is the most that any member takes in a whole request.
const maxValue = etcdapi.MostRequestBytes

type putFlags struct {
	client   kvclient.Flags
	lease    string
	previous bool
}

// NewPut returns the command put.
func NewPut() *cobra.Command {
	f := &putFlags{}
	cmd := &cobra.Command{
		Use:   "put KEY [VALUE]",
		Short: "Write a key; without VALUE, the value is read from standard input",
		Example: `  synod put greeting hello
  synod put logo < logo.png
  synod put -- offset -1`,
		Args: command.Takes(1, 2, "one or two arguments, a key and a value"),
		RunE: f.run,
	}
	cmd.SetFlagErrorFunc(explainDash)
	f.client.Register(cmd)
	cmd.Flags().StringVar(&f.lease, "lease", "0", "attach the key to the lease with this hexadecimal `ID`")
	cmd.Flags().BoolVar(&f.previous, "prev-kv", false, "also print the key and value that were replaced")
	return cmd
}

// explainDash adds the way out for a value, such as -1, that was taken for a flag.
func explainDash(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		return fmt.Errorf("%w; write -- before a key or value that begins with a dash", command.ExplainFlag(cmd, err))
	}
	return command.ExplainFlag(cmd, err)
}

func (f *putFlags) run(cmd *cobra.Command, args []string) error {
	if args[0] == "" {
		return command.Usagef("the key is empty")
	}
	lease, err := strconv.ParseInt(f.lease, 16, 64)
	if err != nil {
		return command.Usagef("--lease is %q, which is not a hexadecimal ID", f.lease)
	}
	options := []clientv3.OpOption{clientv3.WithLease(clientv3.LeaseID(lease))}
	if f.previous {
		options = append(options, clientv3.WithPrevKV())
	}
	var value string
	if len(args) == 2 {
		value = args[1]
	} else if value, err = readValue(cmd.Context(), cmd.InOrStdin()); err != nil {
		return err
	}
	response, err := f.client.Do(cmd.Context(), clientv3.OpPut(args[0], value, options...))
	if err != nil {
		return err
	}
	return command.Show(cmd, putResult{Revision: response.Put().Header.GetRevision(), Previous: pairOf(response.Put().PrevKv)})
}

// readValue reads on another goroutine, since Ctrl-C does not end a read.
func readValue(ctx context.Context, r io.Reader) (string, error) {
	var value []byte
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = io.ReadAll(io.LimitReader(r, maxValue+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", errors.New("interrupted; nothing was written")
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("cannot read the value: %w", err)
		}
	}
	if len(value) > maxValue {
		return "", errors.New("the value is too large; a request may hold at most 64 MiB")
	}
	return string(value), nil
}

type putResult struct {
	Revision int64 `json:"revision"`
	Previous *pair `json:"prev_kv,omitempty"`
}

func (r putResult) Text() string {
	if r.Previous != nil {
		return "OK\n" + r.Previous.Text()
	}
	return "OK\n"
}
