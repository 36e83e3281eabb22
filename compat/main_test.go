package compat

import (
	"cmp"
	"flag"
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

const waitTimeout = testkit.Timeout

var (
	subjectName = flag.String("subject", "synod", "the system under test: synod, or etcd to test the tests")
	engineName  = flag.String("engine", "", "Synod's engine in every test; by default some tests try each, and the rest use the first")

	subject, etcd testcluster.System
	etcdctlBinary string
	sharedDir     string // lasts as long as the tests
)

func TestMain(m *testing.M) { testcluster.Main(m, build) }

func build(dir string) (err error) {
	sharedDir = dir
	if etcd, err = testcluster.Etcd(); err != nil {
		return err
	}
	if etcdctlBinary, err = testcluster.Tool("go.etcd.io/etcd/etcdctl/v3"); err != nil {
		return err
	}
	switch *subjectName {
	case "synod":
		subject, err = testcluster.Synod(dir)
	case "etcd":
		subject = etcd
	default:
		err = fmt.Errorf("-subject is %q; want synod or etcd", *subjectName)
	}
	return err
}

var (
	must       = testkit.Must
	bounded    = testkit.Bounded
	eventually = testkit.Eventually
)

// start runs a cluster until the test ends, on the engine of the flag unless cfg has one.
func start(t *testing.T, cfg testcluster.Config) *testcluster.Cluster {
	t.Helper()
	if cfg.System.Name == subject.Name {
		cfg.Engine = cmp.Or(cfg.Engine, *engineName)
	}
	return testcluster.Run(t, cfg)
}

// startThree runs three members of the system under test.
func startThree(t *testing.T, flags ...string) *testcluster.Cluster {
	t.Helper()
	return start(t, testcluster.Config{System: subject, Size: 3, Flags: flags})
}

// frequentSnapshots returns flags under which even a short test takes
// snapshots and releases its log.
func frequentSnapshots() []string {
	if subject.Name == "etcd" {
		return []string{"--snapshot-count=200", "--snapshot-catchup-entries=100"}
	}
	return []string{"--snapshot-after=65536"}
}

func leaderOf(t *testing.T, c *testcluster.Cluster) *testcluster.Member {
	t.Helper()
	leader, err := c.Leader(bounded(t))
	must(t, err)
	return leader
}

func newClient(t *testing.T, endpoints ...string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}
