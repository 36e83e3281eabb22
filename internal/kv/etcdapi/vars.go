package etcdapi

import (
	"net/http"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
)

// serveVars gives those of etcd's variables that have a meaning here. It leaves out the
// command line, which may hold a secret.
func (s *backend) serveVars(w http.ResponseWriter, _ *http.Request) {
	now, state := s.node.Status(), "StateFollower"
	if now.IsLeader() {
		state = "StateLeader"
	}
	writeJSON(w, http.StatusOK, map[string]any{"memstats": memStats(), "raft.status": map[string]any{
		"id": hexID(now.Self.ID), "lead": hexID(now.Leader.ID), "raftState": state,
		"term": now.Term, "commit": now.Decided, "applied": now.Applied,
	}})
}

const (
	heapObjects  = "/memory/classes/heap/objects:bytes"
	heapUnused   = "/memory/classes/heap/unused:bytes"
	heapFree     = "/memory/classes/heap/free:bytes"
	heapReleased = "/memory/classes/heap/released:bytes"
	heapStacks   = "/memory/classes/heap/stacks:bytes"
	tinyAllocs   = "/gc/heap/tiny/allocs:objects"
)

// memStatSums has, for fields of runtime.MemStats, the metrics of which each is the sum.
var memStatSums = map[string][]string{
	"Alloc":        {heapObjects},
	"TotalAlloc":   {"/gc/heap/allocs:bytes"},
	"Sys":          {"/memory/classes/total:bytes"},
	"Mallocs":      {"/gc/heap/allocs:objects", tinyAllocs},
	"Frees":        {"/gc/heap/frees:objects", tinyAllocs},
	"HeapAlloc":    {heapObjects},
	"HeapSys":      {heapObjects, heapUnused, heapFree, heapReleased},
	"HeapIdle":     {heapFree, heapReleased},
	"HeapInuse":    {heapObjects, heapUnused},
	"HeapReleased": {heapReleased},
	"HeapObjects":  {"/gc/heap/objects:objects"},
	"StackInuse":   {heapStacks},
	"StackSys":     {heapStacks, "/memory/classes/os-stacks:bytes"},
	"GCSys":        {"/memory/classes/metadata/other:bytes"},
	"OtherSys":     {"/memory/classes/other:bytes"},
	"NextGC":       {"/gc/heap/goal:bytes"},
	"NumGC":        {"/gc/cycles/total:gc-cycles"},
	"NumForcedGC":  {"/gc/cycles/forced:gc-cycles"},
}

// memStats does without runtime.ReadMemStats, which would let any caller stop the world.
func memStats() map[string]uint64 {
	var samples []metrics.Sample
	var fields []string // of each sample
	for field, names := range memStatSums {
		for _, name := range names {
			samples, fields = append(samples, metrics.Sample{Name: name}), append(fields, field)
		}
	}
	metrics.Read(samples)
	var gc debug.GCStats
	debug.ReadGCStats(&gc)
	stats := map[string]uint64{"LastGC": uint64(gc.LastGC.UnixNano()), "PauseTotalNs": uint64(gc.PauseTotal)}
	for i, sample := range samples {
		stats[fields[i]] += sample.Value.Uint64()
	}
	return stats
}

// hexID writes a member's id as etcd does.
func hexID(id uint64) string { return strconv.FormatUint(id, 16) }
