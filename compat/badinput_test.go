package compat

import (
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/synod/synod/internal/testing/testcluster"
)

// The differential test sends only what its types can express. These are bytes
// that are no request at all. The errors' texts are the protobuf library's.
func TestMalformedRequestsGetEtcdsCode(t *testing.T) {
	ours := start(t, testcluster.Config{System: subject, Size: 1}).Members[0]
	theirs := start(t, testcluster.Config{System: etcd, Size: 1}).Members[0]
	ctx := bounded(t)
	for _, method := range []string{pb.KV_Put_FullMethodName, pb.KV_Txn_FullMethodName, pb.KV_Range_FullMethodName} {
		for _, malformed := range []string{"\xff", "\x0a\x7fshort", "\x00\x00"} {
			var request emptypb.Empty
			request.ProtoReflect().SetUnknown([]byte(malformed))
			got := ours.Conn.Invoke(ctx, method, &request, &emptypb.Empty{})
			want := theirs.Conn.Invoke(ctx, method, &request, &emptypb.Empty{})
			if got == nil || status.Code(got) != status.Code(want) {
				t.Errorf("%s with %q gave %v; etcd gives %v", method, malformed, got, want)
			}
		}
	}
	must(t, ours.Ready(ctx))
}
