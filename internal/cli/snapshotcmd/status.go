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
			warnOfAuth(cmd, c)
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
	// This is for a snapshot of etcd.
	Access *etcdAccess `json:"auth,omitempty"`
}

// etcdAccess is etcd's access control, which no import takes along.
type etcdAccess struct {
	Enabled bool `json:"enabled"`
	Users   int  `json:"users"`
	Roles   int  `json:"roles"`
}

func accessOf(c backup.Contents) *etcdAccess {
	if c.Format != backup.Etcd {
		return nil
	}
	return &etcdAccess{Enabled: c.Remainder.AuthEnabled, Users: c.Remainder.Users, Roles: c.Remainder.Roles}
}

func (a etcdAccess) String() string {
	state := "off"
	if a.Enabled {
		state = "ON"
	}
	return fmt.Sprintf("%s and %s (authentication was %s)", command.CountOf(a.Users, "user"), command.CountOf(a.Roles, "role"), state)
}

func describeBackup(path string, c backup.Contents) backupStatus {
	s := backupStatus{backupFile: backupFileOf(path, c.Info), holdings: holdingsOf(c.Store.Peek()), Access: accessOf(c)}
	if c.Format == backup.Synod {
		s.Cluster, s.Taken, s.Unconfirmed = fmt.Sprintf("%x", c.Origin.Cluster), c.Origin.Taken, c.Origin.Unconfirmed
	}
	return s
}

func (s backupStatus) Text() string {
	file := []fact{{"format", s.Format}, {"size", humanize.IBytes(uint64(s.Bytes))}, {"checksum", cmp.Or(s.Checksum, "none")}}
	origin := []fact{{"cluster", s.Cluster}, {"taken", s.Taken.Format(time.RFC3339)}}
	if s.Access != nil {
		origin = []fact{{"access", s.Access}}
	}
	return listFacts(slices.Concat(file, origin, s.rows()))
}
