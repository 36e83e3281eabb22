package snapshotcmd

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/backup"
	"github.com/synod/synod/internal/kv/store"
)

// New returns the command snapshot.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Back up, restore, recover, and move from etcd",
		Example: `  synod snapshot save backup.db
  synod snapshot restore backup.db --data-dir restored`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newSave(), newStatus(), newRestore(), newImport(), newRecover())
	return cmd
}

// backupFlags are those of the commands that read a backup.
type backupFlags struct{ unchecked, dropAuth bool }

func (f *backupFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.unchecked, "skip-hash-check", false, "accept a copy of etcd's member/snap/db, which has no checksum")
}

// load verifies and reads a file, and warns of what an operator must not miss.
func (f *backupFlags) load(cmd *cobra.Command, path string) (backup.Contents, error) {
	if err := backup.RefuseEtcds(path); err != nil {
		return backup.Contents{}, err
	}
	p := newByteProgress(cmd)
	c, err := backup.Load(path, backup.Options{Unchecked: f.unchecked, DropAuth: f.dropAuth, Progress: p.report})
	if p.end(); errors.Is(err, backup.ErrNoChecksum) {
		err = fmt.Errorf("%w; if it is such a copy, add --skip-hash-check", err)
	} else if errors.Is(err, backup.ErrAuth) {
		err = fmt.Errorf("%w; mend that in etcd, or import it with --drop-auth and --root-password-file", err)
	}
	if err != nil {
		return c, fmt.Errorf("cannot use %q: %w", path, plainly(err))
	}
	warnOfOrigin(cmd, c.Origin)
	warnOfCorruption(cmd, c.Remainder.Corrupt || c.Store.Peek().Raised(store.Corrupt))
	if missing := c.Remainder.MissingLeases; len(missing) > 0 {
		warnf(cmd, "the snapshot lacks %s that keys are attached to, such as %x; those keys are kept, and will not expire",
			command.CountOf(len(missing), "lease"), missing[0])
	}
	return c, nil
}

// checkTarget refuses a name for a backup that cannot have been meant. Whoever
// gives "-" expects a pipe, and would find every secret left in a file.
func checkTarget(path string) error {
	if path == "" || path == "-" {
		return command.Usagef("a backup needs a file to be verified in, and %q names none", path)
	}
	return nil
}

// plainly is for an error whose file the caller names.
func plainly(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return command.OrInterrupted(err)
}

func warnf(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln("synod: warning:", command.Escape(fmt.Sprintf(format, args...)))
}

func warnOfOrigin(cmd *cobra.Command, from backup.Origin) {
	if from.Unconfirmed {
		warnf(cmd, "this backup is from a member that had no leader, or from a recovery, so it may lack the latest acknowledged writes")
	}
}

func warnOfCorruption(cmd *cobra.Command, raised bool) {
	if raised {
		warnf(cmd, "a CORRUPT alarm was raised, so this may be the data of a member that differed from the others")
	}
}

// holdings says what is in a store.
type holdings struct {
	Revision int64 `json:"revision"`
	// Compacted is the oldest revision that can be read, or zero for all.
	Compacted int64  `json:"compacted"`
	Keys      int    `json:"keys"`
	Leases    int    `json:"leases"`
	Access    access `json:"auth"`
}

// access is a [backup.Access] as it is shown.
type access struct {
	Enabled bool `json:"enabled"`
	Users   int  `json:"users"`
	Roles   int  `json:"roles"`
}

func (a access) String() string {
	state := "off"
	if a.Enabled {
		state = "on"
	}
	return fmt.Sprintf("%s and %s, with authentication %s", command.CountOf(a.Users, "user"), command.CountOf(a.Roles, "role"), state)
}

func holdingsOf(v *store.View) holdings {
	return holdings{
		Revision: v.Revision(), Compacted: max(v.Compacted(), 0), Keys: v.Keys(), Leases: len(v.Leases()), Access: access(backup.AccessOf(v.Auth())),
	}
}

func (h holdings) rows() []fact {
	history := "all"
	if h.Compacted > 0 {
		history = fmt.Sprint("from revision ", h.Compacted)
	}
	return []fact{{"revision", h.Revision}, {"history", history}, {"keys", h.Keys}, {"leases", h.Leases}, {"access", h.Access}}
}

// A fact is one line of a description.
type fact struct {
	name  string
	value any
}

func listFacts(facts []fact) string {
	return command.Aligned(lists.Map(facts, func(f fact) []string { return []string{f.name, command.Escape(fmt.Sprint(f.value))} }))
}
