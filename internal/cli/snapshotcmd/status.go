package snapshotcmd

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/backup"
)

func newStatus() *cobra.Command {
	f := &backupFlags{}
	cmd := &cobra.Command{
		Use:   "status FILE",
		Short: "Verify and describe a backup, or a snapshot of etcd",
		Long: `Verify and describe a backup, or a snapshot of etcd. The file is loaded just as a
restore would load it, so this needs as much memory as a member does.`,
		Example: "  synod snapshot status backup.db",
		Args:    command.Takes(1, 1, "the file to check"),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := f.load(cmd, args[0])
			if err != nil {
				return err
			}
			return command.Show(cmd, describeBackup(args[0], c))
		},
	}
	f.register(cmd)
	return cmd
}

type backupStatus struct {
	backupFile
	holdings
	// These are for a backup of Synod.
	Cluster     string    `json:"cluster_id,omitempty"`
	Taken       time.Time `json:"taken,omitzero"`
	Unconfirmed bool      `json:"unconfirmed,omitempty"`
}

func describeBackup(path string, c backup.Contents) backupStatus {
	s := backupStatus{backupFile: backupFileOf(path, c.Info), holdings: holdingsOf(c.Store.Peek())}
	if c.Format == backup.Synod {
		s.Cluster, s.Taken, s.Unconfirmed = fmt.Sprintf("%x", c.Origin.Cluster), c.Origin.Taken, c.Origin.Unconfirmed
	}
	return s
}

func (s backupStatus) Text() string {
	file := []fact{{"format", s.Format}, {"size", humanize.IBytes(uint64(s.Bytes))}, {"checksum", cmp.Or(s.Checksum, "none")}}
	var origin []fact
	if s.Format == backup.Synod {
		origin = []fact{{"cluster", s.Cluster}, {"taken", s.Taken.Format(time.RFC3339)}}
	}
	return listFacts(slices.Concat(file, origin, s.rows()))
}
