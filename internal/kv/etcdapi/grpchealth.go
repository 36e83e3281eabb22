package etcdapi

import (
	"context"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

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
	first := h.of(r.Service)
	if err := stream.Send(first); err != nil {
		return err
	}
	<-stream.Context().Done()
	if last := h.of(r.Service); last.Status != first.Status {
		_ = stream.Send(last) // the stream is ending anyway
	}
	return ended(stream.Context())
}
