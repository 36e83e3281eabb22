package kvclient

import (
	"context"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

func TestATimeoutReadsTheSameWhoeverNoticesIt(t *testing.T) {
	f := Flags{CommandTimeout: time.Second}
	if ours, theirs := f.Explain(context.DeadlineExceeded), f.Explain(rpctypes.ErrTimeout); ours.Error() != theirs.Error() {
		t.Errorf("the client's is %q, and the member's %q", ours, theirs)
	}
}
