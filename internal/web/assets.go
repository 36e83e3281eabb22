package web

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
)

//go:embed ui/*.html ui/*.css ui/*.js
var assets embed.FS

// policy is the content security policy, less the sources of scripts and styles.
const policy = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"

// maxOrderBytes bounds the body of a request that changes something.
const maxOrderBytes = 4 << 10

// contentTypes are fixed, as the system's own table may call a script plain text.
var contentTypes = map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript"}

// asset returns a file that is known to be there.
func asset(name string) string {
	content, err := assets.ReadFile("ui/" + name)
	if err != nil {
		panic(err)
	}
	return string(content)
}

// A site serves one page, what it loads, and the routes that are added to it.
type site struct{ *http.ServeMux }

func newSite(page string) site {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { send(w, page, asset(page)) })
	mux.HandleFunc("GET /{name}", func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		if content, err := assets.ReadFile("ui/" + name); err == nil && path.Ext(name) != ".html" {
			send(w, name, string(content))
		} else {
			http.NotFound(w, r)
		}
	})
	return site{mux}
}

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	protect(w, "script-src 'self'; style-src 'self'; connect-src 'self'")
	s.ServeMux.ServeHTTP(w, r)
}

func protect(w http.ResponseWriter, sources string) {
	w.Header().Set("Content-Security-Policy", policy+"; frame-ancestors 'none'; "+sources)
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
}

func send(w http.ResponseWriter, name, content string) {
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)]+"; charset=utf-8")
	_, _ = fmt.Fprint(w, content) // the browser has gone
}

// route answers with JSON. An error is the request's fault, and the page shows it.
func (s site) route(pattern string, answer func(*http.Request) (any, error)) {
	s.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxOrderBytes)
		reply, err := answer(r)
		if errors.Is(err, errSignIn) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // the browser has gone
	})
}

func readOrder[T any](r *http.Request) (order T, err error) {
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		return order, fmt.Errorf("the request cannot be read: %w", err)
	}
	return order, nil
}
