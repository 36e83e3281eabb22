package compat

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/tests/v3/robustness/client"
	"go.etcd.io/etcd/tests/v3/robustness/identity"
	"go.etcd.io/etcd/tests/v3/robustness/model"
	"go.etcd.io/etcd/tests/v3/robustness/report"
	"go.etcd.io/etcd/tests/v3/robustness/traffic"
	"go.etcd.io/etcd/tests/v3/robustness/validate"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"golang.org/x/time/rate"

	"github.com/synod/synod/internal/testing/testcluster"
)

// etcd's own clients make these histories, and etcd's own model judges them: the calls for
// linearizability, and the reads of old revisions and the watches against the log.
func TestHistoriesPassEtcdsModel(t *testing.T) {
	needSynod(t)
	// The search for a linearization doubles with each delete of unknown outcome. So a call is to
	// fail for a fault and not for a busy machine, and each history has only a few faults.
	traffic.RequestTimeout = 2 * time.Second
	const faults = 3
	random := rand.New(rand.NewPCG(*firstSeed, 0))
	for _, kind := range subjectEngines(t) {
		for range *rounds {
			order := random.Perm(len(injuries))
			for i, name := range []string{"etcd", "kubernetes"} {
				clients := map[string]traffic.Traffic{"etcd": traffic.EtcdPutDeleteLease, "kubernetes": traffic.Kubernetes}[name]
				t.Run(kind.Name+"/"+name, func(t *testing.T) {
					c := start(t, testcluster.Config{System: subject, Engine: kind.Name, Size: max(3, kind.MinVoters), Proxied: true})
					r := startRecording(t, c, clients)
					n := nemesis{t, c, r.advance, random}
					for _, injury := range order[i*faults:][:faults] {
						n.strike(injuries[injury], random.IntN(4) > 0)
					}
					c.KillAll()
					must(t, c.Restart(bounded(t)))
					r.advance(30)
					judge(t, validate.Config{ExpectRevisionUnique: clients.ExpectUniqueRevision()}, r.finish(), loggedRequests(t, c))
				})
			}
		}
	}
}

// A recording is a set of clients at work, who note all that they ask and are told.
type recording struct {
	t       *testing.T
	cluster *testcluster.Cluster
	callers *client.ClientSet
	calling sync.WaitGroup
	stop    func()
	writes  atomic.Int64 // that were acknowledged to writeSteadily

	// Each member has a watcher of every key, which goes on until it has seen lastRevision.
	watchers     *client.ClientSet
	lastRevision chan int64
	watched      chan error
}

func startRecording(t *testing.T, c *testcluster.Cluster, clients traffic.Traffic) *recording {
	ids, began, finish := identity.NewIDProvider(), time.Now(), make(chan struct{})
	r := &recording{
		t: t, cluster: c, callers: client.NewSet(ids, began), stop: sync.OnceFunc(func() { close(finish) }),
		watchers: client.NewSet(ids, began), lastRevision: make(chan int64, 1), watched: make(chan error, 1),
	}
	t.Cleanup(func() {
		r.stop()
		close(r.lastRevision)
		r.calling.Wait()
		r.callers.Close()
		r.watchers.Close()
	})
	ctx, quiet, endpoints := t.Context(), zap.NewNop(), c.Endpoints()
	must(t, traffic.CheckEmptyDatabaseAtStart(ctx, quiet, endpoints, r.callers))
	go func() {
		r.watched <- client.CollectClusterWatchEvents(ctx, client.CollectClusterWatchEventsParam{
			Lg: quiet, Endpoints: endpoints, MaxRevisionChan: r.lastRevision, ClientSet: r.watchers,
		})
	}()

	calls, watches := traffic.KeyValueMedium, traffic.WatchDefault
	limiter := rate.NewLimiter(rate.Limit(calls.MaximalQPS), calls.BurstableQPS)
	keys, objects := traffic.NewKeyStore(10, "key"), traffic.NewKubernetesStorage()
	must(t, traffic.SimulateKeyValueTraffic(ctx, &r.calling, &calls, endpoints, r.callers, clients, traffic.RunTrafficLoopParam{
		QPSLimiter: limiter, IDs: ids, LeaseIDStorage: identity.NewLeaseIDStorage(), KeyStore: keys, Storage: objects, Finish: finish,
		NonUniqueRequestConcurrencyLimiter: traffic.NewConcurrencyLimiter(calls.MaxNonUniqueRequestConcurrency),
	}))
	must(t, traffic.SimulateWatchTraffic(ctx, &r.calling, &watches, endpoints, r.callers, clients, traffic.RunWatchLoopParam{
		Config: watches, QPSLimiter: limiter, KeyStore: keys, Storage: objects, Finish: finish, Logger: quiet,
	}))
	must(t, traffic.SimulateCompactionTraffic(ctx, &r.calling, &traffic.CompactionDefault, endpoints, r.callers, clients, traffic.RunCompactLoopParam{
		Period: traffic.CompactionDefault.Period, Finish: finish,
	}))
	for _, m := range c.Members {
		writer := r.newClient(m.Endpoint)
		r.calling.Go(func() { r.writeSteadily(writer, ids, finish) })
	}
	r.advance(30)
	return r
}

func (r *recording) newClient(endpoints ...string) *client.RecordingClient {
	c, err := r.callers.NewClient(endpoints)
	must(r.t, err)
	return c
}

// writeSteadily makes the writes by which the test tells that the cluster works.
func (r *recording) writeSteadily(writer *client.RecordingClient, ids identity.Provider, finish <-chan struct{}) {
	for ticks := time.Tick(25 * time.Millisecond); ; {
		select {
		case <-finish:
			return
		case <-ticks:
		}
		ctx, cancel := context.WithTimeout(r.t.Context(), traffic.RequestTimeout)
		if _, err := writer.Put(ctx, "pulse", fmt.Sprint(ids.NewRequestID())); err == nil {
			r.writes.Add(1)
		}
		cancel()
	}
}

func (r *recording) advance(n int64) { awaitWrites(r.t, &r.writes, n) }

// finish ends the history with a write that succeeds, as the model requires, and waits until each member's watcher has it.
func (r *recording) finish() []report.ClientReport {
	r.stop()
	r.calling.Wait()
	last := r.newClient(r.cluster.Endpoints()...)
	eventually(r.t, "the last write succeeds", func() bool {
		reply, err := last.Put(bounded(r.t), "pulse", fmt.Sprint(r.callers.IdentityProvider().NewRequestID()))
		if err == nil {
			r.lastRevision <- reply.Header.Revision
		}
		return err == nil
	})
	select {
	case err := <-r.watched:
		must(r.t, err)
	case <-time.After(waitTimeout):
		r.t.Fatal("some member's watcher never got the last write")
	}
	return slices.Concat(r.callers.Reports(), r.watchers.Reports())
}

func judge(t *testing.T, cfg validate.Config, reports []report.ClientReport, logged []model.EtcdRequest) {
	t.Helper()
	calls, failed, events := 0, 0, 0
	for _, r := range reports {
		for _, op := range r.KeyValue {
			if calls++; op.Output.(model.MaybeEtcdResponse).Error != "" {
				failed++
			}
		}
		for _, watch := range r.Watch {
			for _, response := range watch.Responses {
				events += len(response.Events)
			}
		}
	}
	dropFailuresWithoutEffect(reports, logged)
	began := time.Now()
	result := validate.ValidateAndReturnVisualize(zaptest.NewLogger(t, zaptest.Level(zap.ErrorLevel)), cfg, reports, logged, 5*time.Minute)
	t.Logf("%d calls, of which %d failed, %d events and %d logged requests, judged in %v", calls, failed, events, len(logged), time.Since(began))
	must(t, result.Error())
	// A check that was left out gives no error.
	for _, check := range []validate.Result{result.Linearization.Result, result.Watch, result.Serializable} {
		if check.Status != validate.Success {
			t.Errorf("not every check was made: linearizability %q, watches %q, old revisions %q", result.Linearization, result.Watch, result.Serializable)
		}
	}
}
