package clock

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
)

// delayed is a probe of a clock that is an hour behind. It sleeps, so it is for a synctest bubble.
func delayed(out, back time.Duration) Probe {
	return func(context.Context) (t Trip, _ error) {
		t.Sent = time.Now()
		time.Sleep(out)
		t.RemoteReceived, t.RemoteSent = time.Now().Add(-time.Hour), time.Now().Add(-time.Hour)
		time.Sleep(back)
		t.Received = time.Now()
		return t, nil
	}
}

func TestTheBoundHoldsUnderAsymmetricDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		for _, legs := range [][2]time.Duration{{0, 80 * ms}, {80 * ms, 0}, {10 * ms, 70 * ms}, {40 * ms, 40 * ms}} {
			var c Clock
			e, err := c.Measure(t.Context(), delayed(legs[0], legs[1]))
			if err != nil || e.Trips != 10 || (e.Offset+time.Hour).Abs() > e.Bound || e.Bound > 41*ms {
				t.Errorf("with delays %v: %+v, %v", legs, e, err)
			}
			time.Sleep(1000 * time.Second)
			later, _ := c.Estimate()
			if grown := later.Bound - e.Bound; (grown-500*ms).Abs() > ms || time.Until(c.Now()) != later.Offset {
				t.Errorf("the bound has grown by %v, and Now is corrected by %v for %v", grown, time.Until(c.Now()), later.Offset)
			}
		}
	})
}

func TestMeasureRidesOutLossAndThenGivesUp(t *testing.T) {
	lost := errors.New("lost")
	for pattern, want := range map[string]int{"xx.xx.xx..": 4, "..xxx": 2, "xxx": 0} {
		synctest.Test(t, func(t *testing.T) {
			var c Clock
			tries := 0
			e, err := c.Measure(t.Context(), func(ctx context.Context) (Trip, error) {
				if tries++; pattern[tries-1] == 'x' {
					return Trip{}, lost
				}
				return delayed(1, 1)(ctx)
			})
			if e.Trips != want || errors.Is(err, lost) != (want == 0) || tries != len(pattern) {
				t.Errorf("%s: after %d tries, %+v, %v", pattern, tries, e, err)
			}
		})
	}
}

func TestAddRefusesNonsense(t *testing.T) {
	now := time.Now()
	sound := Trip{now, now, now, now}
	for name, err := range map[string]error{
		"a missing time":   new(Clock).Add(Trip{Sent: now, Received: now, RemoteSent: now}),
		"a long stay":      new(Clock).Add(Trip{now, now, now, now.Add(time.Second)}),
		"a negative drift": (&Clock{Drift: -1e-6}).Add(sound),
		"no drift at all":  (&Clock{Drift: math.NaN()}).Add(sound),
	} {
		if err == nil {
			t.Errorf("%s is taken", name)
		}
	}
	var c Clock
	if _, ok := c.Estimate(); ok || time.Until(c.Now()).Abs() > time.Minute {
		t.Error("a clock with no trips has an opinion")
	}
}

// serveNTP runs a server whose clock is ahead, and whose replies may be altered.
func serveNTP(t *testing.T, ahead time.Duration, alter func(reply []byte)) (address string, asked *atomic.Int32) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	asked = new(atomic.Int32)
	go func() {
		for request := make([]byte, 48); ; {
			_, from, err := conn.ReadFrom(request)
			if err != nil {
				return
			}
			asked.Add(1)
			const from1900 = 2_208_988_800
			now := time.Now().Add(ahead)
			stamp := uint64(now.Unix()+from1900)<<32 | uint64(now.Nanosecond())<<32/1e9
			reply := append([]byte{4<<3 | 4, 2, 0, 256 - 20}, make([]byte, 12)...) // version 4, a server, stratum 2, 1 µs
			reply = append(binary.BigEndian.AppendUint64(reply, stamp), request[40:]...)
			reply = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(reply, stamp), stamp)
			alter(reply)
			_, _ = conn.WriteTo(reply, from)
		}
	}()
	return conn.LocalAddr().String(), asked
}

func TestNTP(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, ahead := range []time.Duration{0, -90 * time.Second, 15 * year} { // the last is in NTP's next era
		address, _ := serveNTP(t, ahead, func([]byte) {})
		e, err := new(Clock).Measure(t.Context(), NTP(address))
		if err != nil || (e.Offset-ahead).Abs() > e.Bound || e.Bound > ntpTimeout {
			t.Errorf("%v ahead: %+v, %v", ahead, e, err)
		}
	}
}

func TestNTPServersThatWillNotDo(t *testing.T) {
	for _, c := range []struct {
		alter func([]byte)
		want  string
		asked int32
	}{
		{func(r []byte) { r[1] = 0; copy(r[12:], "RATE") }, "says to stop asking, with the code RATE", 1},
		{func(r []byte) { r[0] |= 3 << 6 }, "not synchronised", maxFailures},
		{func(r []byte) { r[1] = 16 }, "not fit to go by", maxFailures},
		{func(r []byte) { r[24]++ }, "didn't match request", maxFailures},
	} {
		address, asked := serveNTP(t, 0, c.alter)
		if _, err := new(Clock).Measure(t.Context(), NTP(address)); err == nil || !strings.Contains(err.Error(), c.want) || asked.Load() != c.asked {
			t.Errorf("after %d requests: %v; want %q after %d", asked.Load(), err, c.want, c.asked)
		}
	}
}

func TestNTPStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address, _ := serveNTP(t, 0, func([]byte) {
		cancel()
		<-t.Context().Done()
	})
	if _, err := new(Clock).Measure(ctx, NTP(address)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyPublicServersAreAskedSlowly(t *testing.T) {
	for ip, want := range map[string]time.Duration{"::1": 0, "10.1.2.3": 0, "192.0.2.1": publicPause} {
		if got := pauseFor(net.ParseIP(ip)); got != want {
			t.Errorf("the pause for %s is %v", ip, got)
		}
	}
}

func TestVectorEncodings(t *testing.T) {
	var v, fromJSON, fromBinary Vector
	first := v.Tick("b")
	v.Tick("a")
	text, _ := json.Marshal(v)
	compact, _ := v.MarshalBinary()
	if err := errors.Join(json.Unmarshal(text, &fromJSON), fromBinary.UnmarshalBinary(compact)); err != nil {
		t.Fatal(err)
	}
	if fromBinary.UnmarshalBinary(compact[1:]) == nil {
		t.Error("a damaged encoding is taken")
	}
	if v.Compare(fromJSON) != Equal || v.Compare(fromBinary) != Equal || v.Compare(first) != After {
		t.Errorf("%v, after %v, is read as %v and %v", v, first, fromJSON, fromBinary)
	}
}

func TestACopyOfAVectorStaysAsItWas(t *testing.T) {
	var v, other Vector
	v.Tick("a")
	v.Tick("b")
	ticked := v
	v.Tick("b")
	merged := v
	other.Tick("a")
	if v.Merge(other.Tick("a")); v.Err() != nil || ticked.String() != `{"a":1,"b":1}` || merged.String() != `{"a":1,"b":2}` {
		t.Errorf("the copies are %v and %v, with the error %v", ticked, merged, v.Err())
	}
}

func TestARestartUnderOneNameIsCaught(t *testing.T) {
	restart := func(name func(string) string) (Order, error) {
		var first, second Vector
		host := name("a")
		first.Tick(host)
		old, young := first.Tick(host), second.Tick(name("a"))
		second.Merge(old)
		return young.Compare(old), second.Err()
	}
	if _, err := restart(strings.Clone); !errors.Is(err, ErrRestarted) {
		t.Errorf("under one name: %v", err)
	}
	if order, err := restart(Incarnation); order != Concurrent || err != nil {
		t.Errorf("as two incarnations: %v, %v", order, err)
	}
}

func TestATripWithNoMonotonicReadingOutlastsAnEarlierStep(t *testing.T) {
	// To move the origin's monotonic reading alone is to step the wall clock since then.
	defer func(kept time.Time) { origin = kept }(origin)
	(*[2]time.Duration)(unsafe.Pointer(&origin))[1] -= time.Hour
	var c Clock
	now := time.Now().Round(0)
	if err := c.Add(Trip{now, now, now, now}); err != nil {
		t.Fatal(err)
	}
	if e, _ := c.Estimate(); e.Offset.Abs() > time.Minute {
		t.Errorf("the machine's own clock is %v ahead", e.Offset)
	}
}
