package dataflow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A stage runs nodes that are all neighbours, with frames that arrive at once. A gear
// returns as soon as it starts.
type stage struct {
	t      *testing.T
	now    process.Time
	names  []string
	nodes  map[string]*Node
	frames []frame
	drop   func(frame) bool
	ran    []string // each gear's name and values
	logs   []string
}

type frame struct {
	from, to string
	bytes    []byte
}

func newStage(t *testing.T, names ...string) *stage {
	s := &stage{t: t, names: names, nodes: map[string]*Node{}}
	for _, name := range names {
		s.boot(name, 1000)
	}
	s.pass(time.Second)
	return s
}

func (s *stage) boot(name string, incarnation uint64) {
	s.nodes[name] = New(Config{Name: name, Incarnation: incarnation, QueueLimit: 4, Window: 4})
	w := Wire{Labels: map[string]string{}}
	for _, other := range s.names {
		w.Peers, w.Labels[other] = append(w.Peers, Peer{other, process.Address(other)}), other
	}
	s.do(name, w)
}

func (s *stage) do(name string, events ...process.Event) {
	var out process.Effects
	for _, event := range events {
		s.nodes[name].Handle(s.now, event, &out)
	}
	s.nodes[name].Flush(s.now, &out)
	for _, send := range out.Sends {
		s.frames = append(s.frames, frame{name, string(send.To), send.Parts[0]})
	}
	for _, line := range out.Logs {
		s.logs = append(s.logs, fmt.Sprint(line.Message, line.Attrs))
	}
	for _, output := range out.Outputs {
		if run, ok := output.(*Run); ok {
			line := run.Gear.Name
			for _, v := range run.Values {
				line += " " + string(v.Data)
			}
			s.ran = append(s.ran, line)
			s.do(name, run)
		}
	}
}

func (s *stage) pass(d time.Duration) {
	for end := s.now.Add(d); s.now < end; s.now = s.now.Add(ackDelay) {
		for _, name := range s.names {
			s.do(name)
		}
		for ; len(s.frames) > 0; s.frames = s.frames[1:] {
			if f := s.frames[0]; s.drop == nil || !s.drop(f) {
				s.do(f.to, process.Message{Frame: f.bytes})
			}
		}
	}
}

func (s *stage) isolate(name string) {
	s.drop = func(f frame) bool { return f.from == name || f.to == name }
}

func (s *stage) put(at, to, key, value string) *Batch {
	b := &Batch{Puts: []Put{{to, key, Value{Data: []byte(value)}}}}
	s.do(at, b)
	return b
}

// gear reads inputs such as "b/x", which takes x at b, and "b?x", which peeks.
func gear(name string, standing bool, inputs ...string) *Batch {
	g := &Gear{Name: name, Standing: standing}
	for _, in := range inputs {
		g.Inputs = append(g.Inputs, Input{From: in[:1], Key: in[2:], Peek: in[1] == '?'})
	}
	return &Batch{Setups: []*Gear{g}}
}

func (s *stage) expect(ran ...string) {
	s.t.Helper()
	if s.pass(2 * time.Second); !slices.Equal(s.ran, ran) {
		s.t.Fatalf("these ran: %q; want %q", s.ran, ran)
	}
	s.ran = nil
}

func (s *stage) inspect(at string, wants ...string) {
	s.t.Helper()
	request := &SnapshotRequest{Timeout: time.Second}
	s.do(at, request)
	s.pass(3 * time.Second)
	s.mentions(append(request.Snapshot.Explain(), request.Snapshot.Summary()), wants...)
}

func (s *stage) mentions(lines []string, wants ...string) {
	s.t.Helper()
	for _, want := range wants {
		if text := strings.Join(lines, "\n"); !strings.Contains(text, want) {
			s.t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

// midCommit leaves a gear of b with a reservation at a, and no answer from c.
func midCommit(t *testing.T, inputAtA string) *stage {
	s := newStage(t, "a", "b", "c")
	s.put("c", "", "y", "far")
	s.do("b", gear("both", false, inputAtA, "c/y"))
	s.expect()
	s.isolate("c")
	s.put("a", "", "x", "first")
	s.put("a", "", "x", "second")
	s.expect()
	return s
}

func TestAPartitionInMidCommitKeepsTheReservationAndShowsIt(t *testing.T) {
	s := midCommit(t, "a/x")
	s.do("a", gear("peeker", false, "a?x"), gear("taker", false, "a/x"))
	s.expect()
	s.inspect("a", `a: "x" is reserved by gear "both" of b`, `b: gear "both" is reserving its inputs, and waits for "y" at c`, "c has not answered")
	s.drop = nil
	s.expect("both first far", "peeker second", "taker second")
}

func TestAReservedPeekLetsOthersPeekButNotTake(t *testing.T) {
	s := midCommit(t, "a?x")
	s.do("a", gear("taker", false, "a/x"), gear("peeker", false, "a?x"))
	s.expect("peeker first")
	s.drop = nil
	s.expect("both first far", "taker first")
}

func TestARefusalReleasesAll(t *testing.T) {
	s := midCommit(t, "a/x")
	s.do("c", gear("thief", false, "c/y"))
	s.do("a", gear("taker", false, "a/x"))
	s.drop = nil
	s.expect("thief far", "taker first")
	s.inspect("c", `b: gear "both" waits for "y" at c`, "idle")
}

func TestACrashOfTheHomeLosesOnlyWhatItHadReserved(t *testing.T) {
	s := midCommit(t, "a/x")
	s.do("a", gear("taker", false, "a/x"))
	s.boot("b", 2000)
	s.expect("taker second")
	s.mentions(s.logs, "a node has restarted, and values may be lost[neighbour b values 1]")
}

func TestACrashOfASiteReleasesTheOthersAndTheGearWaitsOn(t *testing.T) {
	s := midCommit(t, "a/x")
	s.boot("c", 2000)
	s.drop = nil
	s.put("c", "", "y", "new")
	s.expect("both first new")
}

func TestACrashAbortsASnapshot(t *testing.T) {
	s := newStage(t, "a", "b", "c")
	s.isolate("c")
	request := &SnapshotRequest{Timeout: time.Hour}
	s.do("a", request)
	s.pass(time.Second)
	s.boot("c", 2000)
	s.drop = nil
	if s.pass(time.Second); request.Snapshot == nil || request.Snapshot.Aborted != "c has restarted" || request.Snapshot.Verdict != Unknown {
		t.Errorf("got %+v", request.Snapshot)
	}
	s.inspect("b", "idle")
}

func TestANodeWhoseClockWentBackIsHeardAgain(t *testing.T) {
	s := newStage(t, "a", "b")
	s.do("a", gear("sink", true, "a/x"))
	s.put("b", "a", "x", "old")
	stale := s.frames[0]
	s.expect("sink old")
	s.boot("b", 5)
	s.put("b", "a", "x", "new")
	s.expect("sink new")
	s.frames = append(s.frames, stale)
	s.put("b", "a", "x", "newer")
	s.expect("sink newer")
}

func TestCompetitorsForOneQueueTakeTurns(t *testing.T) {
	s := newStage(t, "a", "b", "c")
	for _, name := range []string{"b", "c"} {
		s.put(name, "", "pass", "")
		s.do(name, gear(name, true, "a/job", name+"?pass"))
	}
	for range 20 {
		s.put("a", "", "job", "job")
	}
	s.pass(time.Second)
	if got := strings.Count(strings.Join(s.ran, "\n"), "b job"); len(s.ran) != 20 || got < 8 || got > 12 {
		t.Errorf("these ran: %q", s.ran)
	}
}

func TestADeadNeighbourCostsBoundedMemory(t *testing.T) {
	s := newStage(t, "a", "b")
	s.do("b", gear("far", false, "a/x"))
	s.expect()
	s.isolate("b")
	for range 1000 {
		s.put("a", "", "x", "v")
		s.do("a", gear("near", false, "a/x"))
		s.put("a", "b", "y", "v")
	}
	if backlog := s.nodes["a"].neighbours.linkTo("b").stream.len(); backlog != 4+4 {
		t.Errorf("%d messages wait for b, and not a window of reports and one of values", backlog)
	}
	s.ran, s.drop = nil, nil
	s.put("a", "", "x", "last")
	s.expect("far last")
}

func TestKeysAndGearsAreBounded(t *testing.T) {
	s := newStage(t, "a")
	for i := range MaxKeys {
		s.put("a", "", fmt.Sprint(i), "v")
	}
	s.mentions([]string{fmt.Sprint(s.put("a", "", "more", "v").Err)}, "65536 keys")
	s.do("a", gear("taker", false, "a/7"))
	if err := s.put("a", "", "more", "v").Err; err != nil {
		t.Errorf("an emptied key still counts: %v", err)
	}
	crowd, extra := &Batch{Setups: slices.Repeat(gear("g", false, "a/none").Setups, MaxGears)}, gear("g", false)
	s.do("a", crowd, extra)
	if s.mentions([]string{fmt.Sprint(extra.Err)}, "65536 gears"); crowd.Err != nil {
		t.Error(crowd.Err)
	}
}

func TestALongWaitIsLoggedOnceAndAgainWithANearMiss(t *testing.T) {
	s := newStage(t, "a", "b")
	s.do("a", gear("here", false, "a/reslut"), gear("there", false, "b/cuont"), gear("server", true, "a/idle"))
	s.pass(3 * DefaultWarnAfter)
	s.put("a", "", "result", "v")
	s.put("b", "", "count", "v")
	s.pass(3 * DefaultWarnAfter)
	slices.Sort(s.logs)
	if want := []string{
		`a: gear "here" waits for "reslut"; "result" holds 1 value[]`, `a: gear "here" waits for "reslut"[]`,
		`a: gear "there" waits for "cuont" at b; "count" at b holds 1 value[]`, `a: gear "there" waits for "cuont" at b[]`,
	}; !slices.Equal(s.logs, want) {
		t.Errorf("got %q", s.logs)
	}
	s.do("b", gear("elsewhere", false, "b/result"))
	s.inspect("a", `b: gear "elsewhere" waits for "result"; "result" at a holds 1 value`)
}

func TestNearMiss(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"result", "reslut"}: true, {"result", "Result"}: true, {"result", "results"}: true, {"größe", "grösse"}: true,
		{"sum", "sun"}: true, {"x", "y"}: false, {"result", "input"}: false, {"left", "right"}: false,
	} {
		if _, near := nearMiss(pair[0], pair[1]); near != want {
			t.Errorf("%q: near is %v", pair, near)
		}
	}
}

func TestDamagedFramesCauseNoPanic(t *testing.T) {
	damaged := 0
	for seed := range uint64(500) {
		random, s := rand.New(rand.NewPCG(seed, 0)), newStage(t, "a", "b", "c")
		s.drop = func(f frame) bool {
			if random.IntN(12) == 0 {
				f.bytes[random.IntN(len(f.bytes))] = byte(random.IntN(20))
				damaged++
			}
			return false
		}
		for _, name := range s.names {
			s.do(name, gear("all", true, "a/x", "b?x", "c/x", "c/x"), gear("one", true, "b/x"))
		}
		for range 10 {
			for _, name := range s.names {
				s.put(s.names[random.IntN(3)], name, "x", "v")
			}
			s.do("a", &SnapshotRequest{Timeout: ackDelay, Values: true})
			s.pass(ackDelay)
		}
	}
	if damaged < 1000 {
		t.Errorf("only %d frames were damaged", damaged)
	}
}
