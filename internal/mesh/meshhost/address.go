package meshhost

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/synod/synod/internal/base/process"
)

const (
	serialPrefix = "serial:"
	defaultBaud  = 9600
	minBaud      = 300
	maxBaud      = 4_000_000
)

// An Endpoint is a neighbour's address, taken apart. It has a Device or a Host.
type Endpoint struct {
	Host   string
	Port   uint16
	Device string
	Baud   int
}

// ParseAddress reads HOST:PORT, serial:DEVICE or serial:DEVICE?baud=N. Its errors
// complete a sentence that begins with the address.
func ParseAddress(addr process.Address) (Endpoint, error) {
	if rest, ok := strings.CutPrefix(string(addr), serialPrefix); ok {
		return parseSerial(rest)
	}
	host, digits, err := net.SplitHostPort(string(addr))
	if err != nil || host == "" || strings.ContainsFunc(host, func(r rune) bool { return r == '/' || unicode.IsSpace(r) }) {
		return Endpoint{}, errors.New("is not of the form HOST:PORT or serial:DEVICE")
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 {
		return Endpoint{}, errors.New("needs a port from 1 to 65535")
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsUnspecified() {
		return Endpoint{}, errors.New("names no particular host")
	}
	return Endpoint{Host: host, Port: uint16(port)}, nil
}

func parseSerial(s string) (Endpoint, error) {
	device, option, hasOption := strings.Cut(s, "?")
	if device == "" {
		return Endpoint{}, errors.New("names no device, as serial:/dev/ttyACM0 does")
	}
	if !hasOption {
		return Endpoint{Device: device, Baud: defaultBaud}, nil
	}
	digits, isBaud := strings.CutPrefix(option, "baud=")
	baud, err := strconv.Atoi(digits)
	if !isBaud || err != nil || baud < minBaud || baud > maxBaud {
		return Endpoint{}, fmt.Errorf("may end only in ?baud=N, with N from %d to %d", minBaud, maxBaud)
	}
	return Endpoint{Device: device, Baud: baud}, nil
}

// ParseListen reads an address to listen on: IP:PORT, localhost:PORT, or :PORT for
// every interface, which gives the zero IP. It takes no other name, as the answer
// to a lookup would then decide who can reach the node. Its errors complete a
// sentence that begins with the address.
func ParseListen(addr string) (netip.AddrPort, error) {
	host, digits, err := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if host == "localhost" {
		host = "127.0.0.1"
	}
	ip, ipErr := netip.ParseAddr(host)
	if err != nil || portErr != nil || ipErr != nil && host != "" {
		return netip.AddrPort{}, errors.New("is not of the form IP:PORT, localhost:PORT or :PORT")
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(port)), nil
}
