package compat

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc/connectivity"

	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	loadCallers = 12
	loadKeys    = 16
	// callTimeout frees the callers of a frozen member.
	callTimeout = 3 * time.Second
)

// A load is callers that get, put and swap a few keys, and record all they see.
type load struct {
	t       *testing.T
	cluster *testcluster.Cluster
	began   time.Time
	stop    func()
	writes  atomic.Int64 // acknowledged

	mu      sync.Mutex
	history []porcupine.Operation
	unknown int
}

// startLoad spreads callers over the members. Each stays with its own.
func startLoad(t *testing.T, c *testcluster.Cluster) *load {
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	l := &load{t: t, cluster: c, began: time.Now(), stop: func() { cancel(); callers.Wait() }}
	t.Cleanup(l.stop)
	for id := range loadCallers {
		callers.Go(func() { l.call(ctx, id, c.Members[id%len(c.Members)]) })
	}
	return l
}

func (l *load) call(ctx context.Context, id int, m *testcluster.Member) {
	random := rand.New(rand.NewPCG(uint64(id), 0))
	seen := map[string]string{}
	healthy := true
	for n := 0; ctx.Err() == nil; n++ {
		key := registerKey(random.IntN(loadKeys))
		in := input{kind: opKind(random.IntN(3)), key: key, value: fmt.Sprintf("%d.%d", id, n), expected: seen[key]}
		if !healthy {
			// Each unknown outcome multiplies the checker's work, so after a
			// failure the caller only reads until the member is back.
			in.kind = opGet
		}
		out, err := l.record(id, m, in)
		if healthy = err == nil; healthy {
			seen[key] = out.found.value
		} else if m.Conn.GetState() == connectivity.TransientFailure {
			m.Conn.WaitForStateChange(ctx, connectivity.TransientFailure)
		}
	}
}

// record makes one call and adds it to the history.
func (l *load) record(id int, m *testcluster.Member, in input) (output, error) {
	ctx, cancel := context.WithTimeout(l.t.Context(), callTimeout)
	defer cancel()
	op := porcupine.Operation{ClientId: id, Input: in, Call: int64(time.Since(l.began))}
	out, err := perform(ctx, pb.NewKVClient(m.Conn), in)
	op.Output, op.Return = out, int64(time.Since(l.began))

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil && in.kind == opGet:
		return out, err // a failed read says nothing
	case err != nil:
		op.Output, op.Return = output{unknown: true}, never
		l.unknown++
	case in.kind == opPut || out.swapped:
		l.writes.Add(1)
	}
	l.history = append(l.history, op)
	return out, err
}

func perform(ctx context.Context, kv pb.KVClient, in input) (output, error) {
	get := &pb.RangeRequest{Key: []byte(in.key)}
	put := &pb.PutRequest{Key: get.Key, Value: []byte(in.value), PrevKv: true}
	switch in.kind {
	case opGet:
		r, err := kv.Range(ctx, get)
		return output{found: registerOf(r.GetKvs()...)}, err
	case opPut:
		r, err := kv.Put(ctx, put)
		return output{found: registerOf(r.GetPrevKv())}, err
	}
	r, err := kv.Txn(ctx, &pb.TxnRequest{
		Compare: []*pb.Compare{{Key: get.Key, Target: pb.Compare_VALUE, TargetUnion: &pb.Compare_Value{Value: []byte(in.expected)}}},
		Success: []*pb.RequestOp{rangeOp(get), putOp(put)},
		Failure: []*pb.RequestOp{rangeOp(get)},
	})
	if err != nil {
		return output{}, err
	}
	return output{found: registerOf(r.Responses[0].GetResponseRange().GetKvs()...), swapped: r.Succeeded}, nil
}

func registerOf(kvs ...*mvccpb.KeyValue) register {
	if len(kvs) == 0 {
		return register{}
	}
	return register{string(kvs[0].GetValue()), kvs[0].GetVersion()}
}

func (l *load) advance(n int64) { awaitWrites(l.t, &l.writes, n) }

// awaitWrites waits until n more have been acknowledged.
func awaitWrites(t *testing.T, acknowledged *atomic.Int64, n int64) {
	t.Helper()
	target := acknowledged.Load() + n
	eventually(t, "the cluster takes writes", func() bool { return acknowledged.Load() >= target })
}

// check ends the load, reads every key from every member, and wants the whole
// history to be linearizable. Those last reads expose any write that was lost.
func (l *load) check() {
	l.t.Helper()
	l.stop()
	for _, m := range l.cluster.Members {
		must(l.t, m.Ready(bounded(l.t)))
		for k := range loadKeys {
			_, err := l.record(loadCallers, m, input{kind: opGet, key: registerKey(k)})
			must(l.t, err)
		}
	}
	l.t.Logf("%d calls, %d acknowledged writes, %d of unknown outcome", len(l.history), l.writes.Load(), l.unknown)
	result, info := porcupine.CheckOperationsVerbose(registerModel, l.history, waitTimeout)
	if result == porcupine.Ok {
		return
	}
	path := strings.ReplaceAll(l.t.Name(), "/", "-") + ".html"
	must(l.t, porcupine.VisualizePath(registerModel, info, path))
	l.t.Fatalf("Porcupine's verdict on the history is %q; see %s", result, path)
}

func registerKey(k int) string { return fmt.Sprint("register/", k) }
