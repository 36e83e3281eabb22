package netflags

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host"
)

// The flags that name what a member listens on.
const (
	ClientFlag  = "listen-client-urls"
	HTTPFlag    = "listen-client-http-urls"
	MetricsFlag = "listen-metrics-urls"
	PeerFlag    = "listen-peer-urls"
)

// ParseURL reads one URL of a flag.
func ParseURL(flag, raw string) (endpoint.Place, error) {
	if p, ok := endpoint.Parse(raw); ok {
		return p, nil
	}
	return endpoint.Place{}, command.Usagef("--%s has %q, which is not of the form http://HOST:PORT, https://HOST:PORT, unix://PATH or unixs://PATH", flag, raw)
}

// ParseURLs is ParseURL for a list with commas, which may be empty.
func ParseURLs(flag, list string) (places []endpoint.Place, _ error) {
	if list == "" {
		return nil, nil
	}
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
	Insecure     bool   // anything may
	CertAuth     bool   // https:// demands a certificate, and so may
	Passwords    bool   // https:// may, as the caller will serve only users who have logged in
	Waiver       string // how to ask for Insecure
	PasswordFlag string // the flag that would give Passwords, if there is one
}

// Exposes reports whether strangers could get in at p, unless they need a password, and the user has not allowed that.
func (g Guard) Exposes(p endpoint.Place) bool {
	return !endpoint.OnLoopback(p.Addr) && !g.Insecure && (!p.Secure || !g.CertAuth)
}

// ParseListenURLs refuses, unless insecure, what other machines could reach
// without a certificate or a password.
func ParseListenURLs(flag, list string, g Guard) ([]endpoint.Place, error) {
	places, err := ParseURLs(flag, list)
	if err != nil {
		return nil, err
	}
	harm, cert, ca := "read and write everything", "cert-file", "trusted-ca-file"
	switch flag {
	case MetricsFlag:
		harm = "read the metrics"
	case PeerFlag:
		harm, cert, ca = "pose as a member", "peer-cert-file", "peer-trusted-ca-file"
	}
	for _, p := range places {
		host := endpoint.Host(p.Addr)
		switch _, err := netip.ParseAddr(host); {
		case endpoint.OnLoopback(p.Addr):
		case err != nil:
			return nil, command.Usagef("--%s has the host %q, but takes only IP addresses and localhost", flag, host)
		case !g.Exposes(p), p.Secure && g.Passwords:
		case p.Secure && g.PasswordFlag != "":
			return nil, command.Usagef("--%s has %s, which asks clients for neither a certificate nor a password, so anyone who can reach this machine could %s; "+
				"add --%s FILE to found the cluster with authentication on (or demand certificates with --trusted-ca-file, or add %s if you trust the network)",
				flag, p.URL(), harm, g.PasswordFlag, g.Waiver)
		case p.Secure:
			return nil, command.Usagef("--%s has %s, which asks for no certificate, so anyone who can reach this machine could %s; "+
				"demand one with --%s and --%s, or add %s if you trust the network", flag, p.URL(), harm, cert, ca, g.Waiver)
		default:
			otherwise := ""
			if g.PasswordFlag != "" {
				otherwise = "or with --cert-file and --" + g.PasswordFlag + ", "
			}
			return nil, command.Usagef("--%s has %s, where anyone who can reach this machine could %s; use https:// with --certs-dir, "+
				"or with --%s and --%s, %sor add %s if you trust the network", flag, p.URL(), harm, cert, ca, otherwise, g.Waiver)
		}
	}
	return places, nil
}

// AddrsOf returns each address of the places once.
func AddrsOf(places []endpoint.Place) (addrs []string) {
	for _, p := range places {
		if !slices.Contains(addrs, p.Addr) {
			addrs = append(addrs, p.Addr)
		}
	}
	return addrs
}

// Listen opens all of addrs or none. The user can choose others with flag.
func Listen(flag string, addrs ...string) ([]net.Listener, error) {
	var listeners []net.Listener
	for _, addr := range addrs {
		listener, err := ListenAt(flag, addr, false)
		if err != nil {
			host.CloseAll(listeners)
			return nil, err
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

// ListenAt is [host.Listen], with an error that names the flag.
func ListenAt(flag, addr string, sharePort bool) (net.Listener, error) {
	listener, err := host.Listen(addr, sharePort)
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%w); free that address, or choose another with --%s", addr, err, flag)
	}
	return listener, nil
}
