package cluster_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
	"github.com/synod/synod/internal/sim/storesim"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/internal/web"
)

// A row is what a replay shows of a member.
type row struct {
	Up                                     bool
	Role, Leader                           string
	Term, Last, LastTerm, Decided, Applied uint64
}

// ledByAStranger reports whether the engine's membership has no name for its leader.
func (r row) ledByAStranger() bool { return r.Leader == "" && r.Role != "" && r.Role != "leaderless" }

// A moment is the cluster at one event.
type moment struct {
	rows map[string]row
	// from and to are set if the event is a send, and cut says that it met a cut link.
	from, to string
	cut      bool
}

// A witness looks at the members themselves at each event, and takes nothing of their state from the trace.
type witness struct {
	search.Workload
	cluster *cluster.Cluster
	moments []moment
}

func (w *witness) Begin(c *cluster.Cluster) {
	w.Workload.Begin(c)
	w.cluster = c
	c.Network.Filter = func(*sim.Packet) bool { // which is asked only about a link that is whole
		w.moments[len(w.moments)-1].cut = false
		return true
	}
}

func (w *witness) look(e sim.Event) {
	now := moment{rows: map[string]row{}}
	if e.Type == "send" {
		now.from, now.to, now.cut = e.Node, e.Peer, true
	}
	if w.cluster != nil {
		for _, m := range w.cluster.Members {
			if e.Type == "start" && e.Node == m.Label {
				now.rows[m.Label] = row{Up: true}
			} else if r := rowOf(m); !r.Up || !m.Second() && !r.ledByAStranger() {
				now.rows[m.Label] = r
			}
		}
	}
	w.moments = append(w.moments, now)
}

func rowOf(m *cluster.Member) row {
	self, s, working := m.EngineStatus()
	if !m.Running() || !working {
		return row{Up: m.Running()}
	}
	leader, _ := s.Membership.Find(s.Leader)
	r := row{Up: true, Role: "learner", Leader: leader.Name, Term: s.Epoch, Last: uint64(m.LastSlot()), Decided: uint64(s.Decided), Applied: uint64(m.AppliedSlot())}
	if m.LastSlot() > s.Decided {
		r.LastTerm = m.EpochAt(m.LastSlot())
	}
	switch {
	case s.Leader == 0:
		r.Role = "leaderless"
	case s.Leader == self:
		r.Role = "leader"
	case s.Membership.IsVoter(self):
		r.Role = "follower"
	}
	return r
}

// A page is the data in a replay's page.
type page struct {
	Nodes  []struct{ Name string }
	Words  []string
	Events struct {
		Node, Type []int
		Term       []uint64
	}
	States []struct {
		row
		Event int
		Terms [][2]uint64
	}
	Marks []struct {
		Event, Until int
		Text         string
	}
}

func pageOf(t *testing.T, trace []byte) (p page) {
	file := filepath.Join(t.TempDir(), "trace")
	testkit.Must(t, os.WriteFile(file, trace, 0o600))
	html := testkit.Value(web.NewReplay(testkit.Value(causal.Load(file)))).HTML
	_, data, _ := strings.Cut(html, `type="application/json">`)
	testkit.Must(t, json.NewDecoder(strings.NewReader(data)).Decode(&p))
	return p
}

// advance changes the rows as an event does.
func (p *page) advance(rows map[string]row, i int) {
	if p.Events.Node[i] < 0 {
		return
	}
	name := p.Nodes[p.Events.Node[i]].Name
	r := rows[name]
	if len(p.States) > 0 && p.States[0].Event == i {
		s := p.States[0]
		s.Up, s.Term = r.Up, p.Events.Term[i]
		if s.Last > s.Decided {
			s.LastTerm = s.Terms[len(s.Terms)-1][1]
		}
		r, p.States = s.row, p.States[1:]
	}
	if what := p.Words[p.Events.Type[i]]; what == "start" || what == "end" {
		r.Up = what == "start"
	}
	rows[name] = r
}

var cutText = regexp.MustCompile(`^\[(.*)] (cut off from|cannot reach) \[(.*)]$`)

func (p *page) inForce(i int) (faults []string) {
	for _, m := range p.Marks {
		if m.Event <= i && i < m.Until {
			faults = append(faults, m.Text)
		}
	}
	return faults
}

// cuts reports whether some of the faults says that it cuts a link.
func cuts(faults []string, from, to string) bool {
	has := func(list, name string) bool { return slices.Contains(strings.Fields(list), name) }
	for _, text := range faults {
		if s := cutText.FindStringSubmatch(text); s != nil && (has(s[1], from) && has(s[3], to) || s[2] == "cut off from" && has(s[1], to) && has(s[3], from)) {
			return true
		}
	}
	return false
}

// compare returns how many rows had undecided slots, how many were down, and how many sends were cut.
func (p *page) compare(t *testing.T, moments []moment) (counts [3]int) {
	shown := map[string]row{}
	for i, now := range moments {
		p.advance(shown, i)
		for name, held := range now.rows {
			got := shown[name]
			if !got.Up || held.Role == "" && (got.Role == "blank" || got.Role == "leaderless") {
				got.Role = "" // one that has no engine at work is either
			}
			if got != held && (got.Up || held.Up) {
				t.Fatalf("at event %d, %s is shown as\n%+v, and holds\n%+v", i, name, got, held)
			}
			if held.Last > held.Decided {
				counts[0]++
			} else if !held.Up {
				counts[1]++
			}
		}
		if faults := p.inForce(i); now.from != "" && (cuts(faults, now.from, now.to) != now.cut || slices.Contains(faults, now.from+" is frozen")) {
			t.Fatalf("at event %d, %s sends to %s (cut: %v), and the faults in force are %q", i, now.from, now.to, now.cut, faults)
		}
		if now.cut {
			counts[2]++
		}
	}
	return counts
}

func TestAReplayShowsWhatTheMembersHeld(t *testing.T) {
	for _, kind := range engines.All {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			cfg := search.Config{
				NewWorkload: storesim.New, Engine: kind.Name, Nodes: 4, Length: 3 * time.Second, Rate: 30,
				Kinds: []string{"partition", "one-way-partition", "succession", "ambush", "pause", "crash", "power-cut", "wipe"},
			}
			var seen [3]int
			for seed := uint64(1); slices.Contains(seen[:], 0) || seed <= 2; seed++ {
				if seed > 50 {
					t.Fatalf("the runs had %v undecided rows, rows that were down, and cut sends", seen)
				}
				for i, n := range checkReplay(t, cfg, seed) {
					seen[i] += n
				}
			}
		})
	}
}

func checkReplay(t *testing.T, cfg search.Config, seed uint64) (counts [3]int) {
	untraced := search.Run(cfg, seed)
	var trace bytes.Buffer
	w, lines := &witness{Workload: cfg.NewWorkload()}, causal.NewWriter(&trace, causal.NewHeader("store", ""))
	cfg.NewWorkload = func() search.Workload { return w }
	cfg.Trace = sim.WithClocks(func(e sim.Event) {
		w.look(e)
		lines.Write(e)
	})
	testkit.Same(t, "the digest of a traced run", search.Run(cfg, seed).Digest, untraced.Digest)
	p := pageOf(t, trace.Bytes())
	return p.compare(t, w.moments)
}
