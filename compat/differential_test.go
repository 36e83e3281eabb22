package compat

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	defaultSeeds = 4
	steps        = 2500
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the differential test, and that of the mixed faults")
	seedCount = flag.Uint64("seeds", defaultSeeds, "how many sequences the differential test sends")
)

// TestDifferential sends the same random calls to one etcd and to any of three
// members of the subject, and wants the same answers. The seeds take turns
// among the engines. Each sequence has no users at first, and random ones later.
func TestDifferential(t *testing.T) {
	reached, sequences := coverage{}, 0
	kinds := subjectEngines(t)
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		kind := kinds[(seed-1)%uint64(len(kinds))]
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			sequences++
			t.Log("engine", kind.Name)
			newSequence(t, seed, kind, reached).run()
		})
	}
	// One sequence, repeated to study a failure, need not reach everything.
	if !t.Failed() && sequences >= defaultSeeds {
		reached.check(t)
	}
}

// A sequence is one seed's run against a fresh pair of clusters.
type sequence struct {
	*generator
	access
	t       *testing.T
	seed    uint64
	step    int
	reached coverage

	engine    engines.Kind
	reference *testcluster.Member
	cluster   *testcluster.Cluster
	streams   []*streamPair

	took    time.Duration           // by the last call, on the slower side
	renewal map[int64]time.Duration // how long each lease's last renewal took
}

func newSequence(t *testing.T, seed uint64, kind engines.Kind, reached coverage) *sequence {
	return &sequence{
		generator: &generator{Rand: rand.New(rand.NewPCG(seed, 0)), revision: 1},
		access:    access{logins: map[string]caller{}, passwords: map[string]string{}},
		engine:    kind,
		t:         t,
		seed:      seed,
		reached:   reached,
		reference: start(t, testcluster.Config{System: etcd, Size: 1, Flags: authFlags}).Members[0],
		cluster:   startOn(t, kind, 3, authFlags...),
		renewal:   map[int64]time.Duration{},
	}
}

func (s *sequence) run() {
	s.openStreams()
	for s.step = 1; s.step <= steps; s.step++ {
		if s.step == steps*2/3 {
			s.crash()
		}
		s.anyStep()
	}
	s.closeStreams()
	s.compareEverything()
	s.runWithUsers()
	s.compareEverything()
}

// crash kills and restarts the subject, which must not change any answer.
func (s *sequence) crash() {
	s.closeStreams()
	s.cluster.KillAll()
	must(s.t, s.cluster.Restart(bounded(s.t)))
	s.renewLeases()
	s.compareEverything()
	s.openStreams()
}

// renewLeases follows a crash, in which time stood still for one side only.
func (s *sequence) renewLeases() {
	for id := int64(-1); id <= leaseIDs; id++ {
		s.keepAlive(id)
	}
}

// compareEverything compares every key at every revision that is left.
func (s *sequence) compareEverything() {
	for revision := s.compacted; revision <= s.revision; revision++ {
		s.get(&pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}, Revision: revision})
	}
}

func (s *sequence) fatalf(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("seed %d, step %d, as %q: %s\nrepeat with: go test -run Differential -seed %d -seeds 1",
		s.seed, s.step, s.as.user, fmt.Sprintf(format, args...), s.seed)
}

// anyMember draws a member of the subject.
func (s *sequence) anyMember() *testcluster.Member { return pick(s.generator, s.cluster.Members...) }

// currentMember draws a member and lets it catch up. It is for calls that may
// rightly be answered from stale state.
func (s *sequence) currentMember() *testcluster.Member {
	m := s.anyMember()
	must(s.t, m.Ready(bounded(s.t)))
	return m
}

// An rpc makes one call over a connection.
type rpc[Request, Reply any] func(context.Context, *grpc.ClientConn, Request) (Reply, error)

// unary adapts a method of a generated stub.
func unary[Stub, Request, Reply any](
	newStub func(grpc.ClientConnInterface) Stub,
	method func(Stub, context.Context, Request, ...grpc.CallOption) (Reply, error),
) rpc[Request, Reply] {
	return func(ctx context.Context, conn *grpc.ClientConn, r Request) (Reply, error) {
		return method(newStub(conn), ctx, r)
	}
}

// send makes a call on etcd and on m. The errors must be equal; ok tells
// whether there are replies.
func send[Request, Reply proto.Message](s *sequence, m *testcluster.Member, call rpc[Request, Reply], r Request) (want, got Reply, ok bool) {
	ctx, cancel := context.WithTimeout(s.t.Context(), waitTimeout)
	defer cancel()
	var wantErr, gotErr error
	var both sync.WaitGroup
	began := time.Now()
	both.Go(func() { want, wantErr = call(s.as.want.on(ctx), s.reference.Conn, r) })
	both.Go(func() { got, gotErr = call(s.as.got.on(ctx), m.Conn, r) })
	both.Wait()
	s.took = time.Since(began)

	if !sameError(wantErr, gotErr) {
		if s.turnedAwayFirst(r, wantErr, gotErr) {
			s.reached[turnedAway]++
			return want, got, false
		}
		s.fatalf("errors differ for %s\netcd: %v\n%s: %v", describe(r), wantErr, m.Name, gotErr)
	}
	if wantErr != nil {
		s.reached.failure(r, wantErr)
		return want, got, false
	}
	if s.enabled && s.as.user != root {
		s.reached[permittedName(r)]++
	}
	s.reached.fields(r.ProtoReflect())
	s.reached.fields(want.ProtoReflect())
	return want, got, true
}

func sameError(a, b error) bool {
	x, y := status.Convert(a), status.Convert(b)
	return x.Code() == y.Code() && x.Message() == y.Message()
}

// exchange is send for a call whose replies need no special treatment. It
// returns etcd's reply, or nil.
func exchange[Request, Reply proto.Message](s *sequence, m *testcluster.Member, call rpc[Request, Reply], r Request) Reply {
	want, got, ok := send(s, m, call, r)
	if ok {
		s.equal(r, want, got)
	}
	return want
}

// equal compares two replies, and notes the store's revision from etcd's.
func (s *sequence) equal(request, want, got proto.Message) {
	normalise(want)
	normalise(got)
	if !proto.Equal(want, got) {
		s.fatalf("replies differ (-etcd +%s) for %s\n%.6000s", subject.Name, describe(request), cmp.Diff(want, got, protocmp.Transform()))
	}
	if r, ok := want.(interface{ GetHeader() *pb.ResponseHeader }); ok {
		s.revision = max(s.revision, r.GetHeader().GetRevision())
	}
}

func describe(m proto.Message) string {
	return fmt.Sprintf("%s{%.3000s}", proto.MessageName(m).Name(), prototext.MarshalOptions{}.Format(m))
}

var (
	rangeRPC      = unary(pb.NewKVClient, pb.KVClient.Range)
	putRPC        = unary(pb.NewKVClient, pb.KVClient.Put)
	deleteRPC     = unary(pb.NewKVClient, pb.KVClient.DeleteRange)
	txnRPC        = unary(pb.NewKVClient, pb.KVClient.Txn)
	compactRPC    = unary(pb.NewKVClient, pb.KVClient.Compact)
	grantRPC      = unary(pb.NewLeaseClient, pb.LeaseClient.LeaseGrant)
	revokeRPC     = unary(pb.NewLeaseClient, pb.LeaseClient.LeaseRevoke)
	timeToLiveRPC = unary(pb.NewLeaseClient, pb.LeaseClient.LeaseTimeToLive)
	leasesRPC     = unary(pb.NewLeaseClient, pb.LeaseClient.LeaseLeases)
	alarmRPC      = unary(pb.NewMaintenanceClient, pb.MaintenanceClient.Alarm)
)

func rangeStreamRPC(ctx context.Context, conn *grpc.ClientConn, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	stream, err := pb.NewKVClient(conn).RangeStream(ctx, r)
	if err != nil {
		return nil, err
	}
	var chunks []*pb.RangeResponse
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		chunks = append(chunks, chunk.RangeResponse)
	}
	merged, ok := mergeChunks(chunks)
	if !ok {
		return nil, fmt.Errorf("%s sent a summary before the last chunk", conn.Target())
	}
	return merged, nil
}

// keepAliveRPC renews once, on a stream that must then end cleanly.
func keepAliveRPC(ctx context.Context, conn *grpc.ClientConn, r *pb.LeaseKeepAliveRequest) (*pb.LeaseKeepAliveResponse, error) {
	stream, err := pb.NewLeaseClient(conn).LeaseKeepAlive(ctx)
	if err != nil {
		return nil, err
	}
	// A stream that has been refused gives io.EOF here, and the reason to Recv.
	if err := errors.Join(stream.Send(r), stream.CloseSend()); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	reply, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	if extra, err := stream.Recv(); !errors.Is(err, io.EOF) {
		return nil, errors.Join(fmt.Errorf("%s went on after its reply: %v", conn.Target(), extra), err)
	}
	return reply, nil
}
