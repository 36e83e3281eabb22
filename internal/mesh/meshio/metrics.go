package meshio

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/synod/synod/mesh"
)

// maxScrapes is how many requests for the metrics are served at once.
const maxScrapes = 8

// A Source is what the metrics describe, such as a [mesh.Node].
type Source interface {
	Estimate() mesh.Estimate
	Status() mesh.Status
}

// Metrics serves GET /metrics. The values are read at each request, so a quantity
// or a neighbour that has gone leaves no series behind.
func Metrics(node Source, method mesh.Method, feed *Feed) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{node, method, feed})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	return mux
}

type collector struct {
	node   Source
	method mesh.Method
	feed   *Feed
}

// Describe sends nothing, since which series there are depends on the network.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	s := scrape(metrics)
	s.estimate(c.node.Estimate(), c.method)
	s.status(c.node.Status())
	taken, skipped := c.feed.Counts()
	s.counter("inputs_taken", "Lines and messages whose readings were taken.", taken)
	s.counter("inputs_skipped", "Lines and messages that were skipped as bad.", skipped)
}

type scrape chan<- prometheus.Metric

func (s scrape) estimate(e mesh.Estimate, method mesh.Method) {
	if method != mesh.Lock {
		s.gauge("settled", "Whether the node knows of nothing that is still changing.", oneIf(e.Settled))
		s.gauge("truncated", "Whether the network has too many quantities.", oneIf(e.Truncated))
	}
	if method == mesh.Tree {
		s.gauge("nodes", "Nodes in the network, relays included.", float64(e.Nodes))
	}
	for _, q := range e.Quantities {
		s.gauge("mean", "The weighted mean of the network's readings.", q.Mean, "quantity", q.Name)
		if method == mesh.Tree {
			s.gauge("minimum", "The least reading.", q.Min, "quantity", q.Name)
			s.gauge("maximum", "The greatest reading.", q.Max, "quantity", q.Name)
			s.gauge("readings", "Nodes that have a reading.", float64(q.Count), "quantity", q.Name)
			s.gauge("sum_of_readings", "The sum of weight times value.", q.Sum, "quantity", q.Name)
			s.gauge("sum_of_weights", "The sum of the readings' weights.", q.Weight, "quantity", q.Name)
		}
	}
}

func (s scrape) status(status mesh.Status) {
	s.counter("messages_sent", "Messages sent to neighbours.", status.Sent)
	s.counter("messages_unsent", "Messages given up, as the neighbour could not be reached.", status.Unsent)
	s.counter("messages_received", "Messages received, the dropped ones included.", status.Received)
	for cause, count := range map[string]uint64{
		"malformed": status.Malformed, "forged": status.Forged, "replayed": status.Replayed, "stranger": status.Strangers,
	} {
		s.counter("messages_dropped", "Messages received and dropped.", count, "cause", cause)
	}
	for _, l := range status.Links {
		s.gauge("link_up", "Whether each end hears the other.", oneIf(l.State == mesh.Up), "neighbour", l.Neighbour.Name)
		s.gauge("link_loss_ratio", "The share of the neighbour's messages that are lost.", l.Loss, "neighbour", l.Neighbour.Name)
	}
}

func (s scrape) gauge(name, help string, value float64, label ...string) {
	s.add(name, help, prometheus.GaugeValue, value, label)
}

func (s scrape) counter(name, help string, value uint64, label ...string) {
	s.add(name+"_total", help, prometheus.CounterValue, float64(value), label)
}

// add sends one sample. Its label is a name and a value, or nothing.
func (s scrape) add(name, help string, kind prometheus.ValueType, value float64, label []string) {
	var names, values []string
	if len(label) > 0 {
		names, values = label[:1], []string{strings.ToValidUTF8(label[1], "\ufffd")}
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("synod_mesh_"+name, help, names, nil), kind, value, values...)
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
