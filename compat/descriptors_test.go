package compat

import (
	"io"
	"net"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sys/unix"
)

// TestClientsCannotTakeEveryDescriptor presses on every member with more connections than
// it may have files. Journals must still roll over, snapshots be taken, and a peer come back.
func TestClientsCannotTakeEveryDescriptor(t *testing.T) {
	if subject.Name == etcd.Name {
		t.Skip("etcd reads its limit only when it starts")
	}
	const limit = 256
	c := startThree(t, frequentSnapshots()...)
	leader := leaderOf(t, c)
	for _, m := range c.Members {
		must(t, m.Ready(bounded(t)))
		must(t, unix.Prlimit(m.Pid(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
		for range limit + 50 {
			conn, err := net.Dial("tcp", m.Endpoint)
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			_, _ = io.WriteString(conn, "GET /version HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n") // it may have been refused
		}
	}
	for range 20 {
		_, err := putRPC(bounded(t), leader.Conn, &pb.PutRequest{Key: []byte("k"), Value: make([]byte, 1<<20)})
		must(t, err)
	}
	for _, m := range c.Members {
		if !m.Running() {
			t.Fatalf("%s has exited", m.Name)
		}
	}

	leader.Kill()
	must(t, leader.Start())
	must(t, leader.Ready(bounded(t)))
}
