package etcdapi

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// A Dashboard is a web page about a server. It is given GET requests only.
type Dashboard interface {
	http.Handler
	// Run keeps the page's history until ctx ends.
	Run(ctx context.Context)
}

func (s *Server) routeDashboard(mux *http.ServeMux) {
	if s.cfg.Web.Dashboard != nil {
		d := s.cfg.Web.Dashboard(s)
		s.background.Go(func() { d.Run(s.Running) })
		mux.Handle("GET /ui/", http.StripPrefix("/ui", d))
	}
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
