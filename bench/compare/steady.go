package compare

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/base/lists"
)

// steady are the workloads that share one cluster in a system's turn.
var steady = []workload.Calls{workload.PutLeader, workload.PutSpread, workload.PutOne, workload.GetSpread, workload.GetLeader}

const (
	memory       = "resident memory of the largest member"
	freshMemory  = "freshly started, MB"
	restedMemory = "at rest after load and compaction (last round only), MB"
	updates      = "compare-and-puts of 2 KB under watchers"

	// settling is the rest before the memory of a fresh member is read.
	settling = time.Second
)

// steady returns those that were chosen.
func (s settings) steady() []workload.Calls {
	return lists.Filter(steady, func(calls workload.Calls) bool { return slices.Contains(s.workloads, calls.Name) })
}

func (t turn) measureSteady(ctx context.Context) error {
	r := t.rig
	fresh, err := r.UsageAfter(ctx, settling)
	if err := errors.Join(err, workload.CreateKeys(ctx, r)); err != nil {
		return err
	}
	// A new cluster takes puts until its heaps have grown. In a virtual machine the first
	// touch of that memory would otherwise be much of the first measurement.
	err = r.AtLeader(ctx, func(clients load.Pool) error {
		_, err := clients.Drive(ctx, r.Callers, load.Lasting(r.Duration), workload.Put(r))
		return err
	})
	if err != nil {
		return err
	}
	if err := workload.RunAll(ctx, r, t.steady()...); err != nil {
		return err
	}
	r.Results.Add(memory, freshMemory, report.MB(fresh.Resident))
	if err := r.RecordPeak(memory, "at its peak, MB"); err != nil || t.round < t.rounds || t.rest == 0 || !rival(r.System, false) {
		return err
	}
	return t.measureRest(ctx)
}

// measureRest reads memory some time after the load. It compacts first: a store
// keeps every put until then, so the faster one would hold more.
func (t turn) measureRest(ctx context.Context) error {
	return t.rig.AtLeader(ctx, func(clients load.Pool) error {
		if _, err := workload.CompactAll(ctx, clients[0]); err != nil {
			return err
		}
		t.rig.Logf("rest", "for %v", t.rest)
		rested, err := t.rig.UsageAfter(ctx, t.rest)
		if err == nil {
			t.rig.Results.Add(memory, restedMemory, report.MB(rested.Resident))
		}
		return err
	})
}

func (t turn) measureUpdates(ctx context.Context) error {
	return workload.Updates(ctx, t.rig, rig.Showing("update", updates, workload.Usual...), t.watchers)
}
