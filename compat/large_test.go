package compat

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod/internal/testing/testcluster"
)

const largestRequests = "--max-request-bytes=67108864"

func largePut(t *testing.T, size int) *pb.PutRequest {
	put := &pb.PutRequest{Key: []byte("large"), Value: make([]byte, size)}
	_, err := rand.NewChaCha8([32]byte{}).Read(put.Value)
	must(t, err)
	return put
}

// putPatiently tries again after a timeout, which a busy machine can cause.
func putPatiently(t *testing.T, m *testcluster.Member, put *pb.PutRequest) (err error) {
	eventually(t, "an answer to a large put", func() bool {
		_, err = putRPC(bounded(t), m.Conn, put)
		return !errors.Is(err, rpctypes.ErrGRPCTimeout)
	})
	return err
}

func wantEverywhere(t *testing.T, c *testcluster.Cluster, put *pb.PutRequest) {
	t.Helper()
	for _, m := range c.Members {
		eventually(t, m.Name+" has the value", func() bool {
			r, err := rangeRPC(bounded(t), m.Conn, &pb.RangeRequest{Key: put.Key})
			return err == nil && len(r.Kvs) == 1 && bytes.Equal(r.Kvs[0].Value, put.Value)
		})
	}
}

// raiseLimit restarts one member as the subject, with the highest limit on requests.
func raiseLimit(t *testing.T, c *testcluster.Cluster, m *testcluster.Member) {
	must(t, m.Terminate(bounded(t)))
	m.Install(subject.Binary, largestRequests)
	must(t, c.Restart(bounded(t)))
}

func TestTheLargestRequestNeedsOnlyItsOwnMembersFlag(t *testing.T) {
	onlySynod(t)
	put := largePut(t, 64<<20-100)
	for _, kind := range subjectEngines(t) {
		t.Run(kind.Name, func(t *testing.T) {
			c := start(t, testcluster.Config{System: subject, Engine: kind.Name, Size: max(3, kind.MinVoters)})
			raiseLimit(t, c, c.Members[1])
			if _, err := putRPC(bounded(t), c.Members[0].Conn, largePut(t, 3<<19)); !errors.Is(err, rpctypes.ErrGRPCRequestTooLarge) {
				t.Errorf("a member without the flag answers %v", err)
			}
			must(t, putPatiently(t, c.Members[1], put))
			c.KillAll()
			must(t, c.Restart(bounded(t)))
			wantEverywhere(t, c, put)
		})
	}
}

func TestLargeRequestsBesideTheLastRelease(t *testing.T) {
	c := start(t, testcluster.Config{System: lastRelease(t).System, Size: 3})
	upgraded, put := c.Members[0], largePut(t, 4<<20-100)
	raiseLimit(t, c, upgraded)
	must(t, putPatiently(t, upgraded, put))
	if err := putPatiently(t, upgraded, largePut(t, 4<<20)); !errors.Is(err, rpctypes.ErrGRPCRequestTooLarge) {
		t.Errorf("a request that the others could not read gives %v", err)
	}
	wantEverywhere(t, c, put)
}
