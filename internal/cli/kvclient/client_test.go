package kvclient

import (
	"context"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestATimeoutReadsTheSameWhoeverNoticesIt(t *testing.T) {
	f := Flags{CommandTimeout: time.Second}
	if ours, theirs := f.Explain(context.DeadlineExceeded), f.Explain(rpctypes.ErrTimeout); ours.Error() != theirs.Error() {
		t.Errorf("the client's is %q, and the member's %q", ours, theirs)
	}
}

func TestADenialNamesTheUserAndNoPassword(t *testing.T) {
	dir := t.TempDir()
	testkit.Value(pki.Make(dir, []pki.Holder{{Name: "app", Hosts: []string{"127.0.0.1"}}}, time.Now()))
	files := pki.FilesIn(dir, "app")
	f := Flags{files: tlsFlags{certFile: files.Cert, keyFile: files.Key}}
	f.TLS = testkit.Value(f.files.load())
	for name, want := range map[string]string{"": `"app", whom --cert names`, "alice": `"alice"`, "alice:hunter2": `"alice:..."`} {
		f.user.name = name
		cause, _, _ := strings.Cut(f.Explain(rpctypes.ErrPermissionDenied).Error(), "; have root grant")
		testkit.Same(t, name, cause, "permission denied to user "+want)
	}
}
