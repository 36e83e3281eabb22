package compat

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/synod/synod/internal/testing/testcluster"
)

// firstWrite is the revision of a cluster's first write.
const firstWrite = 2

// A change is a key and the state that a write left it in.
type change struct {
	key string
	register
}

// An observer watches a load through one member, and resumes whenever its stream
// breaks. Each of a load's writes is a revision of one event, so any gap shows.
type observer struct {
	mu      sync.Mutex
	changes []change // by revision, from firstWrite
	fault   error
}

func startObserver(t *testing.T, m *testcluster.Member) *observer {
	o := &observer{}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			if err := o.follow(t.Context(), m); err != nil {
				o.mu.Lock()
				defer o.mu.Unlock()
				o.fault = fmt.Errorf("the watcher on %s: %w", m.Name, err)
				return
			}
		}
	})
	return o
}

// follow reads one stream. One that breaks is no error; one that is wrong is.
func (o *observer) follow(ctx context.Context, m *testcluster.Member) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, broken := pb.NewWatchClient(m.Conn).Watch(ctx, grpc.WaitForReady(true))
	if broken == nil {
		seen, _ := o.seen()
		broken = stream.Send(createRequest(&pb.WatchCreateRequest{
			Key: []byte{0}, RangeEnd: []byte{0}, StartRevision: firstWrite + int64(len(seen)),
		}))
	}
	for broken == nil {
		var r *pb.WatchResponse
		r, broken = stream.Recv()
		if err := o.take(r); err != nil {
			return err
		}
	}
	return nil
}

func (o *observer) take(r *pb.WatchResponse) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if r.GetCanceled() {
		return fmt.Errorf("it was canceled: %v", r)
	}
	for _, event := range r.GetEvents() {
		if want := firstWrite + int64(len(o.changes)); event.Kv.ModRevision != want {
			return fmt.Errorf("got revision %d, want %d", event.Kv.ModRevision, want)
		}
		o.changes = append(o.changes, change{string(event.Kv.Key), registerOf(event.Kv)})
	}
	return nil
}

func (o *observer) seen() ([]change, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.changes, o.fault
}

// checkObservers wants all observers of a load that has ended to have seen the
// same changes, and among them every state that a caller found.
func checkObservers(t *testing.T, l *load, observers []*observer) {
	t.Helper()
	r, err := rangeRPC(bounded(t), l.cluster.Members[0].Conn, &pb.RangeRequest{Key: []byte("any")})
	must(t, err)
	count := int(r.Header.Revision - firstWrite + 1)
	var changes []change
	for i, o := range observers {
		var seen []change
		eventually(t, "a watcher catches up", func() bool {
			seen, err = o.seen()
			must(t, err)
			return len(seen) >= count
		})
		if i > 0 && !slices.Equal(seen[:count], changes) {
			t.Fatalf("watcher %d saw other changes than the one before it", i)
		}
		changes = seen[:count]
	}
	watched := map[change]bool{}
	for _, c := range changes {
		watched[c] = true
	}
	for _, op := range l.history {
		if c := (change{op.Input.(input).key, op.Output.(output).found}); c.version > 0 && !watched[c] {
			t.Fatalf("a caller found %+v, which no watcher saw", c)
		}
	}
}
