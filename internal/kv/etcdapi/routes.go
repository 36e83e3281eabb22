package etcdapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/pprof"
	"os"

	"go.etcd.io/etcd/api/v3/version"

	"github.com/synod/synod/internal/host/httpserve"
)

// Web adjusts the HTTP routes.
type Web struct {
	// Pprof serves Go's profiles under /debug/pprof/. While authentication is on, they are for root.
	Pprof bool
	// NoGateway leaves out the JSON routes.
	NoGateway bool
	// Apart leaves all the routes to [Server.ServeApart], and so [Server.Serve] to gRPC.
	Apart bool
	// Browsers says which web pages may call. The server fills in what it advertises.
	Browsers httpserve.Browsers
	// Dashboard, unless nil, makes what is served under /ui/.
	Dashboard func(*Server) Dashboard
}

// A Dashboard is a web page about a server. It is given GET requests, and the POSTs that sign in and out.
type Dashboard interface {
	http.Handler
	// Run keeps the page's history until ctx ends.
	Run(ctx context.Context)
}

// monitorRoutes returns the routes that give away no data.
func (s *Server) monitorRoutes(metrics http.Handler) *http.ServeMux {
	mux, p := http.NewServeMux(), probes{s.Session, s.meters, s.Closed}
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /health", p.serveHealth)
	routeChecks(mux, "/livez", p.liveness())
	routeChecks(mux, "/readyz", p.readiness())
	return mux
}

func (s *Server) clientRoutes(metrics http.Handler) *http.ServeMux {
	mux := s.monitorRoutes(metrics)
	mux.HandleFunc("GET /version", serveVersion)
	mux.HandleFunc("GET /debug/vars", s.serveVars)
	if !s.cfg.Web.NoGateway {
		mux.Handle("/v3/", s.gateway)
		mux.Handle("/v3beta/", s.gateway)
	}
	if s.cfg.Web.Dashboard != nil {
		d := s.cfg.Web.Dashboard(s)
		s.background.Go(func() { d.Run(s.Running) })
		page := s.whileOpen(http.StripPrefix("/ui", d))
		mux.Handle("GET /ui/", page)
		mux.Handle("POST /ui/api/sign-in", page)
		mux.Handle("POST /ui/api/sign-out", page)
	}
	if s.cfg.Web.Pprof {
		mux.Handle("/debug/pprof/", s.whileOpen(s.forRoot(pprof.Index)))
		mux.Handle("/debug/pprof/cmdline", s.whileOpen(s.forRoot(serveProgramName)))
		mux.Handle("/debug/pprof/profile", s.whileOpen(s.forRoot(pprof.Profile)))
		mux.Handle("/debug/pprof/symbol", s.whileOpen(s.forRoot(pprof.Symbol)))
		mux.Handle("/debug/pprof/trace", s.whileOpen(s.forRoot(pprof.Trace)))
	}
	return mux
}

// serveProgramName stands in for the command line, any word of which may be a secret.
func serveProgramName(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, os.Args[0]) // the client has gone
}

func serveElsewhere(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "synod: this port serves only gRPC; HTTP is at --listen-client-http-urls", http.StatusNotFound)
}

func serveVersion(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, version.Versions{Server: Version, Cluster: storageVersion, Storage: storageVersion})
}

// writeJSON ends with no newline, as scripts compare etcd's bodies whole.
func writeJSON(w http.ResponseWriter, code int, v any) {
	body, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(body) // the client has gone
}
