package lock

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A subject is one node, with a clock of its own, that a test talks to.
type subject struct {
	*Node
	t   *testing.T
	now process.Time
}

func start(t *testing.T, config Config, neighbours ...ID) *subject {
	t.Helper()
	for _, id := range neighbours {
		config.Neighbours = append(config.Neighbours, Neighbour{id, process.Address(fmt.Sprint(id))})
	}
	config.Rand = rand.New(rand.NewPCG(1, uint64(config.ID)))
	node, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	node.Flush(0, new(process.Effects))
	return &subject{Node: node, t: t}
}

// sent lists frames as "address frame".
func sent(out process.Effects) (lines []string) {
	for _, s := range out.Sends {
		lines = append(lines, fmt.Sprintf("%s %s", s.To, s.Parts[0]))
	}
	return lines
}

func (s *subject) hear(frame string) []string {
	var out process.Effects
	s.Handle(s.now, process.Message{Frame: []byte(frame)}, &out)
	s.Flush(s.now, &out)
	return sent(out)
}

// wake moves the clock on to the time that the node asks for.
func (s *subject) wake() []string {
	var out process.Effects
	s.now = s.Flush(s.now, &out)
	s.Flush(s.now, &out)
	return sent(out)
}

func (s *subject) expect(got []string, want ...string) {
	s.t.Helper()
	if !slices.Equal(got, want) {
		s.t.Fatalf("sent %q, want %q", got, want)
	}
}

func (s *subject) holds(want Colour) {
	s.t.Helper()
	if s.Colour() != want {
		s.t.Fatalf("holds %v, want %v", s.Colour(), want)
	}
}

func bothWays(t *testing.T, test func(t *testing.T, original bool)) {
	t.Run("default", func(t *testing.T) { test(t, false) })
	t.Run("original", func(t *testing.T) { test(t, true) })
}

func thesisLine(t *testing.T, original bool) []*subject {
	return []*subject{
		start(t, Config{ID: 0, Colour: Colour{0, 0, 100}, Original: original}, 1),
		start(t, Config{ID: 1, Colour: Colour{0, 100, 0}, Original: original}, 0, 2),
		start(t, Config{ID: 2, Colour: Colour{100, 0, 0}, Original: original}, 1, 3),
		start(t, Config{ID: 3, Original: original}, 2),
	}
}

// exchange wakes one node, delivers all that follows, and returns it.
func exchange(nodes []*subject, initiator int) []string {
	lines := nodes[initiator].wake()
	for i := 0; i < len(lines); i++ {
		to, frame, _ := strings.Cut(lines[i], " ")
		lines = append(lines, nodes[to[0]-'0'].hear(frame)...)
	}
	return lines
}

func TestTheWorkedRun(t *testing.T) {
	nodes := thesisLine(t, true)
	for _, step := range []struct {
		initiator int
		frames    []string
		after     [4]Colour
	}{
		{0, []string{"1 __0_GET_000_000_000", "0 __1_RES_000_100_000", "1 __0_PUT_000_050_050"},
			[4]Colour{{0, 50, 50}, {0, 50, 50}, {100, 0, 0}, {0, 0, 0}}},
		{2, []string{
			"1 __2_GET_000_000_000", "3 __2_GET_000_000_000", "2 __1_RES_000_050_050", "2 __3_RES_000_000_000",
			"1 __2_PUT_033_016_016", "3 __2_PUT_033_016_016",
		}, [4]Colour{{0, 50, 50}, {33, 16, 16}, {33, 16, 16}, {33, 16, 16}}},
		{1, []string{
			"0 __1_GET_000_000_000", "2 __1_GET_000_000_000", "1 __0_RES_000_050_050", "1 __2_RES_033_016_016",
			"0 __1_PUT_022_027_027", "2 __1_PUT_022_027_027",
		}, [4]Colour{{22, 27, 27}, {22, 27, 27}, {22, 27, 27}, {33, 16, 16}}},
	} {
		nodes[step.initiator].expect(exchange(nodes, step.initiator), step.frames...)
		for i, node := range nodes {
			node.holds(step.after[i])
		}
	}
}

func TestTheWorkedRunKeepsItsSumsByDefault(t *testing.T) {
	nodes := thesisLine(t, false)
	for i := range 60 {
		exchange(nodes, []int{0, 2, 1}[i%3])
		if got := sum([]Colour{nodes[0].Colour(), nodes[1].Colour(), nodes[2].Colour(), nodes[3].Colour()}); got != [3]int{100, 100, 100} {
			t.Fatalf("the sums are %v after exchange %d", got, i)
		}
	}
	for _, node := range nodes {
		node.holds(Colour{25, 25, 25})
	}
}

func TestAParticipantObeysOnlyTheHolder(t *testing.T) {
	bothWays(t, func(t *testing.T, original bool) {
		s := start(t, Config{ID: 1, Colour: Colour{123, 5, 155}, Original: original}, 0, 2)
		s.expect(s.hear("__0_PUT_001_001_001"))
		s.expect(s.hear("__0_RES_001_001_001"))
		s.expect(s.hear("__0_GET_000_000_000"), "0 __1_RES_123_005_155")
		s.expect(s.hear("__2_PUT_002_002_002"))
		s.expect(s.hear("__2_NOT_000_000_000"))
		s.expect(s.hear("__2_GET_000_000_000"), "2 __1_OCU_000_000_000")
		s.expect(s.hear("__0_GET_000_000_000"), "0 __1_OCU_000_000_000")
		s.expect(s.hear("__0_PUT_080_055_105"))
		s.expect(s.hear("__2_GET_000_000_000"), "2 __1_RES_080_055_105")
		s.expect(s.hear("__2_NOT_000_000_000"))
		s.expect(s.hear("__0_GET_000_000_000"), "0 __1_RES_080_055_105")
	})
}

func TestAnExchangeTimesOut(t *testing.T) {
	bothWays(t, func(t *testing.T, original bool) {
		s := start(t, Config{ID: 1, Original: original}, 0, 2)
		s.expect(s.wake(), "0 __1_GET_000_000_000", "2 __1_GET_000_000_000")
		s.expect(s.hear("__0_RES_090_090_090"))
		s.expect(s.hear("__0_RES_090_090_090")) // does not stand in for node 2's
		s.expect(s.hear("__2_GET_000_000_000"), "2 __1_OCU_000_000_000")
		s.expect(s.wake(), "0 __1_NOT_000_000_000", "2 __1_NOT_000_000_000")
		s.expect(s.hear("__2_RES_090_090_090"))
		s.holds(Colour{})
		if want := (Stats{Exchanges: 1, TimedOut: 1, Occupied: 1}); s.Stats() != want {
			t.Errorf("stats are %+v, want %+v", s.Stats(), want)
		}
	})
}

func TestAnInitiatorThatWasHeldUpChangesNothing(t *testing.T) {
	s := start(t, Config{ID: 1}, 0)
	s.wake()
	s.now = s.now.Add(time.Minute)
	s.expect(s.hear("__0_RES_090_090_090"), "0 __1_NOT_000_000_000")
	s.holds(Colour{})
}

func TestWhatTheOccupiedAreSent(t *testing.T) {
	for original, want := range map[bool]string{true: "2 __1_PUT_045_045_045", false: "2 __1_NOT_000_000_000"} {
		s := start(t, Config{ID: 1, Original: original}, 0, 2)
		s.wake()
		s.expect(s.hear("__2_OCU_000_000_000"))
		s.expect(s.hear("__0_RES_090_090_090"), "0 __1_PUT_045_045_045", want)
		s.holds(Colour{45, 45, 45})
	}
}

func TestTheThreshold(t *testing.T) {
	for _, c := range []struct {
		original     bool
		answer, want string
	}{
		{true, "__0_RES_010_010_017", "0 __1_NOT_000_000_000"},
		{true, "__0_RES_010_010_018", "0 __1_PUT_010_010_014"},
		{false, "__0_RES_010_013_010", "0 __1_NOT_000_000_000"},
		{false, "__0_RES_010_006_010", "0 __1_PUT_010_008_010"},
	} {
		s := start(t, Config{ID: 1, Colour: Colour{10, 10, 10}, Threshold: 4, Original: c.original}, 0)
		s.wake()
		s.expect(s.hear(c.answer), c.want)
	}
}

func TestALockOutlastsTheExchangeAndThenExpires(t *testing.T) {
	s := start(t, Config{ID: 1}, 0, 2)
	s.hear("__0_GET_000_000_000")
	s.now = s.now.Add((exchangeRounds + 2) * DefaultRound)
	s.expect(s.hear("__2_GET_000_000_000"), "2 __1_OCU_000_000_000")
	s.expect(s.hear("__2_GET_000_000_000"), "2 __1_OCU_000_000_000")
	s.expect(s.wake())
	s.expect(s.hear("__0_PUT_001_001_001"))
	s.expect(s.hear("__2_GET_000_000_000"), "2 __1_RES_000_000_000")
}

func TestAnOriginalLockNeverExpires(t *testing.T) {
	s := start(t, Config{ID: 1, Original: true}, 0)
	s.hear("__0_GET_000_000_000")
	if wake := s.Flush(s.now.Add(time.Hour), new(process.Effects)); wake != process.Never {
		t.Errorf("it wakes at %d", wake)
	}
}

func TestWellConnectedNodesWaitLess(t *testing.T) {
	for neighbours, want := range map[int]time.Duration{0: 96, 1: 96, 2: 48, 3: 32, 9: 32} {
		c := Config{Neighbours: make([]Neighbour, neighbours), Round: 3}
		if got := c.withDefaults().Wait; got != want {
			t.Errorf("with %d neighbours the wait is %v, want %v", neighbours, got, want)
		}
		if c.Original = true; c.withDefaults().Wait != 48 {
			t.Errorf("with %d neighbours the original wait is %v", neighbours, c.withDefaults().Wait)
		}
	}
}

func TestStrangersAndNoiseAreCounted(t *testing.T) {
	s := start(t, Config{ID: 1}, 0)
	for _, frame := range []string{"__7_GET_000_000_000", "__1_GET_000_000_000", "__0_GET_000", "__0_WHO_000_000_000"} {
		s.expect(s.hear(frame))
	}
	if want := (Stats{Rejected: 4}); s.Stats() != want {
		t.Errorf("stats are %+v, want %+v", s.Stats(), want)
	}
}

func TestEachColourIsOutputOnce(t *testing.T) {
	node, err := New(Config{ID: 1, Neighbours: []Neighbour{{ID: 0}}, Colour: Colour{1, 2, 3}, Rand: rand.New(rand.NewPCG(1, 1))})
	if err != nil {
		t.Fatal(err)
	}
	var out process.Effects
	node.Flush(0, &out)
	for range 2 {
		node.Handle(0, process.Message{Frame: []byte("__0_GET_000_000_000")}, &out)
		node.Handle(0, process.Message{Frame: []byte("__0_PUT_004_005_006")}, &out)
		node.Flush(0, &out)
	}
	if want := []any{Changed{Colour{1, 2, 3}}, Changed{Colour{4, 5, 6}}}; !slices.Equal(out.Outputs, want) {
		t.Errorf("outputs are %v, want %v", out.Outputs, want)
	}
}

func TestBadConfigs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for want, config := range map[string]Config{
		"id 10 does not fit": {ID: 10, Rand: random},
		"id 11 does not fit": {Neighbours: []Neighbour{{ID: 11}}, Rand: random},
		"id 0 is used twice": {Neighbours: []Neighbour{{ID: 0}}, Rand: random},
		"id 2 is used twice": {Neighbours: []Neighbour{{ID: 2}, {ID: 2}}, Rand: random},
		"must be positive":   {Round: -1, Rand: random},
		"random numbers":     {},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
