package meshio

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/synod/synod/mesh"
)

type fixedSource struct{}

func (fixedSource) Estimate() mesh.Estimate {
	return mesh.Estimate{Settled: true, Nodes: 4, Quantities: []mesh.Quantity{
		{Name: `say "°C"`, Mean: 2.5, Sum: 12.5, Weight: 5, Count: 3, Min: -1, Max: 7},
	}}
}

func (fixedSource) Status() mesh.Status {
	return mesh.Status{
		Sent: 11, Unsent: 12, Received: 13, Malformed: 1, Forged: 2, Replayed: 3, Strangers: 4,
		Links: []mesh.Link{{Neighbour: mesh.Neighbour{Name: "b\xff"}, State: mesh.Up, Loss: 0.25}},
	}
}

// samples scrapes a node, and returns the lines that are not comments.
func samples(t *testing.T, method mesh.Method) (lines []string) {
	feed, _ := newTestFeed(0, io.Discard)
	for _, input := range []string{"1", "2", "oops"} {
		feed.take(ownSensor, []byte(input))
	}
	response := httptest.NewRecorder()
	Metrics(fixedSource{}, method, feed).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	body := response.Body.String()
	if problems, err := promlint.New(strings.NewReader(body)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("Prometheus objects: %v, %v", problems, err)
	}
	for line := range strings.Lines(body) {
		if sample, ok := strings.CutPrefix(line, "synod_mesh_"); ok {
			lines = append(lines, strings.TrimSpace(sample))
		}
	}
	return lines
}

func TestMetricsOfTree(t *testing.T) {
	const want = `inputs_skipped_total 1
inputs_taken_total 2
link_loss_ratio{neighbour="b�"} 0.25
link_up{neighbour="b�"} 1
maximum{quantity="say \"°C\""} 7
mean{quantity="say \"°C\""} 2.5
messages_dropped_total{cause="forged"} 2
messages_dropped_total{cause="malformed"} 1
messages_dropped_total{cause="replayed"} 3
messages_dropped_total{cause="stranger"} 4
messages_received_total 13
messages_sent_total 11
messages_unsent_total 12
minimum{quantity="say \"°C\""} -1
nodes 4
readings{quantity="say \"°C\""} 3
settled 1
sum_of_readings{quantity="say \"°C\""} 12.5
sum_of_weights{quantity="say \"°C\""} 5
truncated 0`
	if got := strings.Join(samples(t, mesh.Tree), "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestMetricsLeaveOutWhatTheMethodDoesNotGive(t *testing.T) {
	for method, has := range map[mesh.Method]map[string]bool{
		mesh.Flow: {"mean": true, "settled": true, "nodes": false, "minimum": false},
		mesh.Lock: {"mean": true, "settled": false, "nodes": false, "minimum": false},
	} {
		lines := samples(t, method)
		for name, want := range has {
			if slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, name) }) != want {
				t.Errorf("under %s, whether there is %s should be %v", method, name, want)
			}
		}
	}
}
