package etcdapi

import (
	"net/http"
	"runtime"
	"strconv"
)

// serveVars gives those of etcd's variables that have a meaning here. It leaves out the
// command line, which may hold a secret.
func (s *backend) serveVars(w http.ResponseWriter, _ *http.Request) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	now, state := s.node.Status(), "StateFollower"
	if now.IsLeader() {
		state = "StateLeader"
	}
	writeJSON(w, http.StatusOK, map[string]any{"memstats": &memory, "raft.status": map[string]any{
		"id": hexID(now.Self.ID), "lead": hexID(now.Leader.ID), "raftState": state,
		"term": now.Term, "commit": now.Decided, "applied": now.Applied,
	}})
}

// hexID writes a member's id as etcd does.
func hexID(id uint64) string { return strconv.FormatUint(id, 16) }
