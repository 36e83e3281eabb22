package httpserve

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Browsers has the exceptions to the checks that keep web pages out.
type Browsers struct {
	// Origins are those of the web pages that may call, such as
	// "https://example.com", or "*" for any.
	Origins []string
	// Hosts are further names by which plain HTTP clients may call, or "*" for
	// any. If there are some, the check extends beyond loopback.
	Hosts []string
	// Advertised, unless nil, returns the URLs by which clients are meant to call.
	Advertised func() []string
	// Fixed says that no flag could add to Origins or Hosts, so a refusal names none.
	Fixed bool
}

// guard keeps out web pages, which run on the operator's machine and so
// can reach loopback, and may even use the browser's client certificate. Other
// clients send none of the headers that give a page away.
func (b Browsers) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Vary", "Origin")
		host, origin := hostname(r.Host), r.Header.Get("Origin")
		switch {
		case b.checksHost(Accepted(r)) && !b.answersTo(host):
			b.refuse(w, http.StatusMisdirectedRequest,
				fmt.Sprintf("this port does not answer to the name %q; call it by its address", host), "or list the name in --host-whitelist")
		case origin != "" && listed(b.Origins, origin):
			allowOrigin(w, r, next)
		case crossOrigin(r) && !followsLink(r):
			b.refuse(w, http.StatusForbidden, "a web page of another origin may not call this port", "unless --cors lists the origin")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (b Browsers) refuse(w http.ResponseWriter, code int, cause, exception string) {
	if !b.Fixed {
		cause += ", " + exception
	}
	http.Error(w, "synod: "+cause, code)
}

func listed(list []string, item string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return entry == "*" || strings.EqualFold(entry, item) })
}

func hostname(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// checksHost is false under TLS, where the browser checks the name itself.
func (b Browsers) checksHost(conn net.Conn) bool {
	local, ok := conn.LocalAddr().(*net.TCPAddr)
	_, secure := conn.(*tls.Conn)
	return !secure && (len(b.Hosts) > 0 || ok && local.IP.IsLoopback())
}

// answersTo reports whether host is beyond a stranger's control. A page whose own
// name has been pointed at this machine (DNS rebinding) is of the same origin as
// far as the browser knows, and only that name gives it away.
func (b Browsers) answersTo(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || host == "" || host == "localhost" || listed(b.Hosts, host) {
		return true
	}
	return b.Advertised != nil && slices.ContainsFunc(b.Advertised(), func(advertised string) bool {
		u, err := url.Parse(advertised)
		return err == nil && hostname(u.Host) == host
	})
}

// crossOrigin judges every request as net/http judges a POST, so reads are refused too.
func crossOrigin(r *http.Request) bool {
	var protection http.CrossOriginProtection
	return protection.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil
}

// followsLink reports whether the browser is opening r in a window, as from
// Prometheus' list of targets. The page that linked to it sees nothing.
func followsLink(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
}

func allowOrigin(w http.ResponseWriter, r *http.Request, next http.Handler) {
	w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	if r.Method != http.MethodOptions {
		next.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST")
	w.Header().Set("Access-Control-Allow-Headers", "Accept, Authorization, Content-Type, Grpc-Metadata-Hasleader")
}
