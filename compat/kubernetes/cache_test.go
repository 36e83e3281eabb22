package kubernetes

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/utils/clock"
)

// cached puts kube-apiserver's watch cache in front of the store. The cache sends
// bookmarks, and answers a consistent list by asking the cluster for progress.
func (f *fixture) cached(ctx context.Context, t *testing.T) storage.Interface {
	await(ctx, t, func() bool { return feature.DefaultFeatureSupportChecker.Supports(storage.RequestWatchProgress) })
	cache, err := cacher.NewCacherFromConfig(cacher.Config{
		Storage:             f.Interface,
		Versioner:           f.Versioner(),
		GroupResource:       pods,
		ResourcePrefix:      podsPrefix,
		EventsHistoryWindow: cacher.DefaultEventFreshDuration,
		KeyFunc:             func(pod runtime.Object) (string, error) { return storage.NamespaceKeyFunc(podsPrefix, pod) },
		GetAttrsFunc:        storage.DefaultNamespaceScopedAttr,
		NewFunc:             newPod,
		NewListFunc:         newPodList,
		Codec:               f.codec,
		Clock:               clock.RealClock{},
	})
	must(t, err)
	t.Cleanup(cache.Stop)
	must(t, cache.Wait(ctx))
	front := cacher.NewCacheDelegator(cache, f.Interface)
	t.Cleanup(front.Stop)
	return front
}

// unhurried lets a write outlast its context. One test writes under the three
// seconds that it gives its watch, and a slow machine is no fault of the store's.
type unhurried struct{ storage.Interface }

func (u unhurried) Create(ctx context.Context, key string, object, out runtime.Object, ttl uint64) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), waitTimeout)
	defer cancel()
	return u.Interface.Create(ctx, key, object, out, ttl)
}
