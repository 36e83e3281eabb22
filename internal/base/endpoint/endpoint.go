// Package endpoint reads and writes the URLs at which members listen, in the forms that etcd takes.
//
// An address is HOST:PORT, or unix://PATH for a Unix socket. A URL also says whether TLS is
// spoken there. As in etcd, unix://localhost:2379 is a file of that name in the working directory.
//
//rules:class free
package endpoint

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

const socketPrefix = "unix://"

// A Place is what a URL names.
type Place struct {
	Addr   string
	Secure bool // https:// or unixs://
}

// Parse reads http://HOST:PORT, https://HOST:PORT, unix://PATH or unixs://PATH. The last two may lack their slashes.
func Parse(raw string) (_ Place, ok bool) {
	raw = strings.TrimSpace(raw)
	if scheme, rest, _ := strings.Cut(raw, ":"); scheme == "unix" || scheme == "unixs" {
		file := strings.TrimPrefix(rest, "//")
		return Place{Addr: socketPrefix + file, Secure: scheme == "unixs"}, file != ""
	}
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" {
		return Place{}, false
	}
	p := Place{Addr: u.Host, Secure: u.Scheme == "https"}
	_, err = strconv.ParseUint(u.Port(), 10, 16)
	return p, err == nil && strings.TrimSuffix(raw, "/") == p.URL()
}

// URL undoes Parse.
func (p Place) URL() string {
	if p.Secure && IsSocket(p.Addr) {
		return "unixs://" + strings.TrimPrefix(p.Addr, socketPrefix)
	} else if IsSocket(p.Addr) {
		return p.Addr
	}
	return Scheme(p.Secure) + p.Addr
}

// Endpoint returns the place as etcd's client takes it, which is without http://.
func (p Place) Endpoint() string { return strings.TrimPrefix(p.URL(), Scheme(false)) }

// Scheme returns the start of a URL for TCP, with TLS or without.
func Scheme(secure bool) string {
	if secure {
		return "https://"
	}
	return "http://"
}

// IsSecure reports whether a URL asks for TLS.
func IsSecure(p Place) bool { return p.Secure }

// IsSocket reports whether an address is that of a Unix socket.
func IsSocket(addr string) bool { return strings.HasPrefix(addr, socketPrefix) }

// Network returns an address as package net takes it.
func Network(addr string) (network, address string) {
	if file, ok := strings.CutPrefix(addr, socketPrefix); ok {
		return "unix", file
	}
	return "tcp", addr
}

// Host returns the host that a certificate must cover, or nothing if addr is malformed.
// For a socket that is localhost, unless its file is named HOST:PORT.
func Host(addr string) string {
	if file, ok := strings.CutPrefix(addr, socketPrefix); ok {
		return cmp.Or(Host(path.Base(file)), "localhost")
	}
	host, _, _ := net.SplitHostPort(addr)
	return host
}

// Port returns -1 for a socket, or for an address that is malformed.
func Port(addr string) int {
	_, text, _ := net.SplitHostPort(addr)
	if port, err := strconv.ParseUint(text, 10, 16); err == nil && !IsSocket(addr) {
		return int(port)
	}
	return -1
}

// OnLoopback reports whether an address is surely on this machine.
func OnLoopback(addr string) bool {
	ip, err := netip.ParseAddr(Host(addr))
	return IsSocket(addr) || err == nil && ip.IsLoopback() || Host(addr) == "localhost"
}

// Dialable reports whether addr names one socket, or one port of one host.
func Dialable(addr string) bool {
	return IsSocket(addr) || !net.ParseIP(Host(addr)).IsUnspecified() && Port(addr) != 0
}

// Preferred returns the one of a member's peer URLs that the others use, as it has only one
// address. It does not depend on their order, so all who are given the same URLs choose alike.
// It goes for what can be dialled, then TLS, then what other machines can reach, and then by the alphabet.
func Preferred(places []Place) Place {
	rank := func(p Place) int {
		r := 0
		for _, drawback := range []bool{!Dialable(p.Addr), !p.Secure, OnLoopback(p.Addr), IsSocket(p.Addr)} {
			if r *= 2; drawback {
				r++
			}
		}
		return r
	}
	return slices.MinFunc(places, func(a, b Place) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Addr, b.Addr)) })
}
