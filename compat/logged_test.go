package compat

import (
	"fmt"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/tests/v3/robustness/model"
	"go.etcd.io/etcd/tests/v3/robustness/report"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/offline"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testcluster"
)

// loggedRequests kills the members, and returns the requests in their journals in the terms of etcd's model.
func loggedRequests(t *testing.T, c *testcluster.Cluster) []model.EtcdRequest {
	t.Helper()
	c.KillAll()
	var survivors []offline.Survivor
	for _, m := range c.Members {
		disk, err := host.OpenReadOnly(m.Dir)
		must(t, err)
		t.Cleanup(func() { must(t, disk.Close()) })
		survivors = append(survivors, offline.Survivor{Dir: m.Dir, Disk: disk})
	}
	s := store.New()
	log := &requestLog{t: t, TimedMachine: s, Versioned: s}
	recovered, err := offline.Recover(survivors, log, t.Context().Err)
	must(t, err)
	if recovered.Snapshot != 0 {
		t.Fatalf("a snapshot has replaced the first %d slots", recovered.Snapshot)
	}
	return log.requests
}

// A requestLog is a store that notes what it is given. It goes by the store's answer only for a new lease's id.
type requestLog struct {
	machine.TimedMachine
	machine.Versioned
	t        *testing.T
	requests []model.EtcdRequest
}

func (l *requestLog) Apply(cmd machine.Command) []byte {
	answer := l.TimedMachine.Apply(cmd)
	request, err := store.Decode(cmd.Data)
	must(l.t, err)
	note := func(r model.EtcdRequest) { l.requests = append(l.requests, r) }
	switch r := request.(type) {
	case *store.Txn:
		note(l.txnOf(r))
	case store.Op:
		note(l.txnOf(&store.Txn{Then: []store.Op{r}}))
	case *store.Compact:
		note(model.EtcdRequest{Type: model.Compact, Compact: &model.CompactRequest{Revision: r.Revision}})
	case *store.Revoke:
		note(model.EtcdRequest{Type: model.LeaseRevoke, LeaseRevoke: &model.LeaseRevokeRequest{LeaseID: r.ID}})
	case *store.Grant:
		granted, err := store.DecodeResult(answer)
		must(l.t, err)
		note(model.EtcdRequest{Type: model.LeaseGrant, LeaseGrant: &model.LeaseGrantRequest{LeaseID: granted.Lease}})
	}
	return answer
}

func (l *requestLog) txnOf(txn *store.Txn) model.EtcdRequest {
	return model.EtcdRequest{Type: model.Txn, Txn: &model.TxnRequest{
		Conditions: lists.Map(txn.If, l.conditionOf), OperationsOnSuccess: lists.Map(txn.Then, l.operationOf), OperationsOnFailure: lists.Map(txn.Else, l.operationOf),
	}}
}

func (l *requestLog) conditionOf(c store.Compare) model.EtcdCondition {
	switch {
	case c.Relation == store.Equal && c.Field == store.FieldVersion:
		return model.EtcdCondition{Key: string(c.Key), ExpectedVersion: c.Number}
	case c.Relation != store.Equal || c.Field != store.FieldModRevision:
		l.t.Fatalf("the log has a comparison that no client made: %+v", c)
	}
	return model.EtcdCondition{Key: string(c.Key), ExpectedRevision: c.Number}
}

func (l *requestLog) operationOf(op store.Op) (o model.EtcdOperation) {
	switch op := op.(type) {
	case *store.Put:
		o.Type, o.Put = model.PutOperation, model.PutOptions{Key: string(op.Key), Value: model.ToValueOrHash(string(op.Value)), LeaseID: op.Lease}
	case *store.Delete:
		o.Type, o.Delete = model.DeleteOperation, model.DeleteOptions{Key: string(op.Key)}
	case *store.Range:
		o.Type, o.Range = model.RangeOperation, model.RangeOptions{Start: string(op.Key), End: string(op.End), Limit: op.Limit, KeysOnly: op.KeysOnly}
	default:
		l.t.Fatalf("the log has an operation that no client made: %+v", op)
	}
	return o
}

// dropFailuresWithoutEffect takes from the reports the failed calls that are known to have changed nothing.
// The model would have to try each at every later point, as it can tell that only of a put. Without
// them it has fewer ways to explain a history, so it passes none that it would otherwise fail.
func dropFailuresWithoutEffect(reports []report.ClientReport, logged []model.EtcdRequest) {
	unclaimed := map[string]int{} // removals in the log that no caller was told of
	for _, request := range logged {
		unclaimed[removalOf(request)]++
	}
	for _, r := range reports {
		for _, op := range r.KeyValue {
			if op.Output.(model.MaybeEtcdResponse).Error == "" {
				unclaimed[removalOf(op.Input.(model.EtcdRequest))]--
			}
		}
	}
	for i := range reports {
		reports[i].KeyValue = slices.DeleteFunc(reports[i].KeyValue, func(op porcupine.Operation) bool {
			request, failure := op.Input.(model.EtcdRequest), op.Output.(model.MaybeEtcdResponse).Error
			removal := removalOf(request)
			// To the model, a lease whose id nobody was told does not exist.
			return failure != "" && (request.Type == model.LeaseGrant || failure == rpctypes.ErrLeaseNotFound.Error() || removal != "" && unclaimed[removal] == 0)
		})
	}
}

// removalOf describes a request that revokes a lease, or deletes keys and puts none. It returns "" for any other.
func removalOf(r model.EtcdRequest) string {
	if r.Type == model.LeaseRevoke {
		return fmt.Sprint(*r.LeaseRevoke)
	}
	if r.Type != model.Txn || r.IsRead() || slices.ContainsFunc(r.Txn.AllOperations(), func(op model.EtcdOperation) bool { return op.Type == model.PutOperation }) {
		return ""
	}
	deletes := lists.Filter(r.Txn.AllOperations(), func(op model.EtcdOperation) bool { return op.Type == model.DeleteOperation })
	return fmt.Sprint(r.Txn.Conditions, deletes)
}
