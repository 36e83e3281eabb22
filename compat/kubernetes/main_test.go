package kubernetes

import (
	"flag"
	"fmt"
	"io"
	"os"
	"testing"

	"google.golang.org/grpc/grpclog"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

const waitTimeout = testkit.Timeout

var (
	subjectName = flag.String("subject", "synod", "the system under test: synod, or etcd to test the tests")
	engineName  = flag.String("engine", "", "Synod's engine")

	subject testcluster.System
)

func TestMain(m *testing.M) {
	// Or each dial of a member that is still starting is logged.
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, os.Stderr))
	// The tests mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	testcluster.Main(m, build)
}

func build(dir string) (err error) {
	switch *subjectName {
	case "synod":
		subject, err = testcluster.Synod(dir)
	case "etcd":
		subject, err = testcluster.EtcdOf("..") // which keeps its server out of this module
	default:
		err = fmt.Errorf("-subject is %q; want synod or etcd", *subjectName)
	}
	return err
}

var (
	must    = testkit.Must
	bounded = testkit.Bounded
)

// startCluster runs the fewest members that can lose one, until the test ends.
func startCluster(t *testing.T, flags []string) *testcluster.Cluster {
	t.Helper()
	cfg := testcluster.Config{System: subject, Size: 3, Engine: *engineName, Flags: flags}
	if cfg.Engine == "pbft" {
		cfg.Size = 4
	}
	return testcluster.Run(t, cfg)
}
