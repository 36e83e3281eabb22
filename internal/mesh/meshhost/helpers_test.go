package meshhost

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/testing/testkit"
)

const waitLimit = testkit.Timeout

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// relay is a process that sends what it is told to, and outputs what it receives.
type relay struct{}

func (relay) Handle(_ process.Time, event process.Event, out *process.Effects) {
	switch e := event.(type) {
	case process.Send:
		out.Send(e.To, e.Parts...)
	case process.Message:
		out.Output(e)
	}
}

func (relay) Flush(process.Time, *process.Effects) process.Time { return process.Never }

// A station is a running relay.
type station struct {
	*Runner
	t     *testing.T
	inbox chan process.Message
	log   testkit.Log
}

func startStation(t *testing.T, network Network, neighbours ...process.Address) *station {
	s := &station{t: t, inbox: make(chan process.Message, 1<<12)}
	s.Runner = Start(Config{
		Process: relay{}, Network: network, Neighbours: neighbours,
		Logger: slog.New(slog.NewTextHandler(&s.log, nil)),
		Output: func(output any) { s.inbox <- output.(process.Message) },
	})
	t.Cleanup(s.stop)
	return s
}

func (s *station) stop() {
	s.Stop()
	<-s.Done()
}

func (s *station) logged(text string) int {
	return strings.Count(s.log.String(), text)
}

func (s *station) send(to process.Address, frame string) {
	s.t.Helper()
	must(s.t, s.Submit(process.Send{To: to, Parts: [][]byte{[]byte(frame[:1]), []byte(frame[1:])}}))
}

// expect checks the next frame to arrive, and returns where it came from.
func (s *station) expect(frame string) process.Address {
	s.t.Helper()
	select {
	case m := <-s.inbox:
		if string(m.Frame) != frame {
			s.t.Fatalf("received %q, want %q", m.Frame, frame)
		}
		return m.From
	case <-time.After(waitLimit):
		s.t.Fatalf("%q never arrived", frame)
		return ""
	}
}

var (
	must       = testkit.Must
	eventually = testkit.Eventually
)
