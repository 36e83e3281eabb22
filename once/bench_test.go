package once_test

import (
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/once"
)

// Client and members share the process, so the allocations are those of both.
func BenchmarkCalls(b *testing.B) {
	c := newCluster(3)
	defer c.stop()
	for _, with := range []struct {
		name    string
		options []grpc.DialOption
	}{{"plain", nil}, {"once", once.DialOptions()}} {
		client := testkit.Value(clientv3.New(clientv3.Config{Endpoints: c.endpoints, Logger: zap.NewNop(), DialOptions: with.options}))
		testkit.Value(client.Put(b.Context(), "k", "v"))
		for name, op := range map[string]clientv3.Op{"put": clientv3.OpPut("k", "v"), "get": clientv3.OpGet("k", clientv3.WithSerializable())} {
			b.Run(name+"/"+with.name, func(b *testing.B) {
				b.ReportAllocs()
				b.SetParallelism(32)
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						testkit.Value(client.Do(b.Context(), op))
					}
				})
			})
		}
		_ = client.Close()
	}
}
