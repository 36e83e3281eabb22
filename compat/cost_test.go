package compat

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"

	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	listedKeys      = 20_000
	listedValueSize = 1000
	// mostResident bounds the member that is called, and mostBystander whatever only applies.
	mostResident  = 500e6
	mostBystander = 200e6
)

// A lister sends one transaction that puts a key, and reads 20 MB.
type lister func(ctx context.Context, m *testcluster.Member) error

func listByGRPC(ctx context.Context, m *testcluster.Member) error {
	list := &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: []byte("d/"), RangeEnd: []byte("d0")}}}
	r, err := pb.NewKVClient(m.Conn).Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{putOp(&pb.PutRequest{Key: []byte("k")}), list}})
	if err == nil && len(r.Responses[1].GetResponseRange().Kvs) != listedKeys {
		err = fmt.Errorf("a reply has %d keys", len(r.Responses[1].GetResponseRange().Kvs))
	}
	return err
}

func listByJSON(ctx context.Context, m *testcluster.Member) error {
	const body = `{"success": [{"request_put": {"key": "aw=="}}, {"request_range": {"key": "ZC8=", "range_end": "ZDA="}}]}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+m.Endpoint+"/v3/kv/txn", strings.NewReader(body))
	if err != nil {
		return err
	}
	r, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = r.Body.Close() }()
	n, err := io.Copy(io.Discard, r.Body)
	if err == nil && n < listedKeys*listedValueSize {
		err = fmt.Errorf("a reply has status %d and %d bytes", r.StatusCode, n)
	}
	return err
}

func writeListed(t *testing.T, m *testcluster.Member) {
	t.Helper()
	for first := 0; first < listedKeys; first += 100 {
		txn := &pb.TxnRequest{}
		for i := range 100 {
			txn.Success = append(txn.Success, putOp(&pb.PutRequest{Key: fmt.Append(nil, "d/", first+i), Value: bytes.Repeat([]byte("x"), listedValueSize)}))
		}
		_, err := txnRPC(bounded(t), m.Conn, txn)
		must(t, err)
	}
}

func putAlone(ctx context.Context, m *testcluster.Member) error {
	_, err := putRPC(ctx, m.Conn, &pb.PutRequest{Key: []byte("k")})
	return err
}

// burst makes many calls at once at the first member, and checks what that cost each.
// It measures for at least the length of window, and returns for how long it did.
func burst(t *testing.T, c *testcluster.Cluster, what string, calls int, call lister, window time.Duration) time.Duration {
	t.Helper()
	began, over := time.Now(), time.After(window)
	var before []time.Duration
	for _, m := range c.Members {
		usage, err := m.Usage()
		must(t, err)
		before = append(before, usage.CPU)
	}
	group, ctx := errgroup.WithContext(bounded(t))
	for range calls {
		group.Go(func() error { return call(ctx, c.Members[0]) })
	}
	must(t, group.Wait())
	<-over
	took := time.Since(began)
	for i, m := range c.Members {
		must(t, m.Ready(bounded(t)))
		usage, err := m.Usage()
		must(t, err)
		wantResident(t, m.Name+" in "+what, usage.PeakResident, usage.CPU-before[i], i == 0)
	}
	return took
}

func wantResident(t *testing.T, who string, peak int64, cpu time.Duration, called bool) {
	t.Helper()
	t.Logf("%s: %d MB at most, %v of CPU", who, peak/1e6, cpu.Round(time.Millisecond))
	if peak > mostResident || !called && peak > mostBystander {
		t.Errorf("%s took %d MB", who, peak/1e6)
	}
}

// wantCheapRecovery samples the command as it runs, since the peak that Linux reports
// for a child that has ended includes its parent's.
func wantCheapRecovery(t *testing.T, dir string) {
	t.Helper()
	p := testcluster.Launch(t, exec.Command(subject.Binary, "snapshot", "recover", "--from", dir, "--save", filepath.Join(t.TempDir(), "saved")))
	var last testcluster.Usage
	for ; p.Running(); time.Sleep(time.Millisecond) {
		if usage, err := p.Usage(); err == nil && usage.PeakResident > 0 {
			last = usage
		}
	}
	must(t, p.Wait(bounded(t)))
	wantResident(t, "snapshot recover", last.PeakResident, last.CPU, false)
}

func TestListingsInTransactionsCostOneMemberAndLittleMemory(t *testing.T) {
	if subject.Name != "synod" {
		t.Skip("etcd builds every reply at once")
	}
	for name, each := range map[string]struct {
		flags []string
		calls int
		list  lister
	}{
		"gRPC":         {nil, 200, listByGRPC},
		"held version": {[]string{"--hold-version"}, 200, listByGRPC},
		"JSON":         {nil, 40, listByJSON},
	} {
		t.Run(name, func(t *testing.T) {
			c := startThree(t, each.flags...)
			writeListed(t, c.Members[0])
			// Heartbeats cost more than so few puts, so the two are measured for equally long.
			took := burst(t, c, "the listings", each.calls, each.list, 0)
			burst(t, c, "the puts alone", each.calls, putAlone, took)

			c.KillAll()
			wantCheapRecovery(t, c.Members[0].Dir)
			must(t, c.Restart(bounded(t)))
			for _, m := range c.Members {
				usage, err := m.Usage()
				must(t, err)
				wantResident(t, m.Name+" in a restart", usage.PeakResident, usage.CPU, false)
			}
		})
	}
}
