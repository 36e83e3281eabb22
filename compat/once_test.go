package compat

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/once"
)

func connectWith(t *testing.T, cfg clientv3.Config) *clientv3.Client {
	t.Helper()
	cfg.Logger = zap.NewNop()
	client, err := clientv3.New(cfg)
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// onceThrough returns the options of package once, with each attempt's error passed through see.
func onceThrough(see func(method string, err error) error) []grpc.DialOption {
	return append(once.DialOptions(), grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			return see(method, invoke(ctx, method, req, reply, conn, opts...))
		}))
}

// A swap is one acknowledged transaction that replaced the value of a shared key.
type swap struct {
	wrote, replaced string
	version         int64 // that it made
}

// swappers is a load whose results, if each write runs once and gets its own,
// form one chain.
type swappers struct {
	t       *testing.T
	workers sync.WaitGroup
	stop    atomic.Bool
	counts  []*atomic.Int64

	mu    sync.Mutex
	swaps []swap
}

type committer func(client *clientv3.Client, op clientv3.Op) (*clientv3.TxnResponse, error)

// startSwappers gives each member a client that leaves it out, so that some writes
// always go through a follower.
func startSwappers(t *testing.T, c *testcluster.Cluster, options []grpc.DialOption, commit committer) *swappers {
	s := &swappers{t: t}
	t.Cleanup(func() { s.stop.Store(true); s.workers.Wait() })
	for i := range c.Members {
		client := connectWith(t, clientv3.Config{Endpoints: slices.Delete(c.Endpoints(), i, i+1), DialOptions: options})
		for range 4 {
			count, worker := new(atomic.Int64), len(s.counts)
			s.counts = append(s.counts, count)
			s.workers.Go(func() {
				for !s.stop.Load() && s.swap(client, commit, fmt.Sprint(worker, "/", count.Load())) {
					count.Add(1)
				}
			})
		}
	}
	return s
}

func (s *swappers) swap(client *clientv3.Client, commit committer, value string) bool {
	r, err := commit(client, clientv3.OpPut("shared", value, clientv3.WithPrevKV()))
	if err != nil {
		s.t.Errorf("writing %s: %v", value, err)
		return false
	}
	prev := r.Responses[0].GetResponsePut().PrevKv
	s.mu.Lock()
	defer s.mu.Unlock()
	s.swaps = append(s.swaps, swap{value, string(prev.GetValue()), prev.GetVersion() + 1})
	return true
}

// advance waits until every worker has begun and finished some writes.
func (s *swappers) advance() {
	var goals []int64
	for _, count := range s.counts {
		goals = append(goals, count.Load()+5)
	}
	for i, count := range s.counts {
		eventually(s.t, "every writer goes on", func() bool { return count.Load() >= goals[i] || s.t.Failed() })
	}
}

func (s *swappers) through(c *testcluster.Cluster, harm injury, victim *testcluster.Member, how testcluster.Cut) {
	s.advance()
	began := time.Now()
	must(s.t, harm.inflict(target{victim, c.Others(victim), c.Network, how}))
	s.advance()
	s.t.Logf("%s at %s (a cut would %s): every writer had gone on after %.1fs", harm.name, victim.Name, how, time.Since(began).Seconds())
	c.Network.Heal()
	if victim.Running() {
		must(s.t, victim.Resume())
	}
	must(s.t, c.Restart(bounded(s.t)))
}

// finish returns how many more writes ran than were acknowledged.
func (s *swappers) finish(m *testcluster.Member) (extra int64) {
	s.stop.Store(true)
	s.workers.Wait()
	r, err := newClient(s.t, m.Endpoint).Get(bounded(s.t), "shared")
	must(s.t, err)
	return r.Kvs[0].Version - int64(len(s.swaps))
}

func (s *swappers) wantOneChain() {
	slices.SortFunc(s.swaps, func(a, b swap) int { return cmp.Compare(a.version, b.version) })
	var last swap
	for _, next := range s.swaps {
		if next.version != last.version+1 || next.replaced != last.wrote {
			s.t.Fatalf("%+v is followed by %+v", last, next)
		}
		last = next
	}
}

func TestOnceThroughFaults(t *testing.T) {
	needSynod(t)
	for _, kind := range subjectEngines(t) {
		t.Run(kind.Name, func(t *testing.T) {
			c := start(t, testcluster.Config{System: subject, Engine: kind.Name, Size: max(3, kind.MinVoters), Proxied: true, Flags: frequentSnapshots()})
			var retries atomic.Int64
			options := onceThrough(func(_ string, err error) error {
				if err != nil {
					retries.Add(1)
				}
				return err
			})
			s := startSwappers(t, c, options, func(client *clientv3.Client, op clientv3.Op) (*clientv3.TxnResponse, error) {
				ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
				defer cancel()
				return client.Txn(ctx).Then(op).Commit()
			})
			for i, harm := range injuries {
				cuts := []testcluster.Cut{testcluster.Stall, testcluster.Reset}
				s.through(c, harm, leaderOf(t, c), cuts[i%2])
				s.through(c, harm, c.Others(leaderOf(t, c))[0], cuts[(i+1)%2])
			}
			stays := c.Members[0]
			if kind.Name != "pbft" { // its voters are fixed
				leaves := leaderOf(t, c)
				stays = c.Others(leaves)[0]
				id, err := leaves.Status(bounded(t))
				must(t, err)
				_, err = newClient(t, stays.Endpoint).MemberRemove(bounded(t), id.Header.MemberId)
				must(t, err)
				eventually(t, "the removed member stops", func() bool { return !leaves.Running() })
				s.advance()
			}
			extra := s.finish(stays)
			t.Logf("%d writes, %d retries, %d ran twice", len(s.swaps), retries.Load(), extra)
			if extra != 0 || retries.Load() == 0 {
				t.Error("want some retries, and no write to run twice")
			}
			s.wantOneChain()
		})
	}
}

// This is the control: the same load and one of the same faults, with plain retries.
func TestNaiveRetriesRunTwice(t *testing.T) {
	needSynod(t)
	c := start(t, testcluster.Config{System: subject, Size: 3, Proxied: true})
	s := startSwappers(t, c, nil, func(client *clientv3.Client, op clientv3.Op) (r *clientv3.TxnResponse, err error) {
		for r == nil && t.Context().Err() == nil {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			r, err = client.Txn(ctx).Then(op).Commit()
			cancel()
		}
		return r, cmp.Or(err, t.Context().Err())
	})
	deaf := injuries[slices.IndexFunc(injuries, func(i injury) bool { return i.name == "nothing gets in" })]
	s.through(c, deaf, c.Others(leaderOf(t, c))[0], testcluster.Stall)
	extra := s.finish(c.Members[0])
	t.Logf("%d writes, %d ran twice", len(s.swaps), extra)
	if extra <= 0 {
		t.Error("no write ran twice, so the faults prove nothing about package once")
	}
}

// putLosingTheReply puts a key through package once, loses the first reply that
// reports success, and returns the key's version and the put's error.
func putLosingTheReply(t *testing.T, cfg clientv3.Config) (int64, error) {
	var lost bool
	cfg.DialOptions = onceThrough(func(method string, err error) error {
		if err == nil && !lost && strings.HasSuffix(method, "/Put") {
			lost = true
			return status.Error(codes.Unavailable, "the connection broke")
		}
		return err
	})
	client, ctx := connectWith(t, cfg), bounded(t)
	_, putErr := client.Put(ctx, "key", "value")
	r, err := client.Txn(ctx).Then(clientv3.OpPut("other", ""), clientv3.OpGet("key")).Commit()
	must(t, err)
	return r.Responses[1].GetResponseRange().Kvs[0].Version, putErr
}

func TestOnceRetriesNothingOnEtcd(t *testing.T) {
	c := start(t, testcluster.Config{System: etcd, Size: 1})
	version, err := putLosingTheReply(t, clientv3.Config{Endpoints: c.Endpoints()})
	if version != 1 || status.Code(err) != codes.Unavailable {
		t.Errorf("the put ran %d times, and returned %v", version, err)
	}
}

func TestOnceOverMutualTLS(t *testing.T) {
	needSynod(t)
	port := testcluster.Ports(t, 2)
	dir, url := t.TempDir(), "https://"+testcluster.Loopback(port)
	certs := filepath.Join(dir, "certs")
	runProgram(t, exec.Command(subject.Binary, "certs", "--dir", certs, "n1=127.0.0.1", "--client", "app")).says(`(?s).*app\.crt.*`)
	runProgram(t, exec.Command(subject.Binary, "serve", "--name", "n1", "--data-dir", filepath.Join(dir, "n1"), "--certs-dir", certs,
		"--listen-client-urls", url, "--listen-peer-urls", "https://"+testcluster.Loopback(port+1))).prints("is ready")
	own, err := pki.LoadPair(pki.CertFile(certs, "app"), pki.KeyFile(certs, "app"))
	must(t, err)
	cas, err := pki.LoadPool(pki.CAFile(certs))
	must(t, err)
	version, err := putLosingTheReply(t, clientv3.Config{Endpoints: []string{url}, TLS: &tls.Config{Certificates: []tls.Certificate{own}, RootCAs: cas}})
	if version != 1 || err != nil {
		t.Errorf("the put ran %d times, and returned %v", version, err)
	}

	wary := connectWith(t, clientv3.Config{Endpoints: []string{url}, TLS: &tls.Config{Certificates: []tls.Certificate{own}}, DialOptions: once.DialOptions()})
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := wary.Put(brief, "key", "value"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a put to a member that the client does not trust returned %v", err)
	}
}
