package compat

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	epb "go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	lpb "go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	// Linking Synod's messages beside etcd's shows that their names do not clash.
	_ "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
	"github.com/synod/synod/internal/testing/testcluster"
)

// A transcript is what one server answered, as text to compare with another's.
type transcript []string

func (s *transcript) note(reply proto.Message, err error) {
	if err != nil {
		*s = append(*s, "error: "+status.Convert(err).Message())
		return
	}
	normalise(reply)
	*s = append(*s, fmt.Sprint(reply))
}

// wantAsOnEtcd runs a script on a new member of each system. Leases 1 to 3 exist.
func wantAsOnEtcd(t *testing.T, script func(*testcluster.Member, *transcript)) {
	var got, want transcript
	for s, system := range map[*transcript]testcluster.System{&got: subject, &want: etcd} {
		m := start(t, testcluster.Config{System: system, Size: 1}).Members[0]
		for id := range int64(3) {
			_, err := pb.NewLeaseClient(m.Conn).LeaseGrant(bounded(t), &pb.LeaseGrantRequest{ID: id + 1, TTL: 600})
			must(t, err)
		}
		script(m, s)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-etcd +%s:\n%s", subject.Name, diff)
	}
}

func awaitQueue(t *testing.T, m *testcluster.Member, name string, length int64) {
	t.Helper()
	eventually(t, fmt.Sprint(name, " has ", length, " keys"), func() bool {
		r, err := rangeRPC(bounded(t), m.Conn, &pb.RangeRequest{Key: []byte(name + "/"), RangeEnd: []byte(name + "0")})
		return err == nil && r.Count == length
	})
}

// inBackground starts a call, and returns a function that waits for its result.
func inBackground[T any](call func() (T, error)) func() (T, error) {
	var group errgroup.Group
	var result T
	group.Go(func() (err error) { result, err = call(); return err })
	return func() (T, error) { err := group.Wait(); return result, err }
}

func askLock(ctx context.Context, m *testcluster.Member, lease int64) func() (*lpb.LockResponse, error) {
	return inBackground(func() (*lpb.LockResponse, error) {
		return lpb.NewLockClient(m.Conn).Lock(ctx, &lpb.LockRequest{Name: []byte("lock"), Lease: lease})
	})
}

func TestLockServiceAsOnEtcd(t *testing.T) {
	wantAsOnEtcd(t, func(m *testcluster.Member, s *transcript) {
		ctx := bounded(t)
		unlock := func(key string) { s.note(lpb.NewLockClient(m.Conn).Unlock(ctx, &lpb.UnlockRequest{Key: []byte(key)})) }
		s.note(askLock(ctx, m, 99)())
		s.note(askLock(ctx, m, 1)())

		impatient, cancel := context.WithCancel(ctx)
		defer cancel()
		askLock(impatient, m, 2)
		awaitQueue(t, m, "lock", 2)
		cancel()
		awaitQueue(t, m, "lock", 1)

		doomed := askLock(ctx, m, 2)
		awaitQueue(t, m, "lock", 2)
		next := askLock(ctx, m, 3)
		awaitQueue(t, m, "lock", 3)
		s.note(rangeRPC(ctx, m.Conn, &pb.RangeRequest{Key: []byte("lock/"), RangeEnd: []byte("lock0")}))
		s.note(pb.NewLeaseClient(m.Conn).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: 2}))
		unlock("lock/1")
		s.note(doomed())
		s.note(next())
		unlock("lock/3")
		unlock("lock/3")
		unlock("")

		unleased, err := askLock(ctx, m, 0)()
		must(t, err)
		lease, err := strconv.ParseInt(strings.TrimPrefix(string(unleased.Key), "lock/"), 16, 64)
		must(t, err)
		life, err := pb.NewLeaseClient(m.Conn).LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: lease})
		s.note(&pb.LeaseTimeToLiveResponse{GrantedTTL: life.GetGrantedTTL()}, err)
	})
}

func TestElectionServiceAsOnEtcd(t *testing.T) {
	wantAsOnEtcd(t, func(m *testcluster.Member, s *transcript) {
		ctx, name, elections := bounded(t), []byte("office"), epb.NewElectionClient(m.Conn)
		campaign := func(lease int64) func() (*epb.CampaignResponse, error) {
			return inBackground(func() (*epb.CampaignResponse, error) {
				return elections.Campaign(ctx, &epb.CampaignRequest{Name: name, Lease: lease, Value: fmt.Append(nil, "candidate ", lease)})
			})
		}
		s.note(elections.Leader(ctx, &epb.LeaderRequest{Name: name}))
		s.note(campaign(99)())
		s.note(elections.Proclaim(ctx, &epb.ProclaimRequest{}))
		s.note(elections.Resign(ctx, &epb.ResignRequest{}))
		s.note(elections.Resign(ctx, &epb.ResignRequest{Leader: &epb.LeaderKey{Lease: 1}}))

		observed, err := elections.Observe(ctx, &epb.LeaderRequest{Name: name})
		must(t, err)
		first, err := campaign(1)()
		s.note(first, err)
		s.note(observed.Recv())
		second := campaign(2)
		awaitQueue(t, m, "office", 2)
		for _, value := range []string{"a", "b"} {
			s.note(elections.Proclaim(ctx, &epb.ProclaimRequest{Leader: first.Leader, Value: []byte(value)}))
			s.note(observed.Recv())
		}
		s.note(elections.Leader(ctx, &epb.LeaderRequest{Name: name}))
		s.note(elections.Resign(ctx, &epb.ResignRequest{Leader: first.Leader}))
		s.note(observed.Recv())
		won, err := second()
		s.note(won.GetLeader(), err) // etcd's header is from when the campaign began
		s.note(elections.Proclaim(ctx, &epb.ProclaimRequest{Leader: first.Leader, Value: []byte("deposed")}))
		s.note(elections.Resign(ctx, &epb.ResignRequest{Leader: first.Leader}))
		s.note(elections.Leader(ctx, &epb.LeaderRequest{Name: name}))
	})
}

// Synod words each error twice, for clients of older etcd too.
var repeatedError = regexp.MustCompile(`"error":"(\\.|[^"])*",`)

var clusterFacts = regexp.MustCompile(`"(cluster_id|member_id|raft_term)":"\d+"|\s`)

func TestConcurrencyRoutesAsOnEtcd(t *testing.T) {
	b64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	name, leader := `"name":"`+b64("x")+`"`, `"leader":{"key":"`+b64("x/2")+`","rev":"4","lease":2}`
	wantAsOnEtcd(t, func(m *testcluster.Member, s *transcript) {
		for _, call := range [][2]string{
			{"lock/lock", `{` + name + `,"lease":1}`},
			{"lock/unlock", `{"key":"` + b64("x/1") + `"}`},
			{"election/leader", `{` + name + `}`},
			{"election/campaign", `{` + name + `,"lease":"2","value":"` + b64("a") + `","unknown":1}`},
			{"election/proclaim", `{` + leader + `,"value":"` + b64("b") + `"}`},
			{"election/observe", `{` + name + `}`},
			{"election/leader", `{` + name + `}`},
			{"election/resign", `{` + leader + `}`},
			{"election/proclaim", `{` + leader + `}`},
			{"election/resign", ``},
			{"lock/lock", `{`},
		} {
			request, err := http.NewRequestWithContext(bounded(t), http.MethodPost, "http://"+m.Endpoint+"/v3/"+call[0], strings.NewReader(call[1]))
			must(t, err)
			reply, err := http.DefaultClient.Do(request)
			must(t, err)
			line, err := bufio.NewReader(reply.Body).ReadString('\n')
			if err != io.EOF { //nolint:errorlint // it is never wrapped
				must(t, err)
			}
			must(t, reply.Body.Close())
			line = repeatedError.ReplaceAllString(line, "")
			*s = append(*s, fmt.Sprintln(call[0], reply.StatusCode, clusterFacts.ReplaceAllString(line, "$1")))
		}
	})
}

// The increments are plain reads and writes, so only the lock keeps them apart.
func TestLockServiceAndMutexExcludeEachOther(t *testing.T) {
	const rounds = 25
	sessions := newSessions(t, 6)
	group, ctx := errgroup.WithContext(bounded(t))
	var token atomic.Int64
	for i, s := range sessions {
		mutex, locks := concurrency.NewMutex(s, "lock"), lpb.NewLockClient(s.Client().ActiveConnection())
		take := func() (*lpb.LockResponse, error) {
			if i%2 == 0 {
				return locks.Lock(ctx, &lpb.LockRequest{Name: []byte("lock"), Lease: int64(s.Lease())})
			}
			err := mutex.Lock(ctx)
			return &lpb.LockResponse{Header: mutex.Header(), Key: []byte(mutex.Key())}, err
		}
		group.Go(func() error {
			for range rounds {
				held, err := take()
				if err != nil {
					return err
				}
				if last := token.Swap(held.Header.Revision); last >= held.Header.Revision {
					return fmt.Errorf("token %d came after %d", held.Header.Revision, last)
				}
				if err = increment(ctx, s.Client(), "count"); err != nil {
					return err
				}
				if _, err = locks.Unlock(ctx, &lpb.UnlockRequest{Key: held.Key}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, group.Wait())
	if n, err := readInt(bounded(t), sessions[0].Client(), "count"); n != rounds*len(sessions) {
		t.Errorf("the count is %d, %v; want %d", n, err, rounds*len(sessions))
	}
}

func TestALockTokenFencesWrites(t *testing.T) {
	m := start(t, testcluster.Config{System: subject, Size: 1}).Members[0]
	ctx, client := bounded(t), newClient(t, m.Endpoint)
	lease, err := client.Grant(ctx, 600)
	must(t, err)
	wantWrite := func(when string, held *lpb.LockResponse, want bool) {
		t.Helper()
		created := clientv3.CreateRevision(string(held.Key))
		r, err := client.Txn(ctx).If(clientv3.Compare(created, ">", 0), clientv3.Compare(created, "<", held.Header.Revision+1)).Then(clientv3.OpPut("k", "v")).Commit()
		if must(t, err); r.Succeeded != want {
			t.Errorf("%s, the write's success is %t", when, r.Succeeded)
		}
	}
	first, err := askLock(ctx, m, int64(lease.ID))()
	must(t, err)
	wantWrite("while the lock is held", first, true)
	_, err = client.Delete(ctx, string(first.Key))
	must(t, err)
	wantWrite("after its release", first, false)
	second, err := askLock(ctx, m, int64(lease.ID))()
	must(t, err)
	wantWrite("with an old token for the same key", first, false)
	wantWrite("with the new token", second, true)
}

// The waiter's member is cut off while the lock is released, and then the waiter's
// lease runs out. When the member catches up, it sees the release first.
func TestNoLockOrOfficeOnADeadLease(t *testing.T) {
	needSynod(t)
	c := start(t, testcluster.Config{System: subject, Size: 3, Proxied: true})
	ctx, leader := bounded(t), leaderOf(t, c)
	behind, client := c.Others(leader)[0], newClient(t, leader.Endpoint)
	holder, err := concurrency.NewSession(client)
	must(t, err)
	waiter, err := concurrency.NewSession(client, concurrency.WithTTL(3))
	must(t, err)
	must(t, concurrency.NewMutex(holder, "lock").Lock(ctx))
	must(t, concurrency.NewElection(holder, "office").Campaign(ctx, "holder"))
	locked := askLock(ctx, behind, int64(waiter.Lease()))
	elected := inBackground(func() (*epb.CampaignResponse, error) {
		return epb.NewElectionClient(behind.Conn).Campaign(ctx, &epb.CampaignRequest{Name: []byte("office"), Lease: int64(waiter.Lease())})
	})
	awaitQueue(t, behind, "lock", 2)
	awaitQueue(t, behind, "office", 2)

	c.Network.Separate(testcluster.Stall, behind, c.Others(behind)...)
	must(t, holder.Close())
	writeBulk(t, leader, 16*bulkValueSize) // so that the two are not applied together
	waiter.Orphan()
	awaitQueue(t, leader, "lock", 0)
	c.Network.Heal()

	var got transcript
	got.note(locked())
	got.note(elected())
	for _, answer := range got {
		if answer != "error: "+concurrency.ErrSessionExpired.Error() {
			t.Errorf("the waiter was told %s", answer)
		}
	}
}
