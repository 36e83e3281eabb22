package etcdapi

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

// guardBrowsers keeps out web pages, which run on the operator's machine and so
// can reach loopback, and may even use the browser's client certificate. Other
// clients send none of the headers that give a page away.
func (s *Server) guardBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Vary", "Origin")
		host, origin := hostname(r.Host), r.Header.Get("Origin")
		switch {
		case s.checksHost(connOf(r)) && !s.answersTo(host):
			s.refuse(w, http.StatusMisdirectedRequest,
				fmt.Sprintf("this port does not answer to the name %q; call it by its address", host), "or list the name in --host-whitelist")
		case origin != "" && listed(s.cfg.Web.Origins, origin):
			allowOrigin(w, r, next)
		case crossOrigin(r) && !followsLink(r):
			s.refuse(w, http.StatusForbidden, "a web page of another origin may not call this port", "unless --cors lists the origin")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) refuse(w http.ResponseWriter, code int, cause, exception string) {
	if !s.cfg.Web.private {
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
func (s *Server) checksHost(conn net.Conn) bool {
	local, ok := conn.LocalAddr().(*net.TCPAddr)
	_, secure := conn.(*tls.Conn)
	return !secure && (len(s.cfg.Web.Hosts) > 0 || ok && local.IP.IsLoopback())
}

// answersTo reports whether host is beyond a stranger's control. A page whose own
// name has been pointed at this machine (DNS rebinding) is of the same origin as
// far as the browser knows, and only that name gives it away.
func (s *Server) answersTo(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || host == "" || host == "localhost" || listed(s.cfg.Web.Hosts, host) {
		return true
	}
	return slices.ContainsFunc(s.advertised(), func(advertised string) bool {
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
