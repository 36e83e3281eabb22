package compat

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/testing/testcluster"
)

const bulkValueSize = 64 << 10

// bulkPut is the i-th of a series of large puts, each to a key of its own.
func bulkPut(i int) *pb.PutRequest {
	key := fmt.Appendf(nil, "bulk/%011d", i)
	return &pb.PutRequest{Key: key, Value: bytes.Repeat(key, bulkValueSize/len(key))}
}

// writeBulk puts size bytes through m and returns the number of puts.
func writeBulk(t *testing.T, m *testcluster.Member, size int) int {
	t.Helper()
	ctx := bounded(t)
	for i := range size / bulkValueSize {
		_, err := putRPC(ctx, m.Conn, bulkPut(i))
		must(t, err)
	}
	return size / bulkValueSize
}

// wantEqualContents wants all members of an idle cluster to hold the same keys.
func wantEqualContents(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	var first *pb.RangeResponse
	for _, m := range c.Members {
		r, err := rangeStreamRPC(bounded(t), m.Conn, &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}})
		must(t, err)
		normalise(r)
		if first == nil {
			first = r
		} else if !proto.Equal(first, r) {
			t.Errorf("%s differs from %s: %d keys at revision %d, against %d at %d",
				m.Name, c.Members[0].Name, r.Count, r.Header.Revision, first.Count, first.Header.Revision)
		}
	}
}

func watchBulk(ctx context.Context, t *testing.T, m *testcluster.Member) pb.Watch_WatchClient {
	t.Helper()
	stream, err := pb.NewWatchClient(m.Conn).Watch(ctx)
	must(t, err)
	must(t, stream.Send(createRequest(&pb.WatchCreateRequest{Key: []byte("bulk/"), RangeEnd: []byte("bulk0")})))
	r, err := stream.Recv()
	must(t, err)
	if !r.Created || r.Canceled {
		t.Fatalf("the reply to a watch is %v", r)
	}
	return stream
}

func wantBulkEvents(t *testing.T, stream pb.Watch_WatchClient, count int) {
	t.Helper()
	for i := 0; i < count; {
		r, err := stream.Recv()
		must(t, err)
		for _, event := range r.Events {
			if want := bulkPut(i); !bytes.Equal(event.Kv.Key, want.Key) || !bytes.Equal(event.Kv.Value, want.Value) {
				t.Fatalf("event %d is for %q, or has the wrong value", i, event.Kv.Key)
			}
			i++
		}
	}
}

// The watchers share their connections with the writer, and are sent far more
// than gRPC will buffer for them. Had one held anybody up, this would hang.
func TestStalledWatcherDelaysNobody(t *testing.T) {
	c := startThree(t)
	ctx := bounded(t)
	var stalled, reading []pb.Watch_WatchClient
	for _, m := range c.Members {
		stalled, reading = append(stalled, watchBulk(ctx, t, m)), append(reading, watchBulk(ctx, t, m))
	}
	count := writeBulk(t, leaderOf(t, c), 48<<20)
	for i, m := range c.Members {
		wantBulkEvents(t, reading[i], count)
		must(t, m.Ready(ctx))
	}
	for _, stream := range stalled {
		wantBulkEvents(t, stream, count)
	}
}
