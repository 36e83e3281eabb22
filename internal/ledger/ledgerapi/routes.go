package ledgerapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/ledger"
)

const (
	// maxRequestBytes has room for the JSON of a full block.
	maxRequestBytes = 4 << 20
	// maxHeldBytes bounds the requests in progress, of which each counts for leastHeld at least.
	maxHeldBytes = 256 << 20
	leastHeld    = 32 << 10
	// requestTimeout bounds a request's wait for the cluster, besides the time to settle.
	requestTimeout = 30 * time.Second
)

type server struct {
	node *ledger.Node
	held atomic.Int64
}

// Routes serves a node.
func Routes(node *ledger.Node) http.Handler {
	s, mux := &server{node: node}, http.NewServeMux()
	mux.Handle("GET /v1/ledger", s.route(s.info))
	mux.Handle("GET /v1/authors/{author}", s.route(s.next))
	mux.Handle("POST /v1/transactions", s.route(s.append))
	mux.Handle("GET /v1/blocks/{height}", s.route(s.block))
	mux.Handle("GET /v1/receipts/{author}/{sequence}", s.route(s.receipt))
	mux.Handle("GET /v1/extension", s.route(s.extension))
	mux.Handle("GET /v1/export", s.admit(s.export))
	return mux
}

// admit bounds the requests in progress, and the size of each and its wait for the cluster.
func (s *server) admit(serve func(http.ResponseWriter, *request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		size := min(max(r.ContentLength, leastHeld), maxRequestBytes)
		if r.ContentLength < 0 {
			size = maxRequestBytes
		} else if r.Method == http.MethodGet { // which may read a whole block
			size = max(size, ledger.MaxBlock)
		}
		defer s.held.Add(-size)
		if s.held.Add(size) > maxHeldBytes {
			reply(w, nil, errors.New("too many requests are in progress; try again later"))
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		serve(w, &request{Request: r, ctx: ctx})
	}
}

func (s *server) route(answer func(*request) (any, error)) http.Handler {
	return s.admit(func(w http.ResponseWriter, r *request) {
		value, err := answer(r)
		reply(w, value, err)
	})
}

func reply(w http.ResponseWriter, value any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer in time, perhaps because this node cannot reach enough others")
	}
	if err != nil {
		var status int
		status, value = failureOf(err)
		w.WriteHeader(status)
	}
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has gone
}

// head returns the one that the request names, or else the present one.
func (s *server) head(r *request) (head ledger.Head, err error) {
	if r.read("head", &head) || r.err != nil {
		return head, r.err
	}
	return s.presentHead(r)
}

func (s *server) presentHead(r *request) (ledger.Head, error) {
	if r.URL.Query().Get("local") == "true" {
		return s.node.LocalHead(r.ctx)
	}
	return s.node.Head(r.ctx)
}

func (s *server) info(r *request) (any, error) {
	id, charter, err := s.node.Charter(r.ctx)
	if err != nil {
		return nil, err
	}
	head, err := s.presentHead(r)
	return Info{Ledger: id, Head: head, Finality: chain.Finality(charter.Depth), Charter: charter}, err
}

func (s *server) next(r *request) (any, error) {
	var author ledger.Author
	if r.read("author", &author); r.err != nil {
		return nil, r.err
	}
	next, err := s.node.Next(r.ctx, author)
	return nextReply{next}, err
}

func (s *server) append(r *request) (any, error) {
	read, isCompact := readJSON, r.Header.Get("Content-Type") == compactType
	if isCompact {
		read = readCompact
	}
	txs, err := read(r.Body)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, fmt.Errorf("%w: a request takes %d bytes", ledger.ErrTooLarge, maxRequestBytes)
	} else if errors.Is(err, ledger.ErrTooLarge) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	_, charter, err := s.node.Charter(r.ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout+settling(charter))
	defer cancel()
	outcomes, err := s.node.Append(ctx, txs...)
	if isCompact {
		return compact(outcomes), err
	}
	return appendReply{lists.Map(outcomes, func(o ledger.Outcome) outcome { return outcome{o.Receipt, refusalOf(o.Err)} })}, err
}

func (s *server) block(r *request) (any, error) {
	var height number
	if r.read("height", &height); r.err != nil {
		return nil, r.err
	}
	b, err := s.node.Block(r.ctx, uint64(height))
	return Block{b.Hash(), b}, err
}

func (s *server) receipt(r *request) (any, error) {
	var author ledger.Author
	var sequence, height number
	r.read("author", &author)
	r.read("sequence", &sequence)
	r.read("height", &height)
	head, err := s.head(r)
	if err != nil {
		return nil, err
	}
	return s.node.Receipt(r.ctx, author, uint64(sequence), uint64(height), head)
}

func (s *server) extension(r *request) (any, error) {
	var from ledger.Head
	if !r.read("from", &from) {
		return nil, fmt.Errorf("%w: give the earlier head as from", errBadRequest)
	}
	to, err := s.head(r)
	if err != nil {
		return nil, err
	}
	return s.node.Extension(r.ctx, from, to)
}

// export has no limit in time once it has begun.
func (s *server) export(w http.ResponseWriter, r *request) {
	head, err := s.head(r)
	out := &exportWriter{ResponseWriter: w}
	if err == nil {
		err = s.node.Export(r.Context(), out, head)
	}
	switch {
	case err != nil && out.begun:
		panic(http.ErrAbortHandler) // so that the client sees a broken reply
	case err != nil:
		reply(w, nil, err)
	}
}

type exportWriter struct {
	http.ResponseWriter
	begun bool
}

func (w *exportWriter) Write(p []byte) (int, error) {
	if !w.begun {
		w.begun = true
		w.Header().Set("Content-Type", "application/octet-stream")
	}
	return w.ResponseWriter.Write(p)
}
