package deploy

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

// waitTimeout bounds every wait. It is there to end a hung test and says nothing
// about speed.
const waitTimeout = 5 * time.Minute

const checkout = "../.."

var (
	subjectName = flag.String("subject", "synod", "the store of the scenarios: synod, or etcd to test the tests")

	synod, etcd, subject testcluster.System
)

func TestMain(m *testing.M) {
	// The tests wait much, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	testcluster.Main(m, build)
}

func build(dir string) (err error) {
	if synod, err = testcluster.Synod(dir); err != nil {
		return err
	}
	if etcd, err = testcluster.Etcd(); err != nil {
		return err
	}
	var known bool
	if subject, known = map[string]testcluster.System{"synod": synod, "etcd": etcd}[*subjectName]; !known {
		return fmt.Errorf("-subject is %q; want synod or etcd", *subjectName)
	}
	return nil
}

var (
	must      = testkit.Must
	bounded   = testkit.Bounded
	freePorts = testcluster.Ports
)

// eventually calls try until it succeeds. It gives up at once if one of the
// daemons has ended.
func eventually(t *testing.T, try func() error, daemons ...*daemon) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(100 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		for _, d := range daemons {
			if !d.Running() {
				t.Fatalf("%s has ended, and: %v", d.name, err)
			}
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
