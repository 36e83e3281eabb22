package cli

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/topology"
)

var wholeLab = flag.Bool("whole-lab", false, "follow every half-hour of the Intel lab, not every fourth")

// TestMeshFollowsTheIntelLab runs a process for each of the lab's 54 motes. The first
// 50 get a row of its 144 half-hourly temperatures, and the rest are relays. After
// each set of readings, every live node has to show the exact totals of its part.
func TestMeshFollowsTheIntelLab(t *testing.T) {
	data := os.Getenv("SYNOD_TEST_DATA")
	if data == "" {
		t.Skip("SYNOD_TEST_DATA is not set")
	}
	lab := newLab(t, filepath.Join(data, "intel"))
	if lab.graph.Len() != 54 || len(lab.rows) != 50 || len(lab.rows[0]) != 144 {
		t.Fatalf("the lab has %d motes and %d rows", lab.graph.Len(), len(lab.rows))
	}
	// The second outage takes all of one mote's neighbours, and so cuts the network.
	scattered, ring := []int{0, 9, 22, 34, 52}, lab.graph.Neighbours(15)
	kills := map[int][]int{24: scattered, 72: ring}
	starts := map[int][]int{0: lab.graph.Parts()[0], 48: scattered, 96: ring}
	mostParts := 0
	for step := range lab.rows[0] {
		if step%4 != 0 && !*wholeLab {
			continue
		}
		lab.kill(kills[step]...)
		lab.start(starts[step]...)
		if step == 120 { // too quickly for the neighbours to miss them
			lab.kill(scattered...)
			lab.start(scattered...)
		}
		mostParts = max(mostParts, lab.follow(step))
	}
	if mostParts < 2 {
		t.Error("the network was never cut")
	}
	for _, m := range lab.motes {
		m.terminate(t)
	}
}

type lab struct {
	t     *testing.T
	graph *topology.Graph
	rows  [][]string
	flags []string
	motes []*mote // nil while dead
}

type mote struct {
	meshChild
	log testkit.Log

	mu     sync.Mutex
	output []byte // from the start of the last whole line
}

// labResult is what the test expects of a line.
type labResult struct {
	Settled    bool
	Nodes      int
	Quantities struct{ Temperature labTotals }
}

type labTotals struct {
	Mean, Min, Max, Sum float64
	Count               int
}

// newLab writes the lab's topology again with addresses, and a key.
func newLab(t *testing.T, dir string) *lab {
	graph, err := topology.Load(filepath.Join(dir, "intel_7m.dot"))
	testkit.Must(t, err)
	table, err := os.ReadFile(filepath.Join(dir, "temperature.csv"))
	testkit.Must(t, err)
	rows, err := csv.NewReader(bytes.NewReader(table)).ReadAll()
	testkit.Must(t, err)
	port := testcluster.Ports(t, graph.Len())

	var dot strings.Builder
	for node, name := range graph.Names() {
		fmt.Fprintf(&dot, "%s [addr=%q]\n", name, testcluster.Loopback(port+node))
	}
	for _, link := range graph.Links() {
		fmt.Fprintf(&dot, "%s -- %s\n", graph.Name(link.From), graph.Name(link.To))
	}
	file, key := filepath.Join(t.TempDir(), "lab.dot"), filepath.Join(t.TempDir(), "key")
	testkit.Must(t, os.WriteFile(file, []byte("graph {\n"+dot.String()+"}"), 0o600))
	testkit.Must(t, os.WriteFile(key, []byte("the key of the Intel lab"), 0o600))
	return &lab{t: t, graph: graph, rows: rows, motes: make([]*mote, graph.Len()), flags: []string{
		"--topology", file, "--key-file", key, "--quantity=temperature", "--interval=10ms",
	}}
}

func (l *lab) start(nodes ...int) {
	for _, node := range nodes {
		m := &mote{}
		m.meshChild = spawnMeshNode(l.t, m, &m.log, slices.Concat(l.flags, []string{"--name", l.graph.Name(node)})...)
		l.motes[node] = m
	}
}

func (l *lab) kill(nodes ...int) {
	for _, node := range nodes {
		l.motes[node].Kill()
		l.motes[node] = nil
	}
}

// follow gives out one half-hour's readings, waits for their totals, and returns the number of parts.
func (l *lab) follow(step int) (parts int) {
	for node, row := range l.rows {
		if m := l.motes[node]; m != nil {
			m.say(l.t, row[step])
		}
	}
	seen := make([]bool, len(l.motes))
	for node, m := range l.motes {
		if m == nil || seen[node] {
			continue
		}
		parts++
		part := l.reach(node, seen)
		want := l.truth(part, step)
		for _, member := range part {
			l.await(member, step, want)
		}
	}
	return parts
}

// reach returns the live nodes that node can reach, and marks them as seen.
func (l *lab) reach(node int, seen []bool) []int {
	part := []int{node}
	seen[node] = true
	for _, next := range l.graph.Neighbours(node) {
		if l.motes[next] != nil && !seen[next] {
			part = append(part, l.reach(next, seen)...)
		}
	}
	return part
}

func (l *lab) truth(part []int, step int) labResult {
	totals, millionths := labTotals{Min: math.Inf(1), Max: math.Inf(-1)}, 0.0
	for _, node := range part {
		if node < len(l.rows) {
			value, err := strconv.ParseFloat(l.rows[node][step], 64)
			testkit.Must(l.t, err)
			totals.Min, totals.Max, totals.Count = min(totals.Min, value), max(totals.Max, value), totals.Count+1
			millionths += math.Round(value * 1e6)
		}
	}
	totals.Sum, totals.Mean = millionths/1e6, millionths/(1e6*float64(totals.Count))
	want := labResult{Settled: true, Nodes: len(part)}
	want.Quantities.Temperature = totals
	return want
}

func (l *lab) await(node, step int, want labResult) {
	m := l.motes[node]
	for deadline := time.Now().Add(waitTimeout); m.latest() != want; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) || !m.Running() {
			l.t.Fatalf("in half-hour %d, %s has %+v; want %+v\n%s", step, l.graph.Name(node), m.latest(), want, &m.log)
		}
	}
}

func (m *mote) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.output = append(m.output, p...)
	if end := bytes.LastIndexByte(m.output, '\n'); end >= 0 {
		m.output = m.output[bytes.LastIndexByte(m.output[:end], '\n')+1:]
	}
	return len(p), nil
}

// latest is the zero result until there is a whole line.
func (m *mote) latest() (r labResult) {
	m.mu.Lock()
	defer m.mu.Unlock()
	line, _, _ := bytes.Cut(m.output, []byte("\n"))
	_ = json.Unmarshal(line, &r)
	return r
}
