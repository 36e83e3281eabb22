package snapshotcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/backup"
)

type restoreFlags struct {
	backupFlags
	seedFlags
	etcdOnly, dropAuth bool
}

func newRestore() *cobra.Command {
	f := &restoreFlags{}
	return f.command(bump{Auto: true}, &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a member of a new cluster from a backup",
		Long: `Make the data directory of one member of a new cluster, from a backup or from a
snapshot of etcd. Restore the same file for each founder, and then start them. What
the flags leave out is taken from synod serve.

The cluster gets a new id. Its revision moves past any that an earlier cluster used,
and all before it is compacted, so that clients read everything again.`,
		Example: `  synod snapshot restore backup.db --name n1 --data-dir n1 \
    --initial-cluster n1=http://127.0.0.1:2380,n2=http://127.0.0.1:2382,n3=http://127.0.0.1:2384`,
	})
}

func newImport() *cobra.Command {
	f := &restoreFlags{etcdOnly: true}
	return f.command(bump{}, &cobra.Command{
		Use:   "import FILE",
		Short: "Make a member of a new cluster from a snapshot of etcd",
		Long: `Make the data directory of one member of a new cluster, from a snapshot of etcd.
Import the same file for each founder, and then start them. What the flags leave out
is taken from synod serve.

Keys, revisions, history and leases are kept, so stop all writers before you take the
snapshot, or else give --bump-revision. Users and roles are left behind, so a
snapshot with authentication on is refused without --drop-auth.`,
		Example: `  etcdctl snapshot save etcd.db
  synod snapshot import etcd.db --data-dir n1`,
	})
}

func (f *restoreFlags) command(byDefault bump, cmd *cobra.Command) *cobra.Command {
	cmd.Args = command.Takes(1, 1, "the file to read")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) }
	f.seedFlags.register(cmd, byDefault)
	f.backupFlags.register(cmd)
	cmd.Flags().BoolVar(&f.dropAuth, "drop-auth", false, "accept a snapshot of an etcd that had authentication on, though every client may then do anything")
	return cmd
}

func (f *restoreFlags) run(cmd *cobra.Command, path string) error {
	seed, err := f.plan()
	if err != nil {
		return err
	}
	c, err := f.load(cmd, path)
	if err != nil {
		return err
	}
	if f.etcdOnly && c.Format != backup.Etcd {
		return fmt.Errorf("%q is a backup of Synod, and not a snapshot of etcd; use synod snapshot restore", path)
	}
	if c.Remainder.AuthEnabled && !f.dropAuth {
		return fmt.Errorf("%q has %s, and none can be taken along, so any password would open every key; "+
			"admit only trusted clients, by their certificates, and then add --drop-auth", path, accessOf(c))
	}
	warnOfAuth(cmd, c)
	done := restoredBackup{From: backupFileOf(path, c.Info), SavedRevision: c.Store.Peek().Revision(), LeftBehind: accessOf(c)}
	if done.seededDir, err = f.restore(cmd, seed, c.Store); err != nil {
		return err
	}
	return command.Show(cmd, done)
}

type restoredBackup struct {
	seededDir
	From          backupFile  `json:"from"`
	SavedRevision int64       `json:"saved_revision"`
	LeftBehind    *etcdAccess `json:"left_behind,omitempty"`
}

func (r restoredBackup) Text() string {
	facts := append([]fact{{"from", fmt.Sprintf("%s (%s, at revision %d)", r.From.File, r.From.Format, r.SavedRevision)}}, r.rows()...)
	if r.LeftBehind != nil {
		facts = append(facts, fact{"left behind", fmt.Sprint("etcd's members and alarms, ", r.LeftBehind)})
	}
	return listFacts(facts) + r.advice()
}
