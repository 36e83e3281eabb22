package ledgerapi

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/ledger"
)

// A Writer appends payloads under one key, each exactly once, through failures of nodes.
//
// It signs a payload again, under a later number, only when it knows that the first
// transaction can never take effect. Until then it sends that one again.
type Writer struct {
	client *Client
	key    ed25519.PrivateKey
	info   Info
}

// NewWriter returns one for the ledger that c talks to, and info describes.
func NewWriter(c *Client, info Info, key ed25519.PrivateKey) *Writer { return &Writer{c, key, info} }

// entry is a payload on its way.
type entry struct {
	tx ledger.Transaction // with no signature until it has a number
	// doubtful says that tx may have reached a node which did not say what became of it.
	doubtful bool
	receipt  *ledger.Receipt
}

// Write returns a checked receipt for each payload, and they must fit a block. After an
// error it returns those that it has, and nil for the rest.
func (w *Writer) Write(ctx context.Context, payloads [][]byte) ([]*ledger.Receipt, error) {
	entries := lists.Map(payloads, func(payload []byte) *entry { return &entry{tx: ledger.Transaction{Payload: payload}} })
	err := w.persist(ctx, slices.Clone(entries))
	receipts := make([]*ledger.Receipt, len(entries))
	var doubts []uint64
	for i, e := range entries {
		if receipts[i] = e.receipt; e.receipt == nil && e.doubtful {
			doubts = append(doubts, e.tx.Sequence)
		}
	}
	if len(doubts) > 0 {
		err = fmt.Errorf("%w; this key's transactions %d to %d may or may not get into the ledger", err, doubts[0], doubts[len(doubts)-1])
	}
	return receipts, err
}

// persist goes on for as long as every node might take to answer, after the last progress.
func (w *Writer) persist(ctx context.Context, open []*entry) error {
	timeout := time.Duration(len(w.client.urls))*w.client.Timeout + settling(w.info.Charter)
	for giveUpAt := time.Now().Add(timeout); ; {
		before := len(open)
		err := w.try(ctx, open)
		if open = slices.DeleteFunc(open, func(e *entry) bool { return e.receipt != nil }); len(open) == 0 {
			return nil
		}
		if len(open) < before {
			giveUpAt = time.Now().Add(timeout)
		}
		if !passing(err) || time.Now().After(giveUpAt) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.New("interrupted")
		case <-time.After(retryPause):
		}
	}
}

// passing reports whether another try may end otherwise.
func passing(err error) bool {
	return err == nil || slices.ContainsFunc([]error{ErrUnavailable, ledger.ErrReplay, ledger.ErrGap, ledger.ErrPoolFull, ledger.ErrNotFound},
		func(each error) bool { return errors.Is(err, each) })
}

// try sends the entries that are in doubt or, if none is, signs and sends them all.
func (w *Writer) try(ctx context.Context, open []*entry) error {
	sending := slices.DeleteFunc(slices.Clone(open), func(e *entry) bool { return !e.doubtful })
	if len(sending) == 0 {
		next, err := w.client.Next(ctx, ledger.AuthorOf(w.key))
		if err != nil {
			return err
		}
		for i, e := range open {
			e.tx = ledger.Sign(w.key, w.info.Ledger, next+uint64(i), e.tx.Payload)
		}
		sending = open
	}
	txs := lists.Map(sending, func(e *entry) ledger.Transaction { return e.tx })
	outcomes, err := w.client.Append(ctx, w.info.Charter, txs)
	if err != nil {
		_, answered := err.(remoteError) //nolint:errorlint // one that is wrapped is that of a node which gave up
		for _, e := range sending {
			e.doubtful = e.doubtful || !answered && !errors.Is(err, ErrUnreachable)
		}
		return err
	}
	for i, e := range sending {
		if refusal := w.take(ctx, e, outcomes[i]); passing(err) && !passing(refusal) {
			err = refusal
		} else {
			err = cmp.Or(err, refusal)
		}
	}
	return err
}

func (w *Writer) take(ctx context.Context, e *entry, o ledger.Outcome) error {
	if e.doubtful && errors.Is(o.Err, ledger.ErrReplay) {
		taken, err := w.client.Receipt(ctx, e.tx.Author, e.tx.Sequence, 0, ledger.Head{})
		if err != nil {
			return err
		}
		if e.doubtful = chain.Same(taken.Transaction, e.tx); e.doubtful {
			o = ledger.Outcome{Receipt: &taken}
		}
	}
	if o.Err != nil {
		return o.Err
	}
	if err := o.Receipt.Verify(o.Receipt.Head); err != nil || !chain.Same(o.Receipt.Transaction, e.tx) {
		e.doubtful = true
		return errors.New("the node gave a receipt that does not prove the transaction")
	}
	e.receipt = o.Receipt
	return nil
}
