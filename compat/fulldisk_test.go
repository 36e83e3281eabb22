package compat

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/testing/testcluster"
)

const diskSize = 512 << 20

// smallDisk mounts a tmpfs and returns its path. The mount lives in the
// namespace of a child, so it needs no privilege and vanishes with the test.
func smallDisk(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c",
		`mount -t tmpfs -o size="$1" tmpfs "$0" && echo mounted && exec sleep infinity`, dir, fmt.Sprint(diskSize))
	r, w, err := os.Pipe()
	must(t, err)
	cmd.Stdout, cmd.Stderr = w, w
	holder, err := testcluster.Spawn(cmd)
	must(t, err)
	t.Cleanup(holder.Kill)
	must(t, w.Close())
	line, err := bufio.NewReader(r).ReadString('\n')
	must(t, r.Close())
	if line != "mounted\n" {
		t.Fatalf("cannot mount a tmpfs in a user namespace: %q, %v", line, err)
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.Pid(), dir)
}

// fill grows a file until it takes all of its disk's free space but spare bytes.
func fill(t *testing.T, path string, spare int64) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	must(t, err)
	size, err := f.Seek(0, io.SeekEnd)
	must(t, err)
	for block := make([]byte, 1<<20); err == nil; {
		var n int
		n, err = f.Write(block)
		size += int64(n)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	must(t, errors.Join(f.Truncate(size-spare), f.Close()))
}

// writeUntilRefused goes on with the bulk puts from the given one, and returns
// the number of the first that fails.
func writeUntilRefused(t *testing.T, m *testcluster.Member, from int) int {
	t.Helper()
	for i := from; i <= diskSize/bulkValueSize; i++ {
		ctx, cancel := context.WithTimeout(t.Context(), callTimeout)
		_, err := putRPC(ctx, m.Conn, bulkPut(i))
		cancel()
		if err != nil {
			return i
		}
	}
	t.Fatal("more was acknowledged than the disk can hold")
	return 0
}

// takeReserves puts a folder in the place of each member's reserve, which it then cannot make again.
func takeReserves(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	for _, m := range c.Members {
		reserve := filepath.Join(m.Dir, host.ReserveName)
		eventually(t, "the reserve is gone", func() bool { return errors.Join(os.RemoveAll(reserve), os.Mkdir(reserve, 0o700)) == nil })
	}
}

// growLog makes a large write that NOSPACE does not refuse, and that changes nothing.
func growLog(t *testing.T, m *testcluster.Member) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, _ = pb.NewKVClient(m.Conn).DeleteRange(ctx, &pb.DeleteRangeRequest{Key: make([]byte, 1<<20)}) // the member may have stopped
}

func TestFullDiskLosesNothing(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint("members=", size), func(t *testing.T) {
			disk := smallDisk(t)
			c := start(t, testcluster.Config{System: subject, Size: size, DataDir: disk, Flags: frequentSnapshots()})
			acknowledged := writeBulk(t, c.Members[0], 1<<20)
			// The disk runs out at a different point of the work each time.
			for round, spare := range []int64{0, 0, 5 << 20} {
				ballast, unguarded := filepath.Join(disk, "ballast"), round > 0
				if unguarded {
					takeReserves(t, c)
				}
				fill(t, ballast, spare)
				leader := leaderOf(t, c)
				acknowledged = writeUntilRefused(t, leader, acknowledged)
				eventually(t, "a member says that the disk is full", func() bool {
					if !unguarded {
						return strings.Contains(c.LogTails(), "the disk is nearly full") || strings.Contains(c.LogTails(), syscall.ENOSPC.Error())
					}
					fill(t, ballast, 0) // the alarm may have come first
					growLog(t, leader)
					return strings.Contains(c.LogTails(), syscall.ENOSPC.Error())
				})
				c.KillAll()
				must(t, os.Remove(ballast))
				must(t, c.Restart(bounded(t)))
				for _, m := range c.Members {
					wantBulk(t, m, acknowledged)
				}
				eventually(t, "the alarms are cleared", func() bool {
					r, err := pb.NewMaintenanceClient(leaderOf(t, c).Conn).Alarm(bounded(t), &pb.AlarmRequest{})
					return err == nil && len(r.Alarms) == 0
				})
			}
			writeBulk(t, c.Members[0], 1<<20)
			wantEqualContents(t, c)
		})
	}
}

func wantBulk(t *testing.T, m *testcluster.Member, count int) {
	t.Helper()
	ctx := bounded(t)
	for i := range count {
		want := bulkPut(i)
		r, err := rangeRPC(ctx, m.Conn, &pb.RangeRequest{Key: want.Key})
		must(t, err)
		if len(r.Kvs) != 1 || !bytes.Equal(r.Kvs[0].Value, want.Value) {
			t.Fatalf("%s lost put %d of the %d that were acknowledged", m.Name, i, count)
		}
	}
}
