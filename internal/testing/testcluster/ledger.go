//go:build linux

package testcluster

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
)

// Ledger returns the system that serves a ledger with Synod's binary. Its members have
// no Status, and its cluster no Leader.
func Ledger(synod System) System {
	return System{Name: "ledger", Binary: synod.Binary, Args: []string{"ledger", "serve"}, probe: probeLedger, openWriters: synod.openWriters}
}

// probeLedger asks what a node can answer only when it is in touch with the others.
func probeLedger(ctx context.Context, endpoint string) error {
	_, err := Get(ctx, endpoint, "/v1/authors/"+strings.Repeat("0", 64))
	return err
}

// Get returns the page at a path of a member's client address.
func Get(ctx context.Context, endpoint, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+endpoint+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return content, errors.Join(err, response.Body.Close())
}
