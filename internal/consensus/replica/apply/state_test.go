package apply

import (
	"bytes"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
)

// echo returns each command, and counts them.
type echo struct{ count byte }

func (e *echo) Apply(cmd machine.Command) []byte {
	e.count++
	return bytes.Clone(cmd.Data)
}

func (e *echo) Freeze() io.WriterTo { return bytes.NewReader([]byte{e.count}) }

func (e *echo) Restore(r io.Reader) error {
	var b [1]byte
	_, err := io.ReadFull(r, b[:])
	e.count = b[0]
	return err
}

var pair = engine.Membership{Voters: []engine.Member{{ID: 1, Name: "a"}, {ID: 2, Name: "b"}}}

// opened returns member 1's state, with its session opened in slot 1.
func opened() *State {
	s := New(1, new(echo), pair)
	s.next(0, OpenSession{Origin: 1, Nonce: 7, ClientAddrs: []string{"a:80"}}.Encode())
	return s
}

// next applies a slot, and returns the results of member 1's commands.
func (s *State) next(at time.Duration, batch []byte) (results []Result) {
	s.Apply(engine.Decision{Position: engine.Position{Slot: s.position.Slot + 1, Time: at}}, batch)
	for _, o := range s.Report().Outcomes {
		results = append(results, o.Results...)
	}
	return results
}

func (s *State) ran() byte { return s.machine.(*echo).count }

// try is once for a machine that always builds its result.
func (t *requests) try(c Command, now time.Duration, run func() []byte) Result {
	result, _ := t.once(c, now, new(DefaultLimits()), func(int) (Result, int) { return sized(Result{Data: run()}) })
	return result
}

func bundle(seq, floor uint64, id, data string) []byte {
	return Bundle{Origin: 1, Session: 1, Seq: seq, Floor: floor, Commands: []Command{{ID: id, Data: []byte(data)}}}.Encode()
}

func TestABundleRunsOnceAndNeverBelowTheFloor(t *testing.T) {
	s := opened()
	for i, c := range []struct {
		batch []byte
		runs  bool
	}{
		{bundle(2, 1, "", "x"), true},
		{bundle(2, 1, "", "x"), false}, // a copy
		{bundle(1, 1, "", "x"), true},  // overtaken
		{bundle(5, 4, "", "x"), true},
		{bundle(2, 1, "", "x"), false}, // a copy whose outcome is gone
		{bundle(3, 1, "", "x"), false}, // given up by its sender
		{bundle(4, 1, "", "x"), true},  // at the floor
		{bundle(5+MaxBundleSpan, 4, "", "x"), false},
		{OpenSession{Origin: 1}.Encode(), false}, // a late copy, which ends nothing
		{bundle(6, 4, "", "x"), true},
		{OpenSession{Origin: 1, Replaces: 1}.Encode(), false},
		{bundle(7, 4, "", "x"), false}, // of the ended session
	} {
		before := s.ran()
		if s.next(0, c.batch); (s.ran() > before) != c.runs {
			t.Errorf("batch %d: ran is %v", i, !c.runs)
		}
	}
}

func TestSessionForgetsResultsThatDoNotFit(t *testing.T) {
	state := opened()
	state.Await(1)
	state.next(0, bundle(1, 1, "id", ""))
	s := state.session(1)
	for seq := range uint64(DefaultLimits().SessionBytes / MaxCommandSize) {
		state.next(0, bundle(2+seq, 2, "", string(make([]byte, MaxCommandSize))))
	}
	results := state.next(0, Bundle{Origin: 1, Session: 1, Seq: 9, Floor: 2, Commands: []Command{{Data: []byte("x")}, {ID: "id", Data: []byte("y")}}}.Encode())
	if kept := s.outcomes[4].Results; s.outcomes[3].Results[0].Code != Applied || kept[0].Code != Forgotten || kept[1].Code != IDReused {
		t.Errorf("kept %v", kept)
	}
	if string(results[0].Data) != "x" {
		t.Error("the caller that is still waiting lost its result")
	}
	if s.admit(Bundle{Session: 1, Seq: 9, Floor: 9}) || s.bytes != 0 {
		t.Errorf("the bundle may run again, or %d bytes are still counted", s.bytes)
	}
}

func TestRequestIDLastsExactlyItsLifetime(t *testing.T) {
	s := opened()
	for i, c := range []struct {
		at   time.Duration
		data string
		code Code
		ran  byte
	}{
		{5, "x", Applied, 1},
		{6, "y", IDReused, 1},
		{5 + RequestIDLifetime, "x", Applied, 1},
		{6 + RequestIDLifetime, "y", Applied, 2},
	} {
		got := s.next(c.at, bundle(uint64(i), 0, "id", c.data))[0]
		if got.Code != c.code || s.ran() != c.ran || c.code == Applied && string(got.Data) != c.data {
			t.Errorf("at %v: %v, with %d commands run", c.at, got, s.ran())
		}
	}
}

func TestFullRequestTableNeverRunsTwice(t *testing.T) {
	table, runs := requests{bytes: DefaultLimits().RequestBytes}, 0
	once := func(id string) Code {
		return table.try(Command{ID: id}, 0, func() []byte { runs++; return []byte("x") }).Code
	}
	codes := []Code{once("a"), once("a")}
	table.queue = slices.Repeat(table.queue, DefaultLimits().Requests)
	codes = append(codes, once("b"), once("a"))
	if !slices.Equal(codes, []Code{Applied, Forgotten, IDsExhausted, Forgotten}) || runs != 1 {
		t.Errorf("codes %v, with %d runs", codes, runs)
	}
}
