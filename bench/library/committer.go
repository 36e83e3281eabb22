package library

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/internal/testing/testcluster"
)

// A committer gives a cluster commands that are numbered from 1.
type committer struct {
	cluster  cluster
	leader   int
	machines []*tally
	last     atomic.Uint64
}

// start bootstraps the cluster under dir, and waits for its leader.
func (c *committer) start(ctx context.Context, dir string) error {
	port, err := testcluster.FreePorts(nodeCount)
	if err != nil {
		return err
	}
	var nodes []node
	for i := range nodeCount {
		name := fmt.Sprint("n", i+1)
		c.machines = append(c.machines, new(tally))
		nodes = append(nodes, node{name, testcluster.Loopback(port + i), filepath.Join(dir, name), c.machines[i]})
	}
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	if err := c.cluster.start(ctx, nodes); err != nil {
		return err
	}
	return load.Await(ctx, load.PollInterval, load.Timeout, func() (bool, error) {
		c.leader = (c.leader + 1) % nodeCount
		return c.cluster.leads(c.leader), nil
	})
}

// load commits for a time, and then checks that every node has applied it all.
func (c *committer) load(ctx context.Context, callers int64, d time.Duration) (load.Sample, error) {
	s, err := load.Drive(ctx, int(callers), load.Lasting(d), func(ctx context.Context, _ int, _ int64) error {
		return c.cluster.commit(ctx, c.leader, numberedCommand(c.last.Add(1)))
	})
	if err != nil {
		return s, err
	}
	return s, checkTallies(ctx, c.machines, c.last.Load())
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A tally is the state machine that every library is given. It does little, but
// enough to show a command that was lost, repeated, changed or out of order.
type tally struct {
	mu    sync.Mutex // for checkTallies
	state tallyState
}

type tallyState struct {
	Count  uint64
	Sum    uint64 // of the squares of the commands' numbers
	Digest uint32 // of all their bytes, in order
}

func numberedCommand(n uint64) []byte {
	cmd := make([]byte, commandSize)
	binary.BigEndian.PutUint64(cmd, n)
	return cmd
}

// apply returns the command's place in the order.
func (t *tally) apply(cmd []byte) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, n := &t.state, binary.BigEndian.Uint64(cmd)
	s.Count, s.Sum, s.Digest = s.Count+1, s.Sum+n*n, crc32.Update(s.Digest, castagnoli, cmd)
	return binary.BigEndian.AppendUint64(nil, s.Count)
}

func (t *tally) now() tallyState {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state
}

func (t *tally) freeze() []byte {
	b, _ := binary.Append(nil, binary.BigEndian, t.now()) // its size is fixed
	return b
}

func (t *tally) restore(r io.Reader) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return binary.Read(r, binary.BigEndian, &t.state)
}

// checkTallies waits until every machine has applied the commands from 1 to last,
// and returns an error unless each ran them once, and in the same order.
func checkTallies(ctx context.Context, machines []*tally, last uint64) error {
	want := tallyState{Count: last}
	for n := range last + 1 {
		want.Sum += n * n
	}
	for i, m := range machines {
		err := load.Await(ctx, 5*time.Millisecond, load.Timeout, func() (bool, error) { return m.now().Count >= last, nil })
		got := m.now()
		if i == 0 {
			want.Digest = got.Digest
		}
		if got != want {
			return errors.Join(fmt.Errorf("node %d has applied %+v, and should have %+v", i+1, got, want), err)
		}
	}
	return nil
}
