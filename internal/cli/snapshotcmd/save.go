package snapshotcmd

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/backup"
)

// snapshotSilence is the time that a member has, by default, for each piece of a backup.
// Before the first it may wait for a leader, and then it measures the store.
const snapshotSilence = 30 * time.Second

func newSave() *cobra.Command {
	f, allowStale := &kvclient.Flags{}, false
	cmd := &cobra.Command{
		Use:   "save FILE",
		Short: "Save a backup of a running cluster",
		Long: `Save a backup of a running cluster. It holds every write that was acknowledged
before the command began, and fails if no endpoint can prove that. The file is private
to its owner, and gets its name only once it is on disk and verified. It may replace
an earlier backup, but not a later one.`,
		Example: "  synod snapshot save backup.db --endpoints 127.0.0.1:2379",
		Args:    command.Takes(1, 1, "the file to write"),
		RunE:    func(cmd *cobra.Command, args []string) error { return saveSnapshot(cmd, f, args[0], allowStale) },
	}
	f.Register(cmd)
	cmd.Flags().BoolVar(&allowStale, "allow-stale", false, "if no member has a leader, save what one of them holds")
	timeout := cmd.Flag("command-timeout")
	f.CommandTimeout, timeout.DefValue, timeout.Usage = snapshotSilence, snapshotSilence.String(), "time allowed for each piece of the backup"
	return cmd
}

func saveSnapshot(cmd *cobra.Command, f *kvclient.Flags, path string, allowStale bool) error {
	if err := cmp.Or(checkTarget(path), f.Check()); err != nil {
		return err
	}
	// A member that may be stale is asked last. By itself it tries to be current first.
	info, err := backup.Info{}, backup.ErrStale
	if !allowStale || len(f.Endpoints) > 1 {
		info, err = saveFromAny(cmd, f, path, false)
	}
	if allowStale && errors.Is(err, backup.ErrStale) {
		info, err = saveFromAny(cmd, f, path, true)
	}
	switch stale := errors.Is(err, backup.ErrStale); {
	case stale && allowStale:
		return fmt.Errorf("cannot save %q: the member has no leader, and has yet to receive the cluster's data; ask another", path)
	case stale:
		return fmt.Errorf("%w; ask another member, or add --allow-stale to save what this one holds", err)
	case err != nil:
		return err
	}
	warnOfOrigin(cmd, info.Origin)
	return command.Show(cmd, savedBackup{backupFileOf(path, info), info.Revision})
}

// saveFromAny asks any endpoint that answers, and if that one is not current, each in turn.
func saveFromAny(cmd *cobra.Command, f *kvclient.Flags, path string, allowStale bool) (backup.Info, error) {
	info, err := saveFrom(cmd, f, path, allowStale, f.Endpoints...)
	if !errors.Is(err, backup.ErrStale) || len(f.Endpoints) == 1 {
		return info, err
	}
	for _, endpoint := range f.Endpoints {
		if info, failure := saveFrom(cmd, f, path, allowStale, endpoint); failure == nil || cmd.Context().Err() != nil {
			return info, failure
		}
	}
	return info, err
}

func saveFrom(cmd *cobra.Command, f *kvclient.Flags, path string, allowStale bool, endpoints ...string) (backup.Info, error) {
	ctx := cmd.Context()
	client, err := f.Connect(ctx, endpoints...)
	if err != nil {
		return backup.Info{}, err
	}
	defer kvclient.HangUp(client)
	if allowStale {
		ctx = metadata.AppendToOutgoingContext(ctx, admin.AllowStaleKey, "1")
	}
	p := newByteProgress(cmd)
	info, err := backup.Save(path, backup.SaveOptions{AllowStale: allowStale, Progress: p.report}, func(w io.Writer) error {
		return download(ctx, f, client.ActiveConnection(), w, p.report)
	})
	if p.end(); err != nil {
		return info, fmt.Errorf("cannot save %q: %w", path, plainly(err))
	}
	return info, nil
}

// download gives up on a member that falls silent, however long the whole takes.
func download(ctx context.Context, f *kvclient.Flags, conn *grpc.ClientConn, w io.Writer, progress backup.Progress) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(f.CommandTimeout, func() { cancel(context.DeadlineExceeded) })
	defer silence.Stop()

	stream, err := pb.NewMaintenanceClient(conn).Snapshot(ctx, &pb.SnapshotRequest{}, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	for done := int64(0); err == nil; silence.Reset(f.CommandTimeout) {
		var piece *pb.SnapshotResponse
		if piece, err = stream.Recv(); err != nil {
			break
		}
		if _, err := w.Write(piece.Blob); err != nil {
			return err
		}
		done += int64(len(piece.Blob))
		err = progress("receiving", done, done+int64(piece.RemainingBytes))
	}
	if errors.Is(err, io.EOF) {
		return nil
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if cause := rpctypes.Error(err); errors.Is(cause, rpctypes.ErrNoLeader) || errors.Is(cause, rpctypes.ErrTimeout) {
		return fmt.Errorf("%w (%w)", backup.ErrStale, f.Explain(cause))
	}
	return f.Explain(err)
}

// backupFile describes a file that has been verified.
type backupFile struct {
	File   string        `json:"file"`
	Format backup.Format `json:"format"`
	Bytes  int64         `json:"bytes"`
	// Checksum is the one that the file ends with, and so not that of the whole file.
	Checksum string `json:"checksum,omitempty"`
}

func backupFileOf(path string, info backup.Info) backupFile {
	return backupFile{File: path, Format: info.Format, Bytes: info.Size, Checksum: hex.EncodeToString(info.Checksum)}
}

type savedBackup struct {
	backupFile
	Revision int64 `json:"revision,omitempty"`
}

func (s savedBackup) Text() string {
	what := fmt.Sprint("revision ", s.Revision)
	if s.Format == backup.Etcd {
		what = "a snapshot of etcd"
	}
	return fmt.Sprintf("Saved %s to %s (%s, verified)\n", what, command.Printable(s.File), humanize.IBytes(uint64(s.Bytes)))
}
