package etcdapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// A check is one named condition of /livez or /readyz. The names are etcd's.
type check struct {
	name string
	run  func(context.Context) error
}

// probes answer a monitor's questions about a member's health.
type probes struct {
	*member.Session
	meters *meters
	closed func() error
}

// liveness has nothing that a restart would not mend, such as a lost quorum or a quarantine.
func (s probes) liveness() []check {
	return []check{{"serializable_read", func(ctx context.Context) error { return s.tryRead(ctx, true) }}}
}

func (s probes) readiness() []check {
	return append(s.liveness(),
		check{"linearizable_read", func(ctx context.Context) error { return s.tryRead(ctx, false) }},
		check{"data_corruption", func(context.Context) error {
			if slices.Contains(raisedAlarms(s.Member), pb.AlarmType_CORRUPT) {
				return errors.New("alarm activated: CORRUPT")
			}
			return context.Cause(s.Member.Node.Serving())
		}},
		check{"non_learner", func(context.Context) error {
			if !outlook(s.Member.Node).Self.Voter {
				return errors.New("not supported for learner")
			}
			return nil
		}},
	)
}

func (s probes) tryRead(ctx context.Context, serializable bool) error {
	if err := s.Running.Err(); err != nil {
		return rpctypes.Error(memberError(err))
	}
	if serializable {
		s.Member.Node.ReadLocal(func() {})
		return nil
	}
	if !s.Member.HasLeader() {
		return rpctypes.ErrNoLeader
	}
	// A deadline of its own lets the wait end when the prober gives up.
	ctx, cancel := context.WithTimeout(ctx, s.RequestTimeout)
	defer cancel()
	return rpctypes.Error(cmp.Or(memberError(s.CatchUp(ctx)), s.closed()))
}

func raisedAlarms(m *member.Member) (kinds []pb.AlarmType) {
	return lists.Map(m.Alarms(), func(a store.Alarm) pb.AlarmType { return alarmMember(a).Alarm })
}

// routeChecks serves all the checks at path, and each alone below it.
func routeChecks(mux *http.ServeMux, path string, checks []check) {
	mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		excluded := func(c check) bool { return slices.Contains(r.URL.Query()["exclude"], c.name) }
		runChecks(w, r, slices.DeleteFunc(slices.Clone(checks), excluded)...)
	})
	for _, c := range checks {
		mux.HandleFunc("GET "+path+"/"+c.name, func(w http.ResponseWriter, r *http.Request) { runChecks(w, r, c) })
	}
}

func runChecks(w http.ResponseWriter, r *http.Request, checks ...check) {
	var report strings.Builder
	failed := false
	for _, c := range checks {
		if err := c.run(r.Context()); err != nil {
			failed = true
			fmt.Fprintf(&report, "[-]%s failed: %v\n", c.name, err)
		} else {
			fmt.Fprintf(&report, "[+]%s ok\n", c.name)
		}
	}
	if failed {
		http.Error(w, report.String(), http.StatusServiceUnavailable)
		return
	}
	if !r.URL.Query().Has("verbose") {
		report.Reset()
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintf(w, "%sok\n", &report) // the client has gone
}

func (s probes) serveHealth(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	reason, code := s.ailment(r.Context(), query["exclude"], query.Get("serializable") == "true"), http.StatusOK
	if reason != "" {
		code = http.StatusServiceUnavailable
		s.meters.unhealthy.Add(1)
	} else {
		s.meters.healthy.Add(1)
	}
	writeJSON(w, code, map[string]string{"health": fmt.Sprint(reason == ""), "reason": reason})
}

// ailment returns etcd's words for what is wrong, if anything is.
func (s probes) ailment(ctx context.Context, excludedAlarms []string, serializable bool) string {
	for _, kind := range raisedAlarms(s.Member) {
		switch {
		case slices.Contains(excludedAlarms, kind.String()):
		case kind == pb.AlarmType_NOSPACE, kind == pb.AlarmType_CORRUPT:
			return "ALARM " + kind.String()
		default:
			return "ALARM UNKNOWN"
		}
	}
	switch err := cmp.Or(context.Cause(s.Member.Node.Serving()), s.tryRead(ctx, serializable)); {
	case errors.Is(err, rpctypes.ErrNoLeader):
		return "RAFT NO LEADER"
	case err != nil:
		return "RANGE ERROR:" + err.Error()
	}
	return ""
}

// healthService is gRPC's own health protocol. It says that the server as a whole,
// whose name is "", is serving unless it has stopped, or its node has or is in quarantine.
type healthService struct {
	healthpb.UnimplementedHealthServer
	running context.Context
	serving func() context.Context
}

func (h healthService) of(service string) *healthpb.HealthCheckResponse {
	switch {
	case service != "":
		return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVICE_UNKNOWN}
	case h.running.Err() != nil || h.serving().Err() != nil:
		return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_NOT_SERVING}
	}
	return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}
}

func (h healthService) Check(_ context.Context, r *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	if r.Service != "" {
		return nil, status.Error(codes.NotFound, "unknown service")
	}
	return h.of(""), nil
}

func (h healthService) List(context.Context, *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	return &healthpb.HealthListResponse{Statuses: map[string]*healthpb.HealthCheckResponse{"": h.of("")}}, nil
}

// Watch gets its last word in before the stream ends, which the stock service
// would leave to a race.
func (h healthService) Watch(r *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	first := h.of(r.Service) // r may be large, so it is not held
	if err := stream.Send(first); err != nil {
		return err
	}
	<-stream.Context().Done()
	if last := h.of(""); first.Status != healthpb.HealthCheckResponse_SERVICE_UNKNOWN && last.Status != first.Status {
		_ = stream.Send(last) // the stream is ending anyway
	}
	return ended(stream.Context())
}
