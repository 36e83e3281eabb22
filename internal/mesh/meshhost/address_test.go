package meshhost

import (
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/process"
)

func TestParseAddress(t *testing.T) {
	for addr, want := range map[process.Address]Endpoint{
		"127.0.0.1:7000":                  {Host: "127.0.0.1", Port: 7000},
		"[::1]:1":                         {Host: "::1", Port: 1},
		"kitchen.test:65535":              {Host: "kitchen.test", Port: 65535},
		"serial:COM3":                     {Device: "COM3", Baud: 9600},
		"serial:/dev/ttyUSB0?baud=115200": {Device: "/dev/ttyUSB0", Baud: 115200},
	} {
		if got, err := ParseAddress(addr); err != nil || got != want {
			t.Errorf("%s is %+v, %v; want %+v", addr, got, err, want)
		}
	}
	for addr, want := range map[process.Address]string{
		"":                     "HOST:PORT",
		"kitchen":              "HOST:PORT",
		":7000":                "HOST:PORT",
		"\x20kitchen:7000":     "HOST:PORT",
		"udp://kitchen:7000":   "HOST:PORT",
		"/dev/ttyACM0":         "serial:DEVICE",
		"kitchen:0":            "port",
		"kitchen:65536":        "port",
		"kitchen:http":         "port",
		"0.0.0.0:7000":         "no particular host",
		"serial:":              "no device",
		"serial:COM3?9600":     "?baud=N",
		"serial:COM3?baud=0":   "?baud=N",
		"serial:COM3?baud=96k": "?baud=N",
	} {
		if _, err := ParseAddress(addr); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want an error about %s", addr, err, want)
		}
	}
}

func TestParseListen(t *testing.T) {
	for addr, loopback := range map[string]bool{
		"localhost:0": true, "127.0.0.2:7000": true, "[::1]:7000": true,
		":7000": false, "0.0.0.0:7000": false, "[::]:7000": false, "192.0.2.1:7000": false,
	} {
		if got, err := ParseListen(addr); err != nil || got.Addr().IsLoopback() != loopback {
			t.Errorf("%s is %v, %v", addr, got, err)
		}
	}
	for _, addr := range []string{"", "7000", "127.0.0.1", "127.0.0.1:", "kitchen.test:7000", ":70000", "serial:COM3"} {
		if got, err := ParseListen(addr); err == nil {
			t.Errorf("%q is accepted as %v", addr, got)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("[fe80::1%eth0]:7000")
	f.Add("serial:/dev/ttyACM0?baud=9600")
	f.Fuzz(func(t *testing.T, addr string) {
		e, err := ParseAddress(process.Address(addr))
		isHost, isDevice := e.Host != "" && e.Port != 0, e.Device != "" && e.Baud >= minBaud
		if err == nil && isHost == isDevice {
			t.Errorf("%q is accepted as %+v", addr, e)
		}
	})
}
