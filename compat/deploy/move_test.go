package deploy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/testing/testcluster"
)

func TestKubernetesMovesFromEtcd(t *testing.T) {
	t.Parallel()
	old := testcluster.Run(t, testcluster.Config{System: etcd, Size: 1})
	api := newAPIServer(t)
	api.start(t, old.Endpoints(), "")
	watchFrom := populate(t, api, old.Members[0])
	before := settledObjects(t, api, old.Members[0])
	for _, name := range []string{"v1 Event shop/opened", "example.com/v1 Widget shop/first", "rbac.authorization.k8s.io/v1 ClusterRole /admin"} {
		if before[name] == nil {
			t.Fatalf("%s is not among the %d objects to be moved", name, len(before))
		}
	}

	api.Kill()
	snapshot := filepath.Join(t.TempDir(), "etcd.db")
	etcdctl, err := testcluster.Tool("go.etcd.io/etcd/etcdctl/v3")
	must(t, err)
	run(t, etcdctl, "--endpoints", old.Members[0].Endpoint, "--dial-timeout=1m", "snapshot", "save", snapshot)
	old.KillAll()
	api.start(t, importAndStart(t, snapshot), "")

	// Whole objects are compared, with their uid and resourceVersion.
	if diff := cmp.Diff(before, objects(t, api)); diff != "" {
		t.Errorf("the objects differ (-etcd +synod):\n%s", diff)
	}
	t.Logf("%d objects moved", len(before))

	// One watch has etcd's last changes, and then Synod's first.
	watch := api.shell.start(t, "the watch", api.argv("get", "--raw", "/api/v1/namespaces/shop/secrets?watch=1&resourceVersion="+watchFrom)...)
	watch.awaitLog(t, `"DELETED"`)
	api.kubectl(t, "label", "secret", "binary", "--namespace=shop", "store=synod", "--overwrite")
	api.kubectl(t, "create", "secret", "generic", "new", "--namespace=shop")
	watch.awaitLog(t, `"name":"new"`)
	watch.Kill()
	events := shell{input: watch.Output()}.run(t, "jq", "-j", `"\(.type) \(.object.metadata | "\(.name) \(.labels.store)"), "`)
	if want := "MODIFIED binary etcd, DELETED doomed null, MODIFIED binary synod, ADDED new null, "; events != want {
		t.Errorf("the watch saw %q, want %q", events, want)
	}
}

// populate makes objects, changes and deletes some, and returns a resourceVersion
// from before the changes.
func populate(t *testing.T, api *apiServer, store *testcluster.Member) string {
	api.given(read(t, "testdata/objects.yaml")).run(t, api.argv("create", "--filename=-")...)
	const widget = `{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "first", "namespace": "shop"}, "teeth": 12}`
	eventually(t, func() error {
		_, err := api.given(widget).try(t, api.argv("create", "--filename=-")...)
		return err
	}, api.daemon)
	revision := revisionOf(t, store)
	// The store of a cluster in use has been compacted.
	_, err := pb.NewKVClient(store.Conn).Compact(bounded(t), &pb.CompactionRequest{Revision: revision})
	must(t, err)
	api.kubectl(t, "label", "secret", "binary", "--namespace=shop", "store=etcd")
	api.kubectl(t, "delete", "secret", "doomed", "--namespace=shop")
	return fmt.Sprint(revision)
}

func revisionOf(t *testing.T, store *testcluster.Member) int64 {
	status, err := store.Status(bounded(t))
	must(t, err)
	return status.Header.Revision
}

// settledObjects lists the objects once the server's own controllers have come to rest.
func settledObjects(t *testing.T, api *apiServer, store *testcluster.Member) (found map[string]object) {
	eventually(t, func() error {
		revision := revisionOf(t, store)
		if found = objects(t, api); revisionOf(t, store) != revision {
			return errors.New("kube-apiserver is still writing")
		}
		return nil
	}, api.daemon)
	return found
}

type object = map[string]any

// objects returns every stored object of every kind, by its kind and name.
func objects(t *testing.T, api *apiServer) map[string]object {
	kinds := strings.Fields(api.kubectl(t, "api-resources", "--verbs=list", "--output=name"))
	// These are not stored: to list them is to probe the rest of a control plane.
	kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == "componentstatuses" })
	list := api.kubectl(t, "get", strings.Join(kinds, ","), "--all-namespaces", "--show-managed-fields", "--output=json")
	found := map[string]object{}
	for _, o := range decode[struct{ Items []object }](t, list).Items {
		metadata := o["metadata"].(object)
		namespace, _ := metadata["namespace"].(string)
		found[fmt.Sprintf("%s %s %s/%s", o["apiVersion"], o["kind"], namespace, metadata["name"])] = o
	}
	return found
}

// importAndStart makes three members from a snapshot of etcd.
func importAndStart(t *testing.T, snapshot string) (endpoints []string) {
	here := shell{dir: t.TempDir()}
	seats, founders := threeSeats(t, "http://")
	var members []*daemon
	for _, s := range seats {
		here.run(t, synod.Binary, "snapshot", "import", snapshot, "--name", s.name, "--data-dir", s.name, "--initial-cluster", founders)
		members = append(members, here.start(t, s.name, s.command(synod, founders)...))
		endpoints = append(endpoints, strings.TrimPrefix(s.client, "http://"))
	}
	for _, m := range members {
		m.awaitLog(t, "is ready")
	}
	return endpoints
}
