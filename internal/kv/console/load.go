package console

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	loadInterval = 50 * time.Millisecond
	loadTimeout  = time.Second // which with loadInterval bounds the calls in progress
	loadKeys     = 10
)

// A load keeps writing and reading a few keys, so that the console has traffic to show.
// It is a client like any other, and has no user, so the members refuse it while authentication is on.
type load struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
	conns   map[string]*grpc.ClientConn // by endpoint
}

// startLoad takes turns among whichever endpoints there are at the time.
func startLoad(endpoints func() []string) *load {
	ctx, cancel := context.WithCancel(context.Background())
	l := &load{cancel: cancel, conns: map[string]*grpc.ClientConn{}}
	l.running.Go(func() {
		for turn, tick := 0, time.Tick(loadInterval); ; turn++ {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if list := endpoints(); len(list) > 0 {
				kv := pb.NewKVClient(l.connect(list[turn%len(list)]))
				l.running.Go(func() { takeTurn(ctx, kv, turn) })
			}
		}
	})
	return l
}

func (l *load) connect(endpoint string) *grpc.ClientConn {
	if l.conns[endpoint] == nil {
		conn, err := grpc.NewClient("passthrough:///"+endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: loadInterval, MaxDelay: loadInterval}, MinConnectTimeout: loadTimeout}))
		if err != nil {
			panic(err) // it dials nothing yet, so only these options could be at fault
		}
		l.conns[endpoint] = conn
	}
	return l.conns[endpoint]
}

// takeTurn ignores failures, which the members count and the console shows.
func takeTurn(ctx context.Context, kv pb.KVClient, turn int) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	key := fmt.Appendf(nil, "/synod-demo/%d", turn%loadKeys)
	if _, err := kv.Put(ctx, &pb.PutRequest{Key: key, Value: fmt.Append(nil, "write ", turn)}); err == nil && rand.IntN(2) == 0 { // not by turn, which picks the member
		_, _ = kv.Range(ctx, &pb.RangeRequest{Key: key})
	}
}

func (l *load) stop() {
	l.cancel()
	l.running.Wait()
	for _, conn := range l.conns {
		_ = conn.Close() // it fails only the second time
	}
}
