package apply

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

func TestTurns(t *testing.T) {
	const life = RequestIDLifetime
	table, runs := requests{}, byte(0)
	for i, c := range []struct {
		at     time.Duration
		turn   Turn
		data   string
		code   Code
		result byte
	}{
		{10, Turn{Number: 255, Ticket: 5}, "x", Applied, 1},
		{11, Turn{Number: 255, Ticket: 5}, "x", Applied, 1},
		{12, Turn{Number: 255, Ticket: 5}, "y", IDReused, 0},
		{13, Turn{Number: 255, Ticket: 6}, "x", IDReused, 0},
		{14, Turn{Number: 256, Ticket: 5}, "x", Applied, 2},
		{15, Turn{Number: 255, Ticket: 5}, "x", IDReused, 0},
		{16, Turn{Caller: [16]byte{1}, Ticket: 16}, "x", Applied, 3},
		{17, Turn{Number: 257, Ticket: 18}, "x", IDReused, 0},
		{17, Turn{Number: 257, Ticket: math.MinInt64}, "x", IDReused, 0},
		{14 + life, Turn{Number: 256, Ticket: 5}, "x", Applied, 2},
		{15 + life, Turn{Number: 256, Ticket: 5}, "x", IDReused, 0}, // forgotten, and too late
		{16 + life, Turn{Caller: [16]byte{1}, Ticket: 16}, "x", Applied, 3},
		{17 + life, Turn{Caller: [16]byte{1}, Ticket: 16}, "x", IDReused, 0},
		{18 + life, Turn{Number: 257, Ticket: 18}, "x", Applied, 4},
	} {
		table.expire(c.at)
		got := table.try(Command{ID: c.turn.ID(), Data: []byte(c.data)}, c.at, func() []byte { runs++; return []byte{runs} })
		if got.Code != c.code || c.code == Applied && got.Data[0] != c.result {
			t.Errorf("step %d: got %v; want code %d and result %d", i, got, c.code, c.result)
		}
	}
	if runs != 4 {
		t.Errorf("%d commands ran", runs)
	}
}

func TestATicketIsTheLogTime(t *testing.T) {
	var table requests
	if got := ReadTicket(table.try(Command{ID: TicketID}, 77, nil).Data); got != 77 || len(table.queue) > 0 {
		t.Errorf("the ticket is %d, and %d ids are remembered", got, len(table.queue))
	}
}

// The table must also be what a member would rebuild from a snapshot of it.
func TestTurnsFillNoTable(t *testing.T) {
	const callers = 50
	var table requests
	random, results, now := rand.New(rand.NewPCG(1, 2)), make([]byte, 256<<10), time.Duration(0)
	for n := range uint64(20_000) {
		if n%1000 < 300 { // in between, nothing expires
			now += RequestIDLifetime / 100
		}
		size := random.IntN(len(results)) >> (n / 2000)
		table.expire(now)
		id := Turn{Caller: [16]byte{byte(random.IntN(callers))}, Number: n, Ticket: now}.ID()
		table.try(Command{ID: id}, now, func() []byte { return results[:size] })
		if again := table.try(Command{ID: id}, now, nil); again.Code != Applied || len(again.Data) != size {
			t.Fatalf("turn %d is recalled with code %d", n, again.Code)
		}
		if len(table.queue) > 2*callers+DefaultLimits().StaleSlack || table.staleBytes > DefaultLimits().StaleBytes {
			t.Fatalf("%d requests are kept, with %d stale bytes", len(table.queue), table.staleBytes)
		}
		if n%100 == 0 {
			var rebuilt requests
			for _, r := range table.queue {
				rebuilt.add(r)
			}
			if !reflect.DeepEqual(rebuilt, table) {
				t.Fatalf("after turn %d the table does not follow from its queue", n)
			}
		}
	}
}

func TestLargeResultsLeaveRoomForSmall(t *testing.T) {
	table := requests{bytes: DefaultLimits().RequestBytes * 3 / 4}
	for size, want := range map[int]Code{DefaultLimits().SmallResult: Applied, DefaultLimits().SmallResult + 1: Forgotten} {
		c := Command{ID: string(rune(size))}
		table.try(c, 0, func() []byte { return make([]byte, size) })
		if got := table.try(c, 0, nil).Code; got != want {
			t.Errorf("a result of %d bytes is recalled with code %d", size, got)
		}
	}
}

// A caller may choose any bytes for an id, even those under which another's turns are kept.
func TestAnIDInThePlaceOfATurnIsRefused(t *testing.T) {
	turn := Turn{Caller: [16]byte{1}, Number: 1}.ID()
	for _, ids := range [][2]string{{turn, placeOf(turn)}, {placeOf(turn), turn}} {
		var table requests
		table.try(Command{ID: ids[0]}, 0, func() []byte { return nil })
		if got := table.try(Command{ID: ids[1]}, 0, nil).Code; got != IDReused {
			t.Errorf("after %q, the id %q gets code %d", ids[0], ids[1], got)
		}
	}
}

// Snapshots hold the superseded turns, so members of different releases must sweep at the same command.
func TestSupersededTurnsStayUntilTheyPassTheSlack(t *testing.T) {
	var table requests
	take := func(number int) (superseded int) {
		table.try(Command{ID: Turn{Number: uint64(number)}.ID()}, 0, func() []byte { return nil })
		return len(table.queue) - 1
	}
	most := 1 + DefaultLimits().StaleSlack // one for the caller's latest turn
	for n := range most + 1 {
		if got := take(n); got != n {
			t.Fatalf("of %d superseded turns, %d are kept", n, got)
		}
	}
	if got := take(most + 1); got != 0 {
		t.Errorf("past the slack, %d superseded turns are kept", got)
	}
}
