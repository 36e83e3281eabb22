package keycmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
)

type watchFlags struct {
	client          kvclient.Flags
	keys            rangeFlags
	revision, count int64
	previous        bool
}

// NewWatch returns the command watch.
func NewWatch() *cobra.Command {
	f := &watchFlags{}
	cmd := &cobra.Command{
		Use:   "watch KEY [END]",
		Short: "Print each change to a key or a range of keys, until interrupted",
		Long: `Print each change to a key or a range of keys, until interrupted. If its member
goes away, the watch carries on from where it was as soon as an endpoint answers.`,
		Example: `  synod watch /jobs/ --prefix
  synod watch greeting --rev 1 --count 1 --json`,
		Args: takesRange,
		RunE: f.run,
	}
	f.client.Register(cmd)
	f.keys.register(cmd)
	cmd.Flags().Int64Var(&f.revision, "rev", 0, "start at this revision, rather than now")
	cmd.Flags().Int64Var(&f.count, "count", 0, "exit after this many changes")
	cmd.Flags().BoolVar(&f.previous, "prev-kv", false, "also print the key and value that each change replaced")
	cmd.Flag("command-timeout").Hidden = true // a watch waits for as long as it takes
	return cmd
}

func (f *watchFlags) run(cmd *cobra.Command, args []string) error {
	if f.revision < 0 || f.count < 0 {
		return command.Usagef("--rev and --count cannot be negative")
	}
	options, err := f.keys.options(args)
	if err != nil {
		return err
	}
	if options = append(options, clientv3.WithRev(f.revision)); f.previous {
		options = append(options, clientv3.WithPrevKV())
	}
	client, err := f.client.Open(cmd.Context())
	if err != nil {
		return err
	}
	defer kvclient.HangUp(client)
	err = f.follow(cmd, client.Watch(cmd.Context(), args[0], options...))
	if errors.Is(err, errWatchEnded) {
		// etcd's client drops the reason for ending a watcher, but gives that for refusing a new one.
		if first := <-client.Watch(cmd.Context(), args[0], append(options, clientv3.WithCreatedNotify())...); first.Canceled {
			err = fmt.Errorf("%w: %w", err, f.client.Explain(first.Err()))
		}
	}
	if cmd.Context().Err() != nil {
		err = nil // a signal is how a watch is meant to end
	}
	return err
}

var errWatchEnded = errors.New("the server ended the watch")

func (f *watchFlags) follow(cmd *cobra.Command, responses clientv3.WatchChan) error {
	var printed int64
	for response := range responses {
		if oldest := response.CompactRevision; oldest != 0 {
			return fmt.Errorf("the changes before revision %d have been compacted away; watch with --rev %d or later", oldest, oldest)
		}
		if err := response.Err(); err != nil {
			return f.client.Explain(err)
		}
		for _, event := range response.Events {
			if err := command.Show(cmd, change{event.Type.String(), pair{event.Kv}, pairOf(event.PrevKv)}); err != nil {
				return err
			}
			if printed++; printed == f.count {
				return nil
			}
		}
	}
	return errWatchEnded
}

type change struct {
	Type     string `json:"type"`
	Pair     pair   `json:"kv"`
	Previous *pair  `json:"prev_kv,omitempty"`
}

func (c change) Text() string {
	if c.Previous != nil {
		return c.Type + "\n" + c.Previous.Text() + c.Pair.Text()
	}
	return c.Type + "\n" + c.Pair.Text()
}
