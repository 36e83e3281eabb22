package scale

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	peakMemory  = "resident memory at its peak, MB"
	stormTarget = 500 // MB
)

var everyKey = &pb.RangeRequest{Key: []byte(workload.KeyPrefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(workload.KeyPrefix))}

// A storm has so many clients, each with a connection of its own, ask for much of one member at once.
type storm struct {
	title   string
	clients int
	bytes   int64 // of the values in the store
	blow    func(context.Context, rig.Rig, []*grpc.ClientConn) error
}

// storms gives each storm a new member of each system, once for each size of value.
func (s *scaling) storms(ctx context.Context) error {
	sheet, targets, bars := report.NewSheet(), report.Targets{}, report.Bars{}
	for _, st := range []storm{
		{"lists of %s at once", s.lists, s.listBytes, listAtOnce},
		{"streams that do not read %s of puts", s.unread, s.listBytes, putUnread},
		{"streams with prev_kv hear one delete of %s", max(s.lists/2, 1), 2 * s.listBytes, deleteWatched},
	} {
		for _, size := range s.values {
			title := fmt.Sprintf("%s %s, in values of %s B", report.Number(st.clients), fmt.Sprintf(st.title, sizeText(st.bytes)), report.Number(size))
			for _, system := range s.systems {
				err := s.With(ctx, testcluster.Config{System: system, Size: 1}, sheet, "storms", func(r rig.Rig) error {
					r.ValueSize, r.Keys = int(size), st.bytes/size
					return st.measure(ctx, r, title)
				})
				if err != nil {
					return err
				}
			}
			targets[report.Of(title, peakMemory)] = report.Under(stormTarget, "")
			s.sideBySide(&bars, title, sheet, report.Of(title, peakMemory))
		}
	}
	return errors.Join(s.showAgainstEtcd("One member, measured once.", sheet, targets), s.Charts.Bars("storms", "Memory in a storm", peakMemory, bars))
}

func (st storm) measure(ctx context.Context, r rig.Rig, title string) (err error) {
	if err := workload.CreateKeys(ctx, r); err != nil {
		return err
	}
	conns := make([]*grpc.ClientConn, st.clients)
	for i := range conns {
		conns[i], err = grpc.NewClient(r.Cluster.Members[0].Endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStaticStreamWindowSize(256<<10), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, conns[i].Close()) }()
	}
	began := time.Now()
	if err := st.blow(ctx, r, conns); err != nil {
		return err
	}
	took := time.Since(began)
	err = r.RecordPeak(title, peakMemory)
	r.Results.Add(title, "s", took.Seconds())
	r.Logf("storm", "%s: %.1f s", title, took.Seconds())
	return err
}

// allAtOnce has each client take one message, which must be large enough to hold all the values.
// It is not parsed, as the clients would then be slower than any member.
func allAtOnce(ctx context.Context, r rig.Rig, clients int, take func(ctx context.Context, client int64, into *emptypb.Empty) error) error {
	_, err := load.Drive(ctx, clients, load.Counting(int64(clients)), func(ctx context.Context, _ int, i int64) error {
		var message emptypb.Empty
		err := take(ctx, i, &message)
		if size := len(message.ProtoReflect().GetUnknown()); err == nil && int64(size) < r.Keys*int64(r.ValueSize) {
			err = fmt.Errorf("a message of %d bytes cannot hold %d values", size, r.Keys)
		}
		return err
	})
	return err
}

func listAtOnce(ctx context.Context, r rig.Rig, conns []*grpc.ClientConn) error {
	return allAtOnce(ctx, r, len(conns), func(ctx context.Context, i int64, into *emptypb.Empty) error {
		return conns[i].Invoke(ctx, pb.KV_Range_FullMethodName, everyKey, into)
	})
}

// watchAll has each client watch every key.
func watchAll(ctx context.Context, conns []*grpc.ClientConn, prevKV bool) (streams []pb.Watch_WatchClient, _ error) {
	request := &pb.WatchCreateRequest{Key: everyKey.Key, RangeEnd: everyKey.RangeEnd, PrevKv: prevKV}
	for _, conn := range conns {
		stream, err := pb.NewWatchClient(conn).Watch(ctx)
		if err == nil {
			err = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}})
		}
		if err == nil {
			_, err = stream.Recv()
		}
		if err != nil {
			return nil, err
		}
		streams = append(streams, stream)
	}
	return streams, nil
}

func putUnread(ctx context.Context, r rig.Rig, conns []*grpc.ClientConn) error {
	if _, err := watchAll(ctx, conns, false); err != nil {
		return err
	}
	return r.AtLeader(ctx, func(clients load.Pool) error {
		_, err := clients.Drive(ctx, r.Callers, load.Counting(r.Keys), workload.Put(r))
		return err
	})
}

func deleteWatched(ctx context.Context, r rig.Rig, conns []*grpc.ClientConn) error {
	streams, err := watchAll(ctx, conns, true)
	if err == nil {
		_, err = pb.NewKVClient(conns[0]).DeleteRange(ctx, &pb.DeleteRangeRequest{Key: everyKey.Key, RangeEnd: everyKey.RangeEnd})
	}
	if err != nil {
		return err
	}
	return allAtOnce(ctx, r, len(streams), func(_ context.Context, i int64, into *emptypb.Empty) error { return streams[i].RecvMsg(into) })
}
