package etcdapi

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"sync"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/metadata"

	"github.com/synod/synod/internal/kv/member"
)

const (
	// jsonCopies is how many copies of a reply the gateway holds on the way to JSON.
	jsonCopies = 5
	// jsonCallKey is the metadata that names the HTTP request behind a call.
	jsonCallKey = "synod-json-call"
)

// jsonCalls lets a gRPC call find the HTTP request that the gateway has made it for.
type jsonCalls struct{ byName sync.Map }

// A jsonCall writes the answer to one HTTP request. The gateway takes a reply from gRPC
// at once, so its share is kept here until its text has been written.
type jsonCall struct {
	http.ResponseWriter
	name string

	lock    sync.Mutex
	written int // replies
	ended   bool
	held    []heldShare
}

type heldShare struct {
	reply int // its number, from 1
	share *member.Share
}

// follow returns what the gateway must write to. The caller must call forget once it has.
func (j *jsonCalls) follow(w http.ResponseWriter, r *http.Request) *jsonCall {
	c := &jsonCall{ResponseWriter: w, name: rand.Text()}
	j.byName.Store(c.name, c)
	r.Header.Set(runtime.MetadataHeaderPrefix+jsonCallKey, c.name)
	return c
}

func (j *jsonCalls) forget(c *jsonCall) {
	j.byName.Delete(c.name)
	c.change(func() { c.ended = true })
}

// behind returns nil unless the call is the gateway's.
func (j *jsonCalls) behind(call context.Context) *jsonCall {
	for _, name := range metadata.ValueFromIncomingContext(call, jsonCallKey) {
		if c, ok := j.byName.Load(name); ok {
			return c.(*jsonCall)
		}
	}
	return nil
}

// Write counts on the gateway to write each reply in one piece.
func (c *jsonCall) Write(text []byte) (int, error) {
	if len(text) > 0 {
		defer c.change(func() { c.written++ })
	}
	return c.ResponseWriter.Write(text)
}

// Unwrap is for [http.ResponseController].
func (c *jsonCall) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *jsonCall) hold(reply int, share *member.Share) {
	c.change(func() { c.held = append(c.held, heldShare{reply, share}) })
}

func (c *jsonCall) change(how func()) {
	c.lock.Lock()
	defer c.lock.Unlock()
	how()
	c.held = slices.DeleteFunc(c.held, func(h heldShare) bool {
		done := c.ended || h.reply <= c.written
		if done {
			h.share.Release()
		}
		return done
	})
}
