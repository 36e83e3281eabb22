package etcdapi

import (
	"cmp"
	"log/slog"
	"math"
	"net/http"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

const maxScrapes = 16

// newMetrics gives each server a registry of its own, as a process may run several.
func newMetrics(s *backend) (*meters, http.Handler) {
	registry := prometheus.NewRegistry()
	meters := newMeters(registry)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), stateCollector{s.Member, meters, s.codec})
	return meters, promhttp.InstrumentMetricHandler(registry, promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		ErrorLog:            slog.NewLogLogger(s.cfg.Logger.Handler(), slog.LevelWarn),
	}))
}

// A stateCollector reads the node and the store when it is scraped, and so costs
// nothing in between.
type stateCollector struct {
	*member.Member
	meters *meters
	codec  *codec
}

// Describe names nothing in advance, which Prometheus allows.
func (stateCollector) Describe(chan<- *prometheus.Desc) {}

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	now, counts := c.Node.Status(), c.Node.Metrics()
	scrape(out).consensus(now, counts)
	scrape(out).peers(now, counts)
	scrape(out).versions(now)
	scrape(out).store(c.LocalView())
	scrape(out).activity(c.Activity())
	scrape(out).clients(c.meters, c.codec)
	if compared := c.CorruptionCheck(); compared.Applies {
		scrape(out).gauge("synod_last_agreement_timestamp_seconds", "When all members last compared their states and agreed.", float64(max(compared.AgreedAt.Unix(), 0)), nil)
	}
	for _, kind := range []pb.AlarmType{pb.AlarmType_NOSPACE, pb.AlarmType_CORRUPT} {
		scrape(out).gauge("synod_alarm_raised", "Whether the alarm is raised.", truth(slices.Contains(raisedAlarms(c.Member), kind)), prometheus.Labels{"alarm": kind.String()})
	}
}

// A scrape takes the samples of one request.
type scrape chan<- prometheus.Metric

func (s scrape) consensus(now synod.Status, counts synod.Metrics) {
	s.gauge("etcd_server_version", "The etcd release that is matched.", 1, prometheus.Labels{"server_version": Version})
	s.gauge("etcd_server_id", "This member's id.", 1, prometheus.Labels{"server_id": hexID(now.Self.ID)})
	s.gauge("etcd_server_has_leader", "Whether this member knows a leader.", truth(now.Leader.Name != ""), nil)
	s.gauge("etcd_server_is_leader", "Whether this member leads.", truth(now.IsLeader()), nil)
	s.gauge("etcd_server_is_learner", "Whether this member is a learner.", truth(!now.Self.Voter && !now.Observer), nil)
	s.gauge("etcd_server_proposals_committed_total", "The highest slot known to be decided. A slot holds a batch of writes.", float64(now.Decided), nil)
	s.gauge("etcd_server_proposals_applied_total", "The highest slot applied.", float64(now.Applied), nil)
	s.gauge("synod_failures_tolerated", "How many more voters may fail. Below zero, too few answer.", float64(now.Tolerates), nil)
	s.gauge("synod_history_conflicts", "How many nodes have a history that conflicts with this member's.", float64(len(now.Conflicts)), nil)
	s.counter("etcd_server_leader_changes_seen_total", "Times that this member has learnt of a leader.", float64(counts.LeaderChanges), nil)
	s.histogram("etcd_disk_wal_fsync_duration_seconds", "Time taken to write to the journal and sync it.", counts.Syncs, nil)
}

func (s scrape) versions(now synod.Status) {
	s.gauge("etcd_cluster_version", "The minor release of etcd that is matched.", 1, prometheus.Labels{"cluster_version": strings.TrimSuffix(storageVersion, ".0")})
	s.gauge("etcd_server_go_version", "The Go release that this member was built with.", 1, prometheus.Labels{"server_go_version": runtime.Version()})
	s.gauge("synod_build_info", "This member's build of Synod.", 1, prometheus.Labels{"version": now.Release.Build})
	s.gauge("synod_cluster_version", "The cluster version that this member has applied.", float64(now.ClusterVersion), nil)
	s.gauge("synod_max_cluster_version", "The greatest cluster version that this member speaks.", float64(now.Release.MaxClusterVersion), nil)
}

func (s scrape) peers(now synod.Status, counts synod.Metrics) {
	for _, p := range now.Peers {
		labels := prometheus.Labels{"peer": p.Name}
		s.gauge("synod_peer_answers", "Whether the peer has answered lately.", truth(p.Answers), labels)
		s.gauge("synod_peer_lag_slots", "Decided slots that the peer had yet to apply at its last answer.", float64(p.Lag), labels)
	}
	for _, p := range counts.Peers {
		if m, ok := lists.Find(now.Members, func(m synod.Member) bool { return m.Name == p.Name }); ok {
			to, from := prometheus.Labels{"To": hexID(m.ID)}, prometheus.Labels{"From": hexID(m.ID)}
			s.histogram("etcd_network_peer_round_trip_time_seconds", "Round trips to a peer.", p.RoundTrips, to)
			s.counter("etcd_network_peer_sent_bytes_total", "Bytes sent to a peer.", float64(p.SentBytes), to)
			s.counter("etcd_network_peer_received_bytes_total", "Bytes received from a peer.", float64(p.ReceivedBytes), from)
			s.counter("etcd_network_peer_sent_failures_total", "Messages that could not be sent to a peer.", float64(p.SendFailures), to)
		}
	}
	for _, m := range now.Members {
		link := prometheus.Labels{"Local": hexID(now.Self.ID), "Remote": hexID(m.ID)}
		s.gauge("etcd_network_known_peers", "One for each member.", 1, link)
		if p, ok := lists.Find(now.Peers, func(p synod.PeerStatus) bool { return p.Name == m.Name }); ok {
			s.gauge("etcd_network_active_peers", "Whether the peer has answered lately.", truth(p.Answers), link)
		}
	}
}

func (s scrape) clients(m *meters, codec *codec) {
	s.counter("etcd_network_client_grpc_received_bytes_total", "Bytes of clients' requests.", float64(codec.received.Load()), nil)
	s.counter("etcd_network_client_grpc_sent_bytes_total", "Bytes of replies to clients.", float64(codec.sent.Load()), nil)
	s.counter("etcd_mvcc_range_total", "Range calls answered.", m.succeeded(pb.KV_Range_FullMethodName), nil)
	s.counter("etcd_mvcc_txn_total", "Txn calls answered.", m.succeeded(pb.KV_Txn_FullMethodName), nil)
	s.gauge("etcd_debugging_mvcc_watch_stream_total", "Open watch streams.", float64(m.watchStreams.Load()), nil)
	s.counter("etcd_debugging_mvcc_events_total", "Events sent to watchers.", float64(m.events.Load()), nil)
	s.counter("etcd_server_health_success", "Times that /health has passed.", float64(m.healthy.Load()), nil)
	s.counter("etcd_server_health_failures", "Times that /health has failed.", float64(m.unhealthy.Load()), nil)
}

func (s scrape) activity(a member.Activity) {
	s.gauge("etcd_debugging_mvcc_watcher_total", "Open watchers.", float64(a.Watchers), nil)
	s.counter("etcd_mvcc_put_total", "Puts applied.", float64(a.Puts), nil)
	s.gauge("etcd_debugging_mvcc_total_put_size_in_bytes", "Bytes of the keys and values of those puts.", float64(a.PutBytes), nil)
	s.counter("etcd_mvcc_delete_total", "Deletions applied.", float64(a.Deletes), nil)
	s.counter("etcd_debugging_lease_granted_total", "Leases granted.", float64(a.Granted), nil)
	s.counter("etcd_debugging_lease_renewed_total", "Renewals of leases.", float64(a.Renewed), nil)
	s.counter("etcd_debugging_lease_revoked_total", "Leases revoked or expired.", float64(a.Revoked+a.Expired), nil)
	s.counter("etcd_debugging_server_lease_expired_total", "Leases expired.", float64(a.Expired), nil)
}

func (s scrape) store(v *store.View) {
	// Alerts divide by the quota and compare with it, so none must not be zero.
	s.gauge("etcd_server_quota_backend_bytes", "The quota.", cmp.Or(float64(v.Quota()), math.Inf(1)), nil)
	s.gauge("synod_leases", "Leases in the store.", float64(v.LeaseCount()), nil)
	s.gauge("etcd_mvcc_db_total_size_in_bytes", "Bytes that count against the quota.", float64(v.Bytes()), nil)
	s.gauge("etcd_mvcc_db_total_size_in_use_in_bytes", "The same, as nothing is lost to fragments.", float64(v.Bytes()), nil)
	s.gauge("etcd_debugging_mvcc_current_revision", "The store's revision.", float64(v.Revision()), nil)
	s.gauge("etcd_debugging_mvcc_compact_revision", "The revision of the last compaction.", float64(max(v.Compacted(), 0)), nil)
	s.gauge("etcd_debugging_mvcc_keys_total", "Keys in the store.", float64(v.Keys()), nil)
}

func (s scrape) gauge(name, help string, value float64, labels prometheus.Labels) {
	s.sample(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) counter(name, help string, value float64, labels prometheus.Labels) {
	s.sample(prometheus.CounterValue, name, help, value, labels)
}

func (s scrape) sample(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	desc := prometheus.NewDesc(name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(desc, kind, value)
	if err != nil { // a label, which may be a peer's name, is not UTF-8
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s <- metric
}

func (s scrape) histogram(name, help string, h synod.Histogram, labels prometheus.Labels) {
	buckets := make(map[float64]uint64, len(h.Buckets))
	for bound, count := range h.Buckets {
		buckets[bound.Seconds()] = count
	}
	s <- prometheus.MustNewConstHistogram(prometheus.NewDesc(name, help, nil, labels), h.Count, h.Sum.Seconds(), buckets)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
