package ledgerapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/ledger"
)

const (
	// maxReplyBytes has room for the receipts of a full block.
	maxReplyBytes = 64 << 20
	retryPause    = 50 * time.Millisecond
)

// ErrUnreachable means that no connection was made, so nothing was sent.
var ErrUnreachable = errors.New("no node answers")

// A Client talks to one of a ledger's nodes, and moves to the next when that fails. It
// is for one goroutine at a time.
type Client struct {
	// Timeout bounds the wait for one node's answer, besides the time to settle.
	Timeout time.Duration
	// Local has a node answer without asking the others.
	Local bool

	urls    []string
	current int
	http    *http.Client
}

// NewClient returns one for URLs such as http://127.0.0.1:7400.
func NewClient(urls []string, config *tls.Config, dialTimeout, timeout time.Duration) *Client {
	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: config, DisableCompression: true}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{Timeout: timeout, urls: urls, http: &http.Client{Transport: transport, CheckRedirect: stay}}
}

// Close closes the client's connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// open sends one request to the current node. After a failure that another node might
// not have, the error matches ErrUnavailable, and the next node is current.
func (c *Client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.urls[c.current]+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", compactType)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.giveUp(err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	var failure remoteError
	if json.Unmarshal(text, &failure.problem) != nil || failure.Unwrap() == nil {
		return nil, fmt.Errorf("%s does not answer as a ledger does: %s: %.200s", c.urls[c.current], response.Status, bytes.TrimSpace(text))
	}
	if errors.Is(failure, ErrUnavailable) {
		return nil, c.giveUp(failure)
	}
	return nil, failure
}

func (c *Client) giveUp(cause error) error {
	failed := c.urls[c.current]
	c.current = (c.current + 1) % len(c.urls)
	if wrapped, ok := errors.AsType[*url.Error](cause); ok {
		cause = wrapped.Err
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok && op.Op == "dial" {
		return fmt.Errorf("%w: %w at %s", ErrUnavailable, ErrUnreachable, failed)
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		cause = errors.New("no answer in time, perhaps because it cannot reach enough others")
	}
	return fmt.Errorf("%s is %w: %w", failed, ErrUnavailable, cause)
}

func (c *Client) call(ctx context.Context, timeout time.Duration, method, path string, body []byte, into any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := c.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }() // it was only read
	text, err := io.ReadAll(io.LimitReader(answer, maxReplyBytes))
	if err != nil {
		return c.giveUp(err)
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s does not answer as a ledger does: %w", c.urls[c.current], err)
	}
	return nil
}

// eachNode tries them in turn, until one is available.
func (c *Client) eachNode(ctx context.Context, try func() error) (err error) {
	for range c.urls {
		if err = try(); !errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			break
		}
	}
	return err
}

// path adds a query of names and values, less those that are zero.
func (c *Client) path(path string, query ...any) string {
	values := url.Values{}
	for i := 0; i < len(query); i += 2 {
		if value := query[i+1]; value != (ledger.Head{}) && value != uint64(0) {
			values.Set(query[i].(string), fmt.Sprint(value))
		}
	}
	if c.Local {
		values.Set("local", "true")
	}
	return strings.TrimSuffix("/v1/"+path+"?"+values.Encode(), "?")
}

func get[T any](ctx context.Context, c *Client, path string, query ...any) (value T, err error) {
	err = c.eachNode(ctx, func() error { return c.call(ctx, c.Timeout, http.MethodGet, c.path(path, query...), nil, &value) })
	return value, err
}

// Info describes the ledger.
func (c *Client) Info(ctx context.Context) (Info, error) { return get[Info](ctx, c, "ledger") }

// Next is as for a ledger.Node, and so are the methods below. The zero Head stands for
// the present one.
func (c *Client) Next(ctx context.Context, author ledger.Author) (uint64, error) {
	reply, err := get[nextReply](ctx, c, "authors/"+author.String())
	return reply.Next, err
}

// Block returns a final block.
func (c *Client) Block(ctx context.Context, height uint64) (Block, error) {
	return get[Block](ctx, c, fmt.Sprint("blocks/", height))
}

// Receipt returns one that leads to a head.
func (c *Client) Receipt(ctx context.Context, author ledger.Author, sequence, height uint64, head ledger.Head) (ledger.Receipt, error) {
	return get[ledger.Receipt](ctx, c, fmt.Sprintf("receipts/%v/%d", author, sequence), "height", height, "head", head)
}

// Extension proves that one head extends another.
func (c *Client) Extension(ctx context.Context, from, to ledger.Head) (ledger.Extension, error) {
	return get[ledger.Extension](ctx, c, "extension", "from", from, "head", to)
}

// Append makes one try, at the current node, on the ledger of that charter. The
// transactions must be signed.
func (c *Client) Append(ctx context.Context, charter ledger.Charter, txs []ledger.Transaction) ([]ledger.Outcome, error) {
	var reply compactReply
	body := chain.AppendTransactions(make([]byte, 0, chain.BlockWeight(ledger.Block{Transactions: txs})), txs)
	if err := c.call(ctx, c.Timeout+settling(charter), http.MethodPost, "/v1/transactions", body, &reply); err != nil {
		return nil, err
	}
	return reply.expand(txs)
}

// Export writes the ledger up to a head. It gives up on a node that is silent for
// Timeout, however long the whole takes.
func (c *Client) Export(ctx context.Context, w io.Writer, head ledger.Head) error {
	var copyErr error
	err := c.eachNode(ctx, func() error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		silence := time.AfterFunc(c.Timeout, func() { cancel(context.DeadlineExceeded) })
		defer silence.Stop()
		answer, err := c.open(ctx, http.MethodGet, c.path("export", "head", head), nil)
		if err != nil {
			return err
		}
		silence.Stop()
		_, copyErr = io.Copy(w, watchedReader{answer, silence, c.Timeout})
		return answer.Close()
	})
	return errors.Join(err, copyErr)
}

// A watchedReader runs a timer while it waits.
type watchedReader struct {
	io.Reader
	timer   *time.Timer
	timeout time.Duration
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.timer.Reset(r.timeout)
	defer r.timer.Stop()
	return r.Reader.Read(p)
}
