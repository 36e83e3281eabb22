package ledgerapi

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/ledger"
)

var key = ed25519.NewKeyFromSeed(make([]byte, 32))

func startNode(t *testing.T) *ledger.Node {
	node := testkit.Value(ledger.Start(ledger.Config{Config: synod.Config{Name: "n", Dir: t.TempDir(), Peers: []synod.Peer{{Name: "n", Addr: "127.0.0.1:0"}}}}))
	t.Cleanup(func() { _ = node.Shutdown(context.Background()) })
	return node
}

func clientOf(t *testing.T, handler http.Handler) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return NewClient([]string{server.URL}, nil, time.Minute, time.Minute)
}

func TestBadRequestsAreRefusedWithACode(t *testing.T) {
	routes, author := Routes(startNode(t)), ledger.AuthorOf(key).String()
	for _, c := range []struct{ request, body, want string }{
		{"GET /v1/blocks/1", "", `404 {"code":"not-found"`},
		{"GET /v1/blocks/18446744073709551615", "", `404 {"code":"not-found"`},
		{"GET /v1/blocks/-1", "", `400 {"code":"bad-request"`},
		{"GET /v1/authors/alice", "", `400 {"code":"bad-request"`},
		{"GET /v1/authors/" + author, "", `200 {"next":1}`},
		{"GET /v1/receipts/" + author + "/1", "", `404 {"code":"not-found"`},
		{"GET /v1/extension", "", `400 {"code":"bad-request"`},
		{"GET /v1/extension?from=0:" + author, "", `404 {"code":"not-found"`},
		{"GET /v1/export?head=7", "", `400 {"code":"bad-request"`},
		{"GET /v1/export?head=7:" + author, "", `404 {"code":"not-found"`},
		{"POST /v1/transactions", `{}`, `400 {"code":"bad-request"`},
		{"POST /v1/transactions", `{"transactions":[{"auhtor":1}]}`, `400 {"code":"bad-request"`},
		{"POST /v1/transactions", strings.Repeat(" ", maxRequestBytes+1), `413 {"code":"too-large"`},
		{"POST /v1/transactions", `{"transactions":[{"sequence":1}]}`, `200 {"outcomes":[{"code":"signature"`},
		{"POST /v1/transactions", "\ufeff" + `{"transactions":[{"sequence":1}]}`, `400 {"code":"bad-request"`},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		w := httptest.NewRecorder()
		routes.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(c.body)))
		if got := fmt.Sprint(w.Code, " ", w.Body); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %.40s: got %s", c.request, c.body, got)
		}
	}
}

func TestARequestCountsForAllThatItMayHold(t *testing.T) {
	s, unsized := new(server), httptest.NewRequest(http.MethodPost, "/", nil)
	unsized.ContentLength = -1
	var held int64
	s.admit(func(http.ResponseWriter, *request) { held = s.held.Load() })(httptest.NewRecorder(), unsized)
	if held != maxRequestBytes || s.held.Load() != 0 {
		t.Errorf("a body of unknown length counts for %d bytes, and then for %d", held, s.held.Load())
	}
	fitting := ledger.MaxBlock / 128
	for _, count := range []int{fitting, fitting + 1} {
		txs, err := readJSON(strings.NewReader(`{"transactions":[{}` + strings.Repeat(",null", count-1) + `]}`))
		if len(txs) > fitting || errors.Is(err, ledger.ErrTooLarge) != (count > fitting) {
			t.Errorf("of %d transactions it read %d: %v", count, len(txs), err)
		}
	}
}

func TestPlainJSONGetsWholeReceipts(t *testing.T) {
	node := startNode(t)
	id, _, err := node.Charter(t.Context())
	tx, w := ledger.Sign(key, testkit.Value(id, err), 1, []byte("x")), httptest.NewRecorder()
	body := testkit.Value(json.Marshal(appendRequest{[]ledger.Transaction{tx, tx}}))
	Routes(node).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/transactions", bytes.NewReader(body)))
	var reply struct {
		Outcomes []struct {
			Receipt json.RawMessage
			Code    string
		}
	}
	testkit.Value(0, json.Unmarshal(w.Body.Bytes(), &reply))
	if testkit.Value(ledger.ParseReceipt(reply.Outcomes[0].Receipt)).Verify(testkit.Value(node.Head(t.Context()))) != nil || reply.Outcomes[1].Code != "replay" {
		t.Errorf("got %s", w.Body)
	}
}

func TestACompactReplyLosesNothing(t *testing.T) {
	node := startNode(t)
	id, _, err := node.Charter(t.Context())
	var txs []ledger.Transaction
	var outcomes []ledger.Outcome
	for _, block := range [][]uint64{{1, 9, 2}, {3, 4}} {
		for _, sequence := range block {
			txs = append(txs, ledger.Sign(key, testkit.Value(id, err), sequence, nil))
		}
		outcomes = append(outcomes, testkit.Value(node.Append(t.Context(), txs[len(outcomes):]...))...)
	}
	var reply compactReply
	testkit.Value(0, json.Unmarshal(testkit.Value(json.Marshal(compact(outcomes))), &reply))
	for i, got := range testkit.Value(reply.expand(txs)) {
		if want := outcomes[i]; !reflect.DeepEqual(got.Receipt, want.Receipt) || fmt.Sprint(got.Err) != fmt.Sprint(want.Err) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestWritersOfOneKeyAppendEachPayloadOnceThoughRequestsAndRepliesAreLost(t *testing.T) {
	const writers, rounds = 3, 4
	node := startNode(t)
	routes := Routes(node)
	var appends atomic.Int64
	lossy := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			switch appends.Add(1) % 3 {
			case 1:
				routes.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			case 2:
				panic(http.ErrAbortHandler)
			}
		}
		routes.ServeHTTP(w, r)
	})
	var all errgroup.Group
	for i := range writers {
		w := writerOf(t, clientOf(t, lossy), key)
		all.Go(func() (err error) {
			for round := 0; round < rounds && err == nil; round++ {
				_, err = w.Write(t.Context(), [][]byte{fmt.Append(nil, i, round, "a"), fmt.Append(nil, i, round, "b")})
			}
			return err
		})
	}
	testkit.Value(0, all.Wait())

	r, w := io.Pipe()
	go func() { w.CloseWithError(clientOf(t, routes).Export(t.Context(), w, ledger.Head{})) }()
	seen := map[string]bool{}
	summary := testkit.Value(ledger.InspectExport(r, func(b ledger.Block) error {
		for _, tx := range b.Transactions {
			seen[string(tx.Payload)] = true
		}
		return nil
	}))
	if len(seen) != 2*writers*rounds || summary.Transactions != 2*writers*rounds {
		t.Errorf("%d transactions hold %d payloads", summary.Transactions, len(seen))
	}
}

func TestAWriterTakesNoReceiptOnTrust(t *testing.T) {
	routes := Routes(startNode(t))
	liar := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		honest := httptest.NewRecorder()
		routes.ServeHTTP(honest, r)
		_, _ = io.WriteString(w, strings.Replace(honest.Body.String(), `"height":1`, `"height":0`, 1))
	})
	receipts, err := writerOf(t, clientOf(t, liar), key).Write(t.Context(), [][]byte{{1}})
	if err == nil || !strings.Contains(err.Error(), "may or may not") || receipts[0] != nil {
		t.Errorf("got %v, %v", receipts, err)
	}
}

func writerOf(t *testing.T, c *Client, key ed25519.PrivateKey) *Writer {
	return NewWriter(c, testkit.Value(c.Info(t.Context())), key)
}
