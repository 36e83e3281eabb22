package meshio

import (
	"errors"
	"io"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/synod/synod/mesh"
)

// A shelf holds weight times value by sensor and name, and refuses the name "full".
type shelf struct {
	mu   sync.Mutex
	held map[string]float64
}

func (s *shelf) SetSensor(sensor string, readings ...mesh.Reading) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range readings {
		if r.Name == "full" {
			return mesh.ErrReading
		}
		s.held[sensor+r.Name] = r.Weight * r.Value
	}
	return nil
}

func (s *shelf) ClearSensor(sensor string, names ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(names) == 0 {
		clear(s.held)
	}
	for _, name := range names {
		delete(s.held, sensor+name)
	}
	return nil
}

func (s *shelf) expect(t *testing.T, want map[string]float64) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !maps.Equal(s.held, want) {
		t.Errorf("the node has %v, want %v", s.held, want)
	}
}

func newTestFeed(maxAge time.Duration, log io.Writer) (*Feed, *shelf) {
	s := &shelf{held: map[string]float64{}}
	return NewFeed(s, Format{Weight: 10}, maxAge, slog.New(slog.NewTextHandler(log, nil))), s
}

func TestBadLinesAreCountedAndSkipped(t *testing.T) {
	var log strings.Builder
	feed, node := newTestFeed(0, &log)
	tooLong := "a=7" + strings.Repeat(" ", 3*MaxInput) + "a=8"
	lines := "a=1 b=2\r\n\r\n" + tooLong + "\na=9 c=oops\nfull=1 a=\n\x1b[2J\nb= c=3\nd=4"
	if err := feed.TakeLines(iotest.HalfReader(strings.NewReader(lines))); err != nil {
		t.Fatal(err)
	}
	node.expect(t, map[string]float64{"a": 10, "c": 30, "d": 40})
	if taken, skipped := feed.Counts(); taken != 3 || skipped != 4 {
		t.Errorf("took %d and skipped %d", taken, skipped)
	}
	for text, want := range map[string]int{"\n": 3, "line=3 ": 1, "line=4 ": 1, "line=6 ": 1, "\x1b": 0} {
		if got := strings.Count(log.String(), text); got != want {
			t.Errorf("the log has %q %d times, want %d:\n%s", text, got, want, &log)
		}
	}
}

func TestLineCutByFailureIsNotTaken(t *testing.T) {
	feed, node := newTestFeed(0, io.Discard)
	failure := errors.New("unplugged")
	if err := feed.TakeLines(io.MultiReader(strings.NewReader("a=21\na=2"), iotest.ErrReader(failure))); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	node.expect(t, map[string]float64{"a": 210})
}

func TestReadingsExpireUnlessRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed, node := newTestFeed(time.Minute, io.Discard)
		pass := func(d time.Duration) {
			time.Sleep(d)
			synctest.Wait()
		}
		feed.take(ownSensor, []byte("a=1 b=2"))
		pass(40 * time.Second)
		feed.take(ownSensor, []byte("a=3"))
		feed.take(ownSensor, []byte("b=oops"))
		pass(40 * time.Second)
		node.expect(t, map[string]float64{"a": 30})
		pass(20 * time.Second)
		node.expect(t, nil)
		if len(feed.expiries) != 0 {
			t.Errorf("%d timers are left", len(feed.expiries))
		}
	})
}

func TestEachTopicIsASensor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed, node := newTestFeed(time.Minute, io.Discard)
		node.held["a"] = 990 // a first reading
		feed.take(ownSensor, []byte("b=5"))
		feed.TakeMessage("hall/", []byte("a=1 b=1"))
		time.Sleep(40 * time.Second)
		feed.TakeMessage("roof/", []byte("a=2 b=2"))
		node.expect(t, map[string]float64{"b": 50, "hall/a": 10, "hall/b": 10, "roof/a": 20, "roof/b": 20})
		feed.TakeMessage("roof/", []byte("b="))
		time.Sleep(40 * time.Second)
		synctest.Wait()
		node.expect(t, map[string]float64{"roof/a": 20})
	})
}

func TestAFieldGivenTwiceIsSkipped(t *testing.T) {
	feed, node := newTestFeed(0, io.Discard)
	feed.TakeMessage("hall/", []byte(`{"a": 1, "a": 2}`))
	node.expect(t, nil)
}
