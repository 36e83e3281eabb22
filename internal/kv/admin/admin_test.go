package admin

import (
	"context"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/synod/synod/internal/testing/testkit"
)

// A recorder keeps the last call, and answers none.
type recorder struct {
	grpc.ClientConnInterface
	call string
}

func (r *recorder) Invoke(_ context.Context, method string, args, _ any, _ ...grpc.CallOption) error {
	r.call = method + " " + string(args.(*wrapperspb.BytesValue).Value)
	return nil
}

func TestTheBytesAreThoseOfTheLastRelease(t *testing.T) {
	var conn recorder
	testkit.Must(t, ChangeMembers(t.Context(), &conn, Change{Voters: []Peer{{"a", "http://a:1"}}, Learners: []Peer{{Name: "b"}}, Remove: []string{"c"}, DryRun: true}))
	testkit.Same(t, "a change", conn.call,
		`/synod.Members/Change {"voters":[{"name":"a","url":"http://a:1"}],"learners":[{"name":"b"}],"remove":["c"],"dry_run":true}`)

	own := testkit.Value(ReadStatus(metadata.Pairs("synod-standing-bin", `{"leader":"a","tolerates":1,"members":[{"name":"a","lag":7}]}`)))
	testkit.Same(t, "a status", []any{own.ClusterVersion, own.Leader, own.Tolerates, own.Members[0].Lag}, []any{1, "a", 1, 7})
}
