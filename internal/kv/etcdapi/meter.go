package etcdapi

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// writeMethods are the calls that count as etcd's proposals.
var writeMethods = []string{
	pb.KV_Put_FullMethodName, pb.KV_DeleteRange_FullMethodName, pb.KV_Txn_FullMethodName, pb.KV_Compact_FullMethodName,
	pb.Lease_LeaseGrant_FullMethodName, pb.Lease_LeaseRevoke_FullMethodName,
}

// watchedMethods have their series from the start. A dashboard subtracts those of streams,
// and shows no rate of failures while it has no series for one.
var watchedMethods = []string{
	pb.KV_Range_FullMethodName, pb.KV_Put_FullMethodName, pb.KV_Txn_FullMethodName, pb.Watch_Watch_FullMethodName, pb.Lease_LeaseKeepAlive_FullMethodName,
}

// meters count and time the gRPC calls, the refused ones included.
type meters struct {
	started, handled *prometheus.CounterVec
	seconds          *prometheus.HistogramVec
	pendingWrites    prometheus.Gauge
	failedWrites     prometheus.Counter

	watchStreams, events atomic.Int64
	healthy, unhealthy   atomic.Int64 // answers to /health

	// byMethod does not change once serving begins. Any other method's series appear with its
	// first call, and from then on a call that succeeds looks up no labels.
	byMethod map[string]func() *meter
}

// A meter is one method's part of the meters.
type meter struct {
	started, succeeded prometheus.Counter
	handled            *prometheus.CounterVec // by code
	seconds            prometheus.Observer    // nil for a stream
	writes             bool
}

func newMeters(registry *prometheus.Registry) *meters {
	labels := []string{"grpc_type", "grpc_service", "grpc_method"}
	m := &meters{
		started: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "grpc_server_started_total", Help: "Calls begun."}, labels),
		handled: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "grpc_server_handled_total", Help: "Calls ended, by status code."},
			slices.Concat(labels, []string{"grpc_code"})),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "grpc_server_handling_seconds", Help: "Time taken by unary calls.",
			Buckets: slices.Concat([]float64{.00025, .0005, .001, .0025}, prometheus.DefBuckets),
		}, labels),
		pendingWrites: prometheus.NewGauge(prometheus.GaugeOpts{Name: "etcd_server_proposals_pending", Help: "Clients' writes in progress."}),
		failedWrites: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "etcd_server_proposals_failed_total", Help: "Clients' writes that timed out, or met no leader or too many requests.",
		}),
		byMethod: map[string]func() *meter{},
	}
	registry.MustRegister(m.started, m.handled, m.seconds, m.pendingWrites, m.failedWrites)
	return m
}

// cover must be given every service before the first call.
func (m *meters) cover(services map[string]grpc.ServiceInfo) {
	for service, info := range services {
		for _, method := range info.Methods {
			m.byMethod[fullName(service, method)] = sync.OnceValue(func() *meter { return m.newMeter(service, method) })
		}
	}
	for _, name := range watchedMethods {
		if meter, ok := m.byMethod[name]; ok {
			meter().handled.WithLabelValues(codes.Unavailable.String())
		}
	}
}

// succeeded returns how many calls of a method have.
func (m *meters) succeeded(method string) float64 {
	var sample dto.Metric
	_ = m.byMethod[method]().succeeded.Write(&sample) // a counter cannot fail
	return sample.GetCounter().GetValue()
}

func fullName(service string, method grpc.MethodInfo) string {
	return "/" + service + "/" + method.Name
}

func (m *meters) newMeter(service string, method grpc.MethodInfo) *meter {
	labels := prometheus.Labels{"grpc_type": callType(method), "grpc_service": service, "grpc_method": method.Name}
	one := &meter{
		started: m.started.With(labels), handled: m.handled.MustCurryWith(labels),
		writes: slices.Contains(writeMethods, fullName(service, method)),
	}
	one.succeeded = one.handled.WithLabelValues(codes.OK.String())
	if !method.IsClientStream && !method.IsServerStream {
		one.seconds = m.seconds.With(labels)
	}
	return one
}

func callType(method grpc.MethodInfo) string {
	switch {
	case method.IsClientStream && method.IsServerStream:
		return "bidi_stream"
	case method.IsClientStream:
		return "client_stream"
	case method.IsServerStream:
		return "server_stream"
	}
	return "unary"
}

func (m *meter) end(err error) {
	if err == nil {
		m.succeeded.Inc()
		return
	}
	worded, ok := status.FromError(err)
	if !ok {
		worded = status.FromContextError(err) // as gRPC will
	}
	m.handled.WithLabelValues(worded.Code().String()).Inc()
}

// calls meters next.
func (m *meters) calls(next grpc.UnaryServerInterceptor) grpc.UnaryServerInterceptor {
	epoch := time.Now() // Since reads one clock, where Now reads two
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		meter, began := m.byMethod[info.FullMethod](), time.Since(epoch)
		meter.started.Inc()
		if meter.writes {
			m.pendingWrites.Inc()
			defer m.pendingWrites.Dec()
		}
		reply, err := next(ctx, req, info, handle)
		meter.seconds.Observe((time.Since(epoch) - began).Seconds())
		meter.end(err)
		if err != nil && meter.writes && clusterFailed(err) {
			m.failedWrites.Inc()
		}
		return reply, err
	}
}

// clusterFailed tells a write that the cluster did not get through from one that
// was wrong in itself.
func clusterFailed(err error) bool {
	return status.Code(err) == codes.Unavailable || errors.Is(err, rpctypes.ErrGRPCRequestTooManyRequests) ||
		rpctypes.ErrorDesc(err) == rpctypes.ErrTimeout.Error() // see unrepeatable
}

func (m *meters) streams(next grpc.StreamServerInterceptor) grpc.StreamServerInterceptor {
	return func(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		meter := m.byMethod[info.FullMethod]()
		meter.started.Inc()
		if info.FullMethod == pb.Watch_Watch_FullMethodName {
			m.watchStreams.Add(1)
			defer m.watchStreams.Add(-1)
			stream = meteredWatch{stream, &m.events}
		}
		err := next(srv, stream, info, handle)
		meter.end(err)
		return err
	}
}

type meteredWatch struct {
	grpc.ServerStream
	events *atomic.Int64
}

func (w meteredWatch) SendMsg(reply any) error {
	w.events.Add(int64(reply.(*encoded).events))
	return w.ServerStream.SendMsg(reply)
}

// Traffic counts the reads and writes that a server has ended since it began.
type Traffic struct {
	Reads, Writes uint64
	// Failed counts the writes that the cluster did not get through.
	Failed uint64
	// Within says, for each of several bounds, how many reads and writes took no longer.
	Within map[time.Duration]uint64
}

// Traffic reads the meters, at no cost to the calls that they count.
func (s *Server) Traffic() Traffic {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.meters.seconds, s.meters.failedWrites)
	families, _ := registry.Gather() // these two collectors cannot fail
	t := Traffic{Within: map[time.Duration]uint64{}}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			switch method := "/" + labels["grpc_service"] + "/" + labels["grpc_method"]; {
			case method == pb.KV_Range_FullMethodName:
				t.Reads += metric.GetHistogram().GetSampleCount()
			case slices.Contains(writeMethods, method):
				t.Writes += metric.GetHistogram().GetSampleCount()
			default:
				t.Failed += uint64(metric.GetCounter().GetValue()) // zero for a histogram
				continue
			}
			for _, bucket := range metric.GetHistogram().GetBucket() {
				t.Within[time.Duration(bucket.GetUpperBound()*float64(time.Second))] += bucket.GetCumulativeCount()
			}
		}
	}
	return t
}
