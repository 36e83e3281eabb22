package snapshotcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/backup"
)

type restoreFlags struct {
	backupFlags
	seedFlags
	etcdOnly bool
	rootFile launch.PasswordFile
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
snapshot, or else give --bump-revision. Users, roles and passwords are kept too, and
authentication stays on if it was.`,
		Example: `  etcdctl snapshot save etcd.db
  synod snapshot import etcd.db --data-dir n1`,
	})
}

func (f *restoreFlags) command(byDefault bump, cmd *cobra.Command) *cobra.Command {
	cmd.Args = command.Takes(1, 1, "the file to read")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) }
	f.seedFlags.register(cmd, byDefault)
	f.backupFlags.register(cmd)
	cmd.Flags().Var(&f.rootFile, launch.RootPasswordFlag, "`file` with a new password for root; it also turns authentication on")
	cmd.Flags().BoolVar(&f.dropAuth, "drop-auth", false, "leave users and roles behind, and authentication off, so that every client may do anything")
	return cmd
}

func (f *restoreFlags) run(cmd *cobra.Command, path string) error {
	seed, err := f.plan()
	if err != nil {
		return err
	}
	rootPassword, err := f.rootFile.Read()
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
	if rootPassword != "" {
		if err := c.SetRoot(rootPassword); err != nil {
			return fmt.Errorf("cannot set root's password: %w", err)
		}
	}
	if err := f.checkAuth(cmd, c); err != nil {
		return err
	}
	done := restoredBackup{From: backupFileOf(path, c.Info), SavedRevision: c.Store.Peek().Revision()}
	if dropped := access(c.Dropped); c.Format == backup.Etcd || f.dropAuth {
		done.LeftBehind = &dropped
	}
	if done.seededDir, err = f.restore(cmd, seed, c.Store); err != nil {
		return err
	}
	return command.Show(cmd, done)
}

// checkAuth refuses a cluster that nobody could administer, and warns of one that has lost its protection.
func (f *restoreFlags) checkAuth(cmd *cobra.Command, c backup.Contents) error {
	switch state := c.Store.Peek().Auth(); {
	case c.Dropped.Enabled && !state.Enabled():
		warnf(cmd, "AUTHENTICATION WAS ON, and --drop-auth leaves users and roles behind: "+
			"every client that is let in can read and write every key. Require client certificates before you serve this data.")
	case state.Enabled() && state.User(auth.Root).Secret.Verifier == nil && launch.EngineNamed(f.engine.Value).Byzantine:
		return errors.New("under pbft nobody can log in with a password that etcd has hashed; " +
			"add --root-password-file, and then as root set the other users' passwords again")
	}
	return nil
}

type restoredBackup struct {
	seededDir
	From          backupFile `json:"from"`
	SavedRevision int64      `json:"saved_revision"`
	LeftBehind    *access    `json:"left_behind,omitempty"`
}

func (r restoredBackup) Text() string {
	facts := append([]fact{{"from", fmt.Sprintf("%s (%s, at revision %d)", r.From.File, r.From.Format, r.SavedRevision)}}, r.rows()...)
	if r.LeftBehind != nil {
		facts = append(facts, fact{"left behind", r.leftBehind()})
	}
	return listFacts(facts) + r.advice()
}

func (r restoredBackup) leftBehind() string {
	if *r.LeftBehind == (access{}) {
		return "the old members and alarms"
	}
	return fmt.Sprint("the old members and alarms, and ", r.LeftBehind)
}
