package compat

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/testing/testcluster"
)

// Forty waiting puts of 1 MiB take a link of 12 MB/s more than three seconds, and
// 120 take it twice a lease's TTL.
func TestLeasesOutlastBulkWritesOnSlowLinks(t *testing.T) {
	if subject.Name == etcd.Name {
		t.Skip("the proxies read Synod's handshake")
	}
	for _, kind := range subjectEngines(t) {
		for _, place := range []string{"the leader", "a follower", "every member"} {
			t.Run(kind.Name+"/writers at "+place, func(t *testing.T) {
				c := start(t, testcluster.Config{System: subject, Engine: kind.Name, Size: max(3, kind.MinVoters), Proxied: true})
				switch leader := leaderOf(t, c); place {
				case "the leader":
					holdLeasesUnderLoad(t, c, 40, leader)
				case "a follower":
					holdLeasesUnderLoad(t, c, 40, c.Others(leader)[0])
				default:
					holdLeasesUnderLoad(t, c, 120, c.Members...)
				}
			})
		}
	}
}

func holdLeasesUnderLoad(t *testing.T, c *testcluster.Cluster, callers int, writers ...*testcluster.Member) {
	const ttl, holders = 5, 20
	c.Network.Throttle(12_000_000)
	loaded, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	// Each holder is etcd's client, which stops when its lease has ended, or after a TTL with no answer.
	for i := range holders {
		m := c.Members[i%len(c.Members)]
		client := newClient(t, m.Endpoint)
		lease, err := client.Grant(bounded(t), ttl)
		must(t, err)
		answers, err := client.KeepAlive(loaded, lease.ID)
		must(t, err)
		running.Go(func() {
			for open := true; open; {
				_, open = <-answers
			}
			if loaded.Err() == nil {
				t.Errorf("the holder on %s has lost its lease", m.Name)
			}
		})
	}

	var puts atomic.Int64
	for i := range callers {
		m, put := writers[i%len(writers)], &pb.PutRequest{Key: fmt.Append(nil, "bulk/", i), Value: make([]byte, 1<<20)}
		running.Go(func() {
			for loaded.Err() == nil {
				if _, err := putRPC(loaded, m.Conn, put); err == nil {
					puts.Add(1)
				}
			}
		})
	}
	<-time.After(5 * ttl * time.Second / 2)
	if t.Logf("%d puts succeeded", puts.Load()); puts.Load() == 0 {
		t.Error("the renewals have kept every put out")
	}
}
