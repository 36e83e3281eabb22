package web

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/testing/testkit"
)

// call makes a GET, or with a body a POST. The headers are names and values in turn.
func call(page http.Handler, url, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, url, nil)
	if body != "" {
		r = httptest.NewRequest(http.MethodPost, url, strings.NewReader(body))
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	page.ServeHTTP(w, r)
	return w
}

// served puts a page on a port until the test ends, and returns a way to call it there.
func served(t *testing.T, page http.Handler) http.Handler {
	listener := testkit.Value(net.Listen("tcp", "127.0.0.1:0"))
	ended := make(chan error)
	go func() { ended <- httpserve.ServePage(t.Context(), listener, page) }()
	t.Cleanup(func() { testkit.Same(t, "the end of serving", <-ended, nil) })
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Host = listener.Addr().String() }}
}

func decode[T any](t testing.TB, w *httptest.ResponseRecorder) (reply T) {
	t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil {
		t.Fatalf("status %d, %.200q: %v", w.Code, w.Body, err)
	}
	return reply
}
