package averaging

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestALinkOpensInTwoRounds(t *testing.T) {
	b := newBench(t, nil)
	b.run(1)
	b.want(Opening, Opening)
	b.run(1)
	b.want(Up, Up)
	b.run(40)
	wantReceived(t, b.b, "from a")
	if x, y := b.a.sessions[0].Charge(), b.b.sessions[0].Charge(); x == 0 || x+y != 0 {
		t.Errorf("the charges are %d and %d", x, y)
	}
}

func TestAOneWayLinkIsNotUsed(t *testing.T) {
	b := newBench(t, nil)
	for range 2 { // from the start, and then after a spell of working
		b.lose = func(from *station) bool { return from == b.a }
		b.run(150)
		b.want(OneWay, Down)
		b.lose = func(*station) bool { return false }
		b.run(idleRounds + 3)
		b.want(Up, Up)
	}
	if b.a.opened != 2 || b.b.opened != 2 {
		t.Errorf("%d and %d sessions, want 2 each", b.a.opened, b.b.opened)
	}
}

func TestARestartIsNoticedWithoutATimeout(t *testing.T) {
	b := newBench(t, testKey)
	b.run(10)
	b.b = b.boot("b", "a", testKey)
	b.b.state = "again"
	b.run(4)
	wantReceived(t, b.a, "from b", "again")
	wantReceived(t, b.b, "from a")
	if b.a.opened != 2 || len(b.a.sessions) != 1 {
		t.Errorf("a has opened %d sessions, and has %d", b.a.opened, len(b.a.sessions))
	}
}

func TestTimeoutsFollowLoss(t *testing.T) {
	var timeouts []time.Duration
	for _, loss := range []float64{0, 0.3, 0.7} {
		b, random := newBench(t, nil), rand.New(rand.NewPCG(1, 1))
		b.lose = func(*station) bool { return random.Float64() < loss }
		b.run(20_000)
		if got := b.a.link(); math.Abs(got.Loss-loss) > 0.15 || b.a.opened != 1 {
			t.Errorf("at a loss of %v: %+v, after %d sessions", loss, got, b.a.opened)
		}
		timeouts = append(timeouts, time.Duration(b.a.links[0].timeout())*b.a.interval)
	}
	if timeouts[0] != 34*DefaultInterval || timeouts[1] <= timeouts[0] || timeouts[2] <= 2*timeouts[1] {
		t.Errorf("the timeouts are %v", timeouts)
	}
}

func TestASuspendedNodeKeepsItsLinks(t *testing.T) {
	b := newBench(t, nil)
	b.run(10)
	b.now = b.now.Add(time.Hour)
	b.run(1)
	if wake := b.a.Flush(b.now, &b.a.effects); wake != b.now.Add(DefaultInterval) || len(b.a.effects.Sends) > 0 {
		t.Errorf("it wakes %v later, and sent %d more", wake.Sub(b.now), len(b.a.effects.Sends))
	}
	b.want(Up, Up)
}

func TestStatesArriveWholeAndInOrder(t *testing.T) {
	for _, size := range []int{8, pieceSize, pieceSize + 1, MaxState} {
		b, random := newBench(t, testKey), rand.New(rand.NewPCG(2, 2))
		b.lose = func(*station) bool { return random.IntN(3) == 0 }
		stateOf := func(round int) string { return strings.Repeat(strconv.Itoa(1000+round), size/4+1)[:size] }
		for round := range 500 {
			b.a.state = stateOf(round)
			b.run(1)
			if tape := b.tape["b"]; round%3 == 0 {
				b.b.hear(tape[max(0, len(tape)-1-random.IntN(5))])
			}
		}
		b.run(500)
		last := -1
		for _, state := range b.b.received {
			round, _ := strconv.Atoi(state[:4])
			if round -= 1000; round <= last || state != stateOf(round) {
				t.Fatalf("size %d: after round %d came %.50q", size, last, state)
			}
			last = round
		}
		if last != 499 || len(b.b.received) < 4 || b.a.Busy() {
			t.Errorf("size %d: %d states, the last of round %d; busy: %v", size, len(b.b.received), last, b.a.Busy())
		}
	}
}

func TestChangingNeighbours(t *testing.T) {
	b := newBench(t, nil)
	b.run(5)
	b.a.tell(SetNeighbours{[]Neighbour{{"b", "moved"}}})
	b.a.tell(SetNeighbours{[]Neighbour{{"a", "itself"}}})
	b.run(idleRounds)
	if b.a.opened != 1 || len(b.a.sessions) != 1 || len(b.tape["moved"]) == 0 || len(b.a.effects.Logs) != 1 {
		t.Fatalf("%d sessions, %d datagrams to the new address, logs %v", b.a.opened, len(b.tape["moved"]), b.a.effects.Logs)
	}
	b.a.tell(SetNeighbours{})
	b.run(100)
	if len(b.a.sessions)+len(b.b.sessions) > 0 || b.a.counters.Strangers == 0 {
		t.Errorf("the link outlived its removal: %+v", b.a.Status())
	}
}

func TestBadReadingsAreCountedAndSkipped(t *testing.T) {
	b := newBench(t, nil)
	full := make([]Reading, MaxQuantities)
	for i := range full {
		full[i].Name = strconv.Itoa(i)
	}
	b.a.tell(SetReadings{[]Reading{{Name: "z", Value: 1}, {Name: "y", Value: 2}, {Name: "x"}}})
	b.a.tell(SetReadings{[]Reading{{Name: "y", Value: 3, Weight: 2 * One}}})
	b.a.tell(SetReadings{[]Reading{{Name: "z", Value: 4}, {Name: "y", Value: MaxValue + 1}}})
	b.a.tell(SetReadings{full})
	b.a.tell(ClearReadings{Names: []string{"x"}})
	b.run(1)
	got, status := b.a.recorder.local.Readings, b.a.Status()
	if !slices.Equal(got, []Reading{{Name: "y", Value: 3, Weight: 2 * One}, {Name: "z", Value: 1, Weight: One}}) || status.Counters.BadReadings != 2 {
		t.Errorf("readings %v, counters %+v", got, status.Counters)
	}
}

func TestAnEstimateIsOutputOnlyWhenItChanges(t *testing.T) {
	b := newBench(t, nil)
	b.run(50)
	if outputs := b.a.effects.Outputs; len(outputs) != 2 || outputs[1].(Estimate).Nodes != 1 {
		t.Errorf("got %+v", outputs)
	}
}

func TestALateNeighbourIsNotCalledOneWay(t *testing.T) {
	b := newBench(t, nil)
	b.lose = func(*station) bool { return true }
	b.run(2 * openingRounds)
	b.b, b.lose = b.boot("b", "a", nil), func(*station) bool { return false }
	for range 5 {
		if b.run(1); b.a.link().State == OneWay {
			t.Fatal("the link is one-way while it comes up")
		}
	}
	b.want(Up, Up)
}

type counting struct{ Method }

func (counting) CountsReadings() {}

// The first release drops what it would misread only if the datagram has another format.
func TestSeveralSensorsChangeTheFormatOfAMethodThatCounts(t *testing.T) {
	for _, counts := range []bool{false, true} {
		b := newBench(t, nil)
		if counts {
			b.a.method = counting{b.a.method}
		}
		b.a.tell(SetReadings{[]Reading{{Name: "x", Sensor: "one", Weight: One}, {Name: "y", Sensor: "two", Weight: One}}})
		if b.run(10); b.a.sensors || b.b.sensors {
			t.Fatal("one reading of each quantity has changed the format")
		}
		b.a.tell(SetReadings{[]Reading{{Name: "x", Sensor: "two", Weight: One}}})
		if b.run(2 * idleRounds); b.b.sensors != counts {
			t.Errorf("counting is %v, and the neighbour has not followed", counts)
		}
		b.want(Up, Up)
	}
}
