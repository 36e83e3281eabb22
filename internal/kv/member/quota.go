package member

import (
	"errors"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/store"
)

// setQuota gives the cluster this member's quota, once. If members kept insisting,
// or each new leader did, two that disagree would move it to and fro.
func (w worker) setQuota(want int64) {
	repeat(w.running, lookInterval, func() (again bool) {
		if !w.catchUp() {
			return true
		}
		var old int64
		w.node.ReadLocal(func() { old = w.store.Peek().Quota() })
		if old == want {
			return false
		}
		switch err := w.propose(&store.SetQuota{Bytes: want}); {
		case err == nil:
			w.logger.Info("set the cluster's quota", "bytes", want, "was", old)
		case errors.Is(err, synod.ErrNotPermitted):
			w.logger.Warn("only a writer can set the cluster's quota", "wanted", want, "bytes", old)
		default:
			return true
		}
		return false
	})
}
