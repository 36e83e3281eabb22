package kubernetes

import (
	"context"
	"math/bits"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	etcdkube "go.etcd.io/etcd/client/v3/kubernetes"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	suite "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/utils/clock"

	"github.com/synod/synod/internal/testing/testcluster"
)

// The suite keeps its objects here, and expects no other prefix.
const podsPrefix = "/pods/"

var pods = schema.GroupResource{Resource: "pods"}

func newPod() runtime.Object     { return &example.Pod{} }
func newPodList() runtime.Object { return &example.PodList{} }

// A fixture is Kubernetes' etcd3 store on a cluster of its own, with the hooks
// that the suite asks of whoever runs it.
type fixture struct {
	storage.Interface
	*transformer

	codec   *codec
	cluster *testcluster.Cluster
	client  *etcdkube.Client
	reads   *suite.KVRecorder
	lists   *suite.KubernetesRecorder
}

func newFixture(t *testing.T, flags []string) *fixture {
	f := &fixture{transformer: newTransformer(), codec: newCodec(t), cluster: startCluster(t, flags)}
	f.connect(t)

	compactor := etcd3.NewCompactor(f.client.Client, 0, clock.RealClock{}, nil)
	t.Cleanup(compactor.Stop)
	leases := etcd3.NewDefaultLeaseManagerConfig()
	leases.ReuseDurationSeconds = 1 // or an object outlives the suite's wait for its expiry
	versioner := storage.APIObjectVersioner{}
	store, err := etcd3.New(f.client, compactor, f.codec, newPod, newPodList, "", podsPrefix, pods,
		f.transformer, leases, etcd3.NewDefaultDecoder(f.codec, versioner), versioner)
	must(t, err)
	t.Cleanup(store.Close)
	f.Interface = store
	return f
}

func (f *fixture) connect(t *testing.T) {
	client, err := etcdkube.New(clientv3.Config{Endpoints: f.cluster.Endpoints(), Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	f.lists = suite.NewKubernetesRecorder(client.Kubernetes)
	f.reads = suite.NewKVRecorder(client.KV, f.lists)
	client.Kubernetes, client.KV = f.lists, f.reads
	f.client = client
}

// checkStored looks at an object as it lies in the cluster.
func (f *fixture) checkStored(ctx context.Context, t *testing.T, key string) {
	found, err := f.client.KV.Get(ctx, key)
	must(t, err)
	if len(found.Kvs) != 1 {
		t.Fatalf("%s is not in the cluster", key)
	}
	encoded, marked := strings.CutPrefix(string(found.Kvs[0].Value), valueMark)
	var pod example.Pod
	must(t, runtime.DecodeInto(f.codec, []byte(encoded), &pod))
	if !marked || pod.ResourceVersion != "" {
		t.Errorf("%s holds %q; want a marked object with no resourceVersion", key, found.Kvs[0].Value)
	}
}

// raiseRevision writes a key that is no pod.
func (f *fixture) raiseRevision(ctx context.Context, t *testing.T) int64 {
	put, err := f.client.Put(ctx, "elsewhere", "")
	must(t, err)
	return put.Header.Revision
}

// compact does as kube-apiserver's compactor. It returns once the store and every
// member know of it, since the suite's next call may go to any of them.
func (f *fixture) compact(ctx context.Context, t *testing.T, resourceVersion string) {
	revision, err := strconv.ParseInt(resourceVersion, 10, 64)
	must(t, err)
	// A call that names the wrong count of earlier compactions only learns the right one.
	for count, compacted := int64(0), int64(0); compacted != revision; {
		count, _, compacted, err = etcd3.Compact(ctx, f.client.Client, count, revision)
		must(t, err)
	}
	for _, m := range f.cluster.Members {
		must(t, m.Ready(ctx))
	}
	await(ctx, t, func() bool { return f.CompactRevision() == revision })
}

// checkCalls holds a list to one decoding of each object, and to the fewest calls
// that reach them all when each page is twice as long as the last.
func (f *fixture) checkCalls(t *testing.T, pageSize, objects uint64) {
	if decoded := f.marker.GetReadsAndReset(); decoded != objects {
		t.Errorf("the list decoded %d objects, want %d", decoded, objects)
	}
	want := uint64(1)
	if pageSize > 0 {
		want = uint64(bits.Len64((objects + pageSize - 1) / pageSize))
	}
	if calls := f.reads.GetReadsAndReset() + f.reads.GetStreamReadsAndReset(); calls != want {
		t.Errorf("the list took %d calls, want %d", calls, want)
	}
}

// podKeys is what the store estimates the size of its objects from.
func (f *fixture) podKeys(ctx context.Context) (keys []string, err error) {
	found, err := f.client.KV.Get(ctx, podsPrefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	for _, kv := range found.Kvs {
		keys = append(keys, string(kv.Key))
	}
	return keys, nil
}

func await(ctx context.Context, t *testing.T, done func() bool) {
	t.Helper()
	must(t, wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true,
		func(context.Context) (bool, error) { return done(), nil }))
}
