package netflags

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host"
)

// A Place is what a URL in a flag names.
type Place struct {
	Addr    string // host:port
	Secure  bool   // https://
	Metrics bool   // it serves only metrics and health
}

// IsSecure reports whether a URL asks for TLS.
func IsSecure(p Place) bool { return p.Secure }

// URL returns the place as a flag gives it.
func (p Place) URL() string { return Scheme(p.Secure) + p.Addr }

// Endpoint returns the place as etcd's client takes it: with a scheme only for TLS.
func (p Place) Endpoint() string { return strings.TrimPrefix(p.URL(), Scheme(false)) }

// Scheme returns the start of a URL, with TLS or without.
func Scheme(secure bool) string {
	if secure {
		return "https://"
	}
	return "http://"
}

// ParseURL reads a flag's http://host:port or https://host:port.
func ParseURL(flag, raw string) (Place, error) {
	if u, err := url.Parse(strings.TrimSpace(raw)); err == nil && u.Hostname() != "" {
		p := Place{Addr: u.Host, Secure: u.Scheme == "https"}
		if _, err := strconv.ParseUint(u.Port(), 10, 16); err == nil && strings.TrimSuffix(strings.TrimSpace(raw), "/") == p.URL() {
			return p, nil
		}
	}
	return Place{}, command.Usagef("--%s has %q, which is not of the form http://HOST:PORT or https://HOST:PORT", flag, raw)
}

// ParseURLs is ParseURL for a list with commas, which may not be empty.
func ParseURLs(flag, list string) ([]Place, error) {
	var places []Place
	for raw := range strings.SplitSeq(list, ",") {
		p, err := ParseURL(flag, raw)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(places, p) {
			places = append(places, p)
		}
	}
	return places, nil
}

// A Guard says what may listen beyond loopback.
type Guard struct {
	Insecure bool // anything may
	CertAuth bool // https:// demands a certificate, and so may
}

// ParseListenURLs refuses, unless insecure, what other machines could reach
// without a certificate.
func ParseListenURLs(flag, list string, g Guard) ([]Place, error) {
	places, err := ParseURLs(flag, list)
	if err != nil {
		return nil, err
	}
	harm, waiver := "read and write everything", "--insecure"
	if flag == MetricsFlag {
		harm, waiver = "read the metrics", "--insecure-metrics"
	}
	for i, p := range places {
		places[i].Metrics = flag == MetricsFlag
		host, _, _ := net.SplitHostPort(p.Addr)
		ip, err := netip.ParseAddr(host)
		switch {
		case host == "localhost":
		case err != nil:
			return nil, command.Usagef("--%s has the host %q, but takes only IP addresses and localhost", flag, host)
		case ip.IsLoopback() || g.Insecure || p.Secure && g.CertAuth:
		default:
			return nil, command.Usagef("--%s has %s, where anyone who can reach this machine could %s; use https:// with --certs-dir, "+
				"or with --client-cert-auth and --trusted-ca-file, or add %s if you trust the network", flag, p.URL(), harm, waiver)
		}
	}
	return places, nil
}

// Dialable reports whether addr names one port of one host.
func Dialable(addr string) bool {
	host, port, _ := net.SplitHostPort(addr)
	return !net.ParseIP(host).IsUnspecified() && strings.Trim(port, "0") != ""
}

// AddrsOf returns the host and port of each place.
func AddrsOf(places []Place) []string {
	return lists.Map(places, func(p Place) string { return p.Addr })
}

// Listen opens all of addrs or none. The user can choose others with flag.
func Listen(flag string, addrs ...string) ([]net.Listener, error) {
	var listeners []net.Listener
	for _, addr := range addrs {
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			host.CloseAll(listeners)
			if cause, ok := errors.AsType[*os.SyscallError](err); ok {
				err = cause.Err
			}
			return nil, fmt.Errorf("cannot listen on %s (%w); free that address, or choose another with --%s", addr, err, flag)
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

// MetricsFlag names the listeners that serve only metrics and health.
const MetricsFlag = "listen-metrics-urls"
