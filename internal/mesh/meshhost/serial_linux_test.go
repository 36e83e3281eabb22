package meshhost

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/synod/synod/internal/base/process"
)

// plugIn makes a serial device appear at path, and returns the far end of its cable.
func plugIn(t *testing.T, path string) (cable *os.File, unplug func()) {
	cable, device, err := pty.Open()
	must(t, err)
	must(t, os.Symlink(device.Name(), path))
	unplug = func() { _, _, _ = os.Remove(path), cable.Close(), device.Close() }
	t.Cleanup(unplug)
	return cable, unplug
}

func expectOnCable(t *testing.T, cable *os.File, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(cable, got); err != nil || string(got) != want {
		t.Fatalf("the cable carried %q, %v; want %q", got, err, want)
	}
}

func TestSerialDeviceComesAndGoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ttyACM0")
	addr := process.Address("serial:" + path + "?baud=57600")
	a := startStation(t, Lines(nil, waitLimit), addr)
	for plugged := 1; plugged <= 3; plugged++ {
		eventually(t, "the device is missed", func() bool { return a.logged("cannot reach") == plugged })
		cable, unplug := plugIn(t, path)
		eventually(t, "the device is found", func() bool { return a.logged("again") == plugged })

		a.send(addr, get)
		expectOnCable(t, cable, get)
		_, err := cable.WriteString("reset\r\n" + res[:11] + res + "\r\n")
		must(t, err)
		if from := a.expect(res); from != addr {
			t.Errorf("the frame is from %s, want %s", from, addr)
		}
		unplug()
	}
	if got := a.Counters().Garbled; got != 3 {
		t.Errorf("counted %d stretches of noise, want 3", got)
	}
}

func TestStaleFramesAreNotSentWhenDeviceReturns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ttyACM0")
	addr := process.Address("serial:" + path)
	a := startStation(t, Lines(nil, time.Nanosecond), addr)
	a.send(addr, get)
	plugIn(t, path)
	eventually(t, "the frame is dropped", func() bool { return a.Counters() == Counters{Unsent: 1} })
}

func TestStalledSerialLineDelaysNobody(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "ttyACM0")
	line := process.Address("serial:" + path)
	plugIn(t, path) // and never read
	listener, addr := tcpSocket(t)
	a, b := startStation(t, Lines(nil, time.Hour), line, addr), startStation(t, Lines(listener, waitLimit))
	eventually(t, "the line stalls and its queue overflows", func() bool {
		a.send(line, string(make([]byte, 1<<14)))
		return a.Counters().Unsent > 0
	})
	a.send(addr, res)
	b.expect(res)
	a.stop()
}
