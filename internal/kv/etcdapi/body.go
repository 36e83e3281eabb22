package etcdapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/host/httpserve"
)

// A body is that of an HTTP request, or a WebSocket's message.
type body struct {
	io.Reader
	length      int64                 // negative if it is not known
	setDeadline func(time.Time) error // it fails only where the next read does
}

// readRequests reads a body of r. That counts against the gateway's bound on requests
// in progress until refund is called, which it must be even after an error.
func (g *gateway) readRequests(r *http.Request, from body) (text []byte, refund func(), err error) {
	held := &g.bodyBytes
	if r.URL.Path == keepAlivePath {
		held = &g.renewalBytes
	}
	var read bytes.Buffer
	if _, err = io.CopyN(&read, from, smallBytes+1); errors.Is(err, io.EOF) {
		err = nil
	} else if err == nil {
		var leave func()
		leave, err = g.readLarge(r, from, &read)
		defer leave()
	}
	if err != nil {
		return nil, func() {}, bodyError(err)
	}
	size := int64(read.Len())
	if held.Add(size) > g.maxBodyBytes {
		err = rpctypes.ErrGRPCRequestTooManyRequests
	} else if err = checkStreamBody(r.URL.Path, read.Bytes()); err == nil {
		err = memberError(g.running.Err())
	}
	// A stream's decoder keeps white space until a value follows, which on a WebSocket may be never.
	return bytes.Trim(read.Bytes(), " \t\r\n"), func() { held.Add(-size) }, err
}

// readLarge reads the rest of a body in its turn. The caller must call leave, even after an error.
func (g *gateway) readLarge(r *http.Request, from body, into *bytes.Buffer) (leave func(), _ error) {
	t, err := g.awaitTurn(r, from)
	if err != nil {
		// Many clients read no reply until they have sent everything, and one must learn that its token has expired.
		_ = from.setDeadline(time.Now().Add(messageTimeout))
		_, _ = io.Copy(io.Discard, from) // it is refused in any case
		return func() {}, err
	}
	if from.length > 0 {
		into.Grow(int(from.length) - into.Len() + bytes.MinRead)
	}
	return t.leave, t.receive(false, func(most int) (bool, error) {
		_, err := io.CopyN(into, from, int64(most))
		if errors.Is(err, io.EOF) {
			return true, nil
		}
		return false, err
	}, func() { _ = from.setDeadline(time.Now()) })
}

// awaitTurn takes a body of unknown length for the largest that there can be.
func (g *gateway) awaitTurn(r *http.Request, from body) (*turn, error) {
	_ = from.setDeadline(time.Time{}) // the wait is not the client's doing
	call, err := runtime.AnnotateIncomingContext(r.Context(), g.mux, r, "")
	if err == nil {
		err = g.admitLarge(call)
	}
	switch {
	case err != nil:
		return nil, err
	case from.length > g.largestBody:
		return nil, rpctypes.ErrGRPCRequestTooLarge
	case from.length < 0:
		from.length = g.largestBody
	}
	return g.intake.reserve(call, connName(httpserve.Accepted(r).RemoteAddr()), int(from.length))
}

func bodyError(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return rpctypes.ErrGRPCRequestTooLarge
	}
	if _, worded := status.FromError(err); !worded {
		return status.Errorf(codes.InvalidArgument, "synod: cannot read the request's body: %v", err)
	}
	return err
}
