package storesim

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// checkWrites feeds the agreed history to a model, and returns the model. The
// cluster has seen to it that each caller was told what the history says.
func (c *client) checkWrites() *model {
	truth := newModel()
	truth.mostAlarms, truth.expiryStep = c.mostAlarms, c.expiryStep
	c.Replay(func(command *cluster.Command, applied machine.Command) {
		if command == nil {
			truth.advance(applied.Time)
			return
		}
		before := truth.revision()
		if c.checkWrite(truth, command, applied.Slot); truth.revision() > before {
			c.authors[truth.revision()] = command
		}
	})
	return truth
}

// checkWrite has the model apply a command, or the transaction that the command is a form
// of. It compares with that the command's result, and each reply that was made of it.
func (c *client) checkWrite(truth *model, command *cluster.Command, slot uint64) {
	result, _ := command.Result()
	got, req, replies := decode(result), c.requests[command], []reply(nil)
	if t := c.transactionOf[command]; t != nil {
		req, replies = t.op, t.replies
	}
	truth.slot = slot
	want := truth.apply(req, got.Lease)
	for _, r := range replies {
		if !r.answer.equal(want) {
			c.Violate(Results, "%s replied to the %T in slot %d with %v, and a naive store gives %v", r.member, req, slot, r.answer, want)
		}
	}
	stripped := req != c.requests[command]
	if want.refusal == nil && (errors.Is(got.refusal, store.ErrOutline) || got.refusal == nil && stripped) {
		got, want = answer{Result: outlineOf(req, got.Result)}, answer{Result: outlineOf(req, want.Result)}
	}
	if !got.equal(want) {
		c.Violate(Results, "the %T in slot %d gave %v, and a naive store gives %v", req, slot, got, want)
	}
}

// outlineOf leaves out of a result what an outline does not tell.
func outlineOf(req store.Request, res store.Result) store.Result {
	res.KVs = nil
	switch req := req.(type) {
	case *store.Range:
		res.Count, res.More = 0, false
	case *store.Txn:
		ops := req.Else
		if res.Succeeded {
			ops = req.Then
		}
		res.Results = slices.Clone(res.Results)
		for i := range min(len(ops), len(res.Results)) {
			res.Results[i] = outlineOf(ops[i], res.Results[i])
		}
	}
	return res
}

func (c *client) checkReads(truth *model) {
	for _, r := range c.reads {
		if errors.Is(r.answer.refusal, store.ErrCompacted) {
			c.Count(PathReadCompacted)
		}
		if want := r.expected(truth); !r.answer.equal(want) {
			c.Violate(Results, "%s, at revision %d, read %s as %v, and a naive store gives %v", r.member, r.revision, r.describe(), r.answer, want)
		}
	}
}

func (r *read) describe() string {
	if r.txn != nil {
		return fmt.Sprintf("a transaction of %d compares and %d ranges", len(r.txn.If), len(r.txn.Then)+len(r.txn.Else))
	}
	return fmt.Sprintf("%s with revision %d", describeSpan(r.query.Span), r.query.Revision)
}

func (r *read) expected(truth *model) answer {
	switch {
	case r.revision > truth.revision():
		return answer{refusal: store.ErrFutureRevision}
	case r.txn == nil:
		return r.expectedOf(r.query, truth)
	}
	ops, succeeded := truth.choose(r.txn, r.revision)
	res := store.Result{Revision: r.revision, Succeeded: succeeded}
	for _, op := range ops {
		inner := r.expectedOf(op.(*store.Range), truth)
		if inner.refusal != nil {
			return inner
		}
		res.Results = append(res.Results, inner.Result)
	}
	return answer{Result: res}
}

// expectedOf allows for compactions, which do not raise the revision: the read may
// have come before or after those that were made at its own.
func (r *read) expectedOf(q *store.Range, truth *model) answer {
	seen := r.revision - 1
	if errors.Is(r.answer.refusal, store.ErrCompacted) {
		seen = r.revision
	}
	switch {
	case q.Revision > r.revision:
		return answer{refusal: store.ErrFutureRevision}
	case q.Revision > 0 && q.Revision < truth.compacted(seen):
		return answer{refusal: store.ErrCompacted}
	}
	return answer{Result: truth.read(q, r.revision)}
}

func (a answer) equal(b answer) bool {
	return errors.Is(a.refusal, b.refusal) && sameResult(a.Result, b.Result)
}

func sameResult(a, b store.Result) bool {
	return a.Revision == b.Revision && a.Count == b.Count && a.More == b.More && a.Succeeded == b.Succeeded &&
		a.Lease == b.Lease && a.TTL == b.TTL &&
		slices.EqualFunc(a.KVs, b.KVs, sameKV) && slices.EqualFunc(a.Results, b.Results, sameResult)
}

func sameKV(a, b store.KeyValue) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Lease == b.Lease &&
		a.CreateRevision == b.CreateRevision && a.ModRevision == b.ModRevision && a.Version == b.Version
}

func (a answer) String() string {
	if a.refusal != nil {
		return fmt.Sprintf("%q", a.refusal)
	}
	parts := []string{fmt.Sprintf("revision %d, count %d, more %t, succeeded %t, lease %d, TTL %d", a.Revision, a.Count, a.More, a.Succeeded, a.Lease, a.TTL)}
	parts = append(parts, lists.Map(a.KVs, describeKV)...)
	for _, inner := range a.Results {
		parts = append(parts, answer{Result: inner}.String())
	}
	return "{" + strings.Join(parts, "; ") + "}"
}

func describeKV(kv store.KeyValue) string {
	switch {
	case kv.Key == nil:
		return "nothing"
	case kv.Version == 0:
		return fmt.Sprintf("%s deleted in revision %d", kv.Key, kv.ModRevision)
	}
	return fmt.Sprintf("%s=%s in revision %d (version %d since %d, lease %d)", kv.Key, kv.Value, kv.ModRevision, kv.Version, kv.CreateRevision, kv.Lease)
}

func describeSpan(span store.Span) string {
	if len(span.End) == 0 {
		return fmt.Sprintf("%q", span.Key)
	}
	return fmt.Sprintf("%q to %q", span.Key, span.End)
}
