package etcdapi

import (
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod/internal/kv/store"
)

// quota returns the quota in force, or 0 if there is none. It takes the node's lock.
func (s *Server) quota() (bytes int64) {
	s.node.ReadLocal(func() { bytes = s.store.Peek().Quota() })
	return bytes
}

// setQuota gives the cluster this member's quota, once. If members kept insisting,
// or each new leader did, two that disagree would move it to and fro.
func (s *Server) setQuota() {
	want := max(s.cfg.Upkeep.Quota, 0)
	s.repeat(lookInterval, func() (again bool) {
		if !s.catchUp() {
			return true
		}
		old := s.quota()
		if old == want {
			return false
		}
		switch err := s.proposeUnasked(&store.SetQuota{Bytes: want}); {
		case err == nil:
			s.cfg.Logger.Info("set the cluster's quota", "bytes", want, "was", old)
		case errors.Is(err, rpctypes.ErrGRPCPermissionDenied):
			s.cfg.Logger.Warn("only a writer can set the cluster's quota", "wanted", want, "bytes", old)
		default:
			return true
		}
		return false
	})
}
