package etcdapi

import (
	"bufio"
	"bytes"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/backup"
)

// snapshotChunk is the most that one message of a backup holds.
const snapshotChunk = 256 << 10

// Snapshot streams a backup from a frozen view, so it holds up no write, and needs
// memory only for a few chunks and for the versions that change meanwhile.
func (s maintenanceService) Snapshot(_ *pb.SnapshotRequest, stream pb.Maintenance_SnapshotServer) error {
	view, confirmed, err := s.ViewToBackUp(stream.Context(), metadata.ValueFromIncomingContext(stream.Context(), admin.AllowStaleKey) != nil)
	if err = memberError(err); status.Code(err) == codes.Unavailable {
		// On that code etcd's client asks again without end, and etcdctl would never exit.
		// The client still knows the error by its text.
		return status.Error(codes.FailedPrecondition, rpctypes.ErrorDesc(err))
	} else if err != nil {
		return err
	}
	b := backup.Of(view, backup.Origin{Cluster: s.node.Status().ClusterID, Taken: time.Now(), Unconfirmed: !confirmed})
	out := bufio.NewWriterSize(&snapshotSender{stream: stream, header: s.header(view.Revision()), left: b.Size()}, snapshotChunk)
	if err := b.Write(out); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	s.cfg.Logger.Info("sent a backup", "revision", view.Revision(), "bytes", b.Size(), "confirmed", confirmed)
	return nil
}

type snapshotSender struct {
	stream pb.Maintenance_SnapshotServer
	header *pb.ResponseHeader
	left   int64
}

func (w *snapshotSender) Write(b []byte) (sent int, err error) {
	for chunk := range slices.Chunk(b, snapshotChunk) {
		if ctx := w.stream.Context(); ctx.Err() != nil {
			return sent, ended(ctx)
		}
		w.left -= int64(len(chunk))
		// gRPC may look at a message after Send has returned, and b will be reused.
		reply := &pb.SnapshotResponse{Header: w.header, RemainingBytes: uint64(w.left), Blob: bytes.Clone(chunk), Version: storageVersion}
		if err := w.stream.Send(reply); err != nil {
			return sent, err
		}
		sent += len(chunk)
	}
	return sent, nil
}
