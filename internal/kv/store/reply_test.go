package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	cluster "github.com/synod/synod/internal/base/version"
)

func never() error { return nil }

// A proposer is a store with the latest of its holds.
type proposer struct {
	*Store
	hold *Hold
}

func newProposer(v cluster.Number) *proposer {
	p := &proposer{Store: New()}
	p.UseVersion(v)
	p.PublishHolds(func(h *Hold) { p.hold = h })
	return p
}

func (p *proposer) reply(t failer, hold *Hold, op Op, outline Result) (Result, error) {
	r, err := p.Reply(hold, op, outline)
	if err != nil {
		return Result{}, err
	}
	weight, _ := r.Weigh(never)
	res, err := r.Build(never)
	if size := int64(len(encodeResult(&res, 0))); size > weight.Total()+int64(4*len(Encode(op))+32) {
		t.Fatalf("a reply of %d bytes weighed %d", size, weight)
	}
	return res, err
}

// Replies are read after any number of later writes, compactions and restores.
func TestRepliesFromHistoryAgreeWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := cluster.V1 + cluster.Number(drawer{T: t}.upTo(1))
		p, m := newProposer(v), newModel()
		var waiting []func()
		run := func(req Request) {
			want, wantErr := m.apply(req)
			op, isOp := req.(Op)
			strip, hold := isOp && v == cluster.V1, p.hold
			if strip {
				req = Strip(op)
			}
			got, err := apply(p.Store, req)
			check := func() { same(t, "result", []any{got, err}, []any{want, wantErr}) }
			if errors.Is(err, ErrOutline) || err == nil && strip {
				waiting = append(waiting, func() { got, err = p.reply(t, hold, op, got); check() })
			} else {
				check()
			}
		}
		command := func(t *rapid.T) { run(drawer{t, m.rev()}.request()) }
		t.Repeat(map[string]func(*rapid.T){
			"command": command, "another command": command, "a third command": command,
			"long value": func(t *rapid.T) { run(&Put{Key: drawer{T: t}.key(), Value: make([]byte, maxInlineBytes/2)}) },
			"advance":    func(*rapid.T) { m.advance(m.now + sweepGrace); p.Advance(m.now) },
			"restore":    func(t *rapid.T) { restore(t, p.Store, snapshotOf(t, p.View())); p.UseVersion(v) },
		})
		for _, complete := range waiting {
			complete()
		}
	})
}

func TestAReplyWithoutItsHistoryIsLost(t *testing.T) {
	for name, q := range map[string]*Range{"the present": {Span: everything}, "the past": {Span: everything, Revision: 2}} {
		p := newProposer(cluster.V2)
		must(t, p.Store, put("a", strings.Repeat("x", maxInlineBytes)))
		must(t, p.Store, put("b", ""))
		op, hold := &Txn{Then: []Op{put("b", "1"), q}}, p.hold
		outline, err := apply(p.Store, op)
		same(t, "applying", err, ErrOutline)
		must(t, p.Store, put("a", ""))
		must(t, p.Store, &Compact{Revision: cmp.Or(q.Revision, outline.Revision) + 1})
		settle(p.Store, time.Minute)

		_, err = p.reply(t, p.hold, op, outline)
		same(t, name+", for a repeat", err, ErrResultLost)
		res, err := p.reply(t, hold, op, outline)
		same(t, name+", for the first caller", []any{len(res.Results[1].KVs[0].Value), err}, []any{maxInlineBytes, nil})
	}
}

// A quarantine interrupts a reply, and may be lifted the next moment.
func TestAReplyThatWasInterruptedOnceFails(t *testing.T) {
	p := newProposer(cluster.V2)
	must(t, p.Store, put("a", strings.Repeat("x", maxInlineBytes)))
	txn := &Txn{Then: []Op{&Range{Span: everything}, put("b", "")}}
	outline, _ := apply(p.Store, txn)
	reply, err := p.Reply(nil, txn, outline)
	same(t, "error", err, nil)
	once := func() Interrupt {
		next := context.Canceled
		return func() (err error) {
			err, next = next, nil
			return err
		}
	}
	_, err = reply.Weigh(once())
	same(t, "weighing", err, context.Canceled)
	_, err = reply.Build(once())
	same(t, "building", err, context.Canceled)
}

// Past a block of history, a reader follows skips.
func TestARangeSeesTheMiddleOfALongTransaction(t *testing.T) {
	p, txn := newProposer(cluster.V2), &Txn{}
	for i := range 3 * blockLen {
		txn.Then = append(txn.Then, put("hot", fmt.Sprint(i)), &Range{Span: key("hot")})
	}
	outline, _ := apply(p.Store, txn)
	res, err := p.reply(t, nil, txn, outline)
	same(t, "error", err, nil)
	for i := range 3 * blockLen {
		if got := res.Results[2*i+1].KVs[0].Value; !bytes.Equal(got, fmt.Append(nil, i)) {
			t.Fatalf("the range after put %d saw %s", i, got)
		}
	}
}
