package store

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/consensus/machine"
	_ "github.com/synod/synod/internal/testing/seeded"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.steps", "80"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var everything = Span{Key: []byte{0}, End: []byte{0}}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// same compares by printed form, in which nil and empty slices are alike.
func same(t failer, what string, got, want any) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Fatalf("%s:\n got %s\nwant %s", what, g, w)
	}
}

func apply(s *Store, req Request) (Result, error) {
	return DecodeResult(s.Apply(machine.Command{Data: Encode(req), Time: s.state.now}))
}

func must(t failer, s *Store, req Request) Result {
	t.Helper()
	res, err := apply(s, req)
	if err != nil {
		t.Fatalf("%+v: %v", req, err)
	}
	return res
}

func put(key, value string) *Put { return &Put{Key: []byte(key), Value: []byte(value)} }
func key(name string) Span       { return Span{Key: []byte(name)} }
func span(from, to string) Span  { return Span{Key: []byte(from), End: []byte(to)} }

// settle does what a leader would: it makes batches for as long as the store asks
// for one before the given time. It returns their number.
func settle(s *Store, until time.Duration) (batches int) {
	for at, ok := s.NextWake(); ok && at <= until; at, ok = s.NextWake() {
		s.Advance(at)
		batches++
	}
	return batches
}

func snapshotOf(t failer, v *View) []byte {
	t.Helper()
	var buf bytes.Buffer
	if n, err := v.WriteTo(&buf); err != nil || n != int64(buf.Len()) {
		t.Fatalf("writing a snapshot: %d of %d bytes, %v", n, buf.Len(), err)
	}
	return buf.Bytes()
}

func restore(t failer, s *Store, snapshot []byte) {
	t.Helper()
	if err := s.Restore(bytes.NewReader(snapshot)); err != nil {
		t.Fatalf("restoring: %v", err)
	}
}

// A drawer makes random requests over a few keys, so that they collide often.
type drawer struct {
	*rapid.T
	rev int64
}

func (d drawer) upTo(n int64) int64 { return rapid.Int64Range(0, n).Draw(d.T, "n") }
func (d drawer) flip() bool         { return rapid.Bool().Draw(d.T, "flip") }
func (d drawer) rarely() bool       { return d.upTo(7) == 5 }
func (d drawer) value() []byte      { return []byte("xyz")[:d.upTo(3)] }

// revision favours recent revisions, and may be 0 or in the future.
func (d drawer) revision() int64 { return d.rev + 1 - d.upTo(d.rev+1) }

func (d drawer) seldom(draw func() int64) int64 {
	if d.rarely() {
		return draw()
	}
	return 0
}

func (d drawer) key() []byte {
	return []byte(rapid.SampledFrom([]string{"b", "a", "ab", "c", "a\x00", "ba", "d", "\xff"}).Draw(d.T, "key"))
}

func (d drawer) span() Span {
	return Span{Key: d.key(), End: [][]byte{nil, {0}, d.key(), []byte("z")}[d.upTo(3)]}
}

func (d drawer) read() *Range {
	q := &Range{
		Span: d.span(), Limit: d.upTo(4), SortBy: Field(d.upTo(4)), Order: Order(d.upTo(2)),
		KeysOnly: d.rarely(), CountOnly: d.rarely(),
		MinMod: d.seldom(d.revision), MaxMod: d.seldom(d.revision), MinCreate: d.seldom(d.revision), MaxCreate: d.seldom(d.revision),
	}
	if d.flip() {
		q.Revision = d.revision()
	}
	return q
}

func (d drawer) op(depth int) Op {
	switch n := d.upTo(7); {
	case n == 4:
		return &Delete{Span: d.span(), PrevKV: d.flip()}
	case n == 5:
		return d.read()
	case n > 5 && depth < 3:
		txn := &Txn{}
		for range d.upTo(2) {
			txn.If = append(txn.If, Compare{d.span(), Field(1 + d.upTo(5)), Relation(1 + d.upTo(6)), d.upTo(d.rev), d.value()})
		}
		for range d.upTo(3) {
			txn.Then, txn.Else = append(txn.Then, d.op(depth+1)), append(txn.Else, d.op(depth+1))
		}
		return txn
	}
	p := &Put{Key: d.key(), Value: d.value(), PrevKV: d.flip(), IgnoreValue: d.rarely(), IgnoreLease: d.rarely()}
	if d.flip() {
		p.Lease = d.upTo(3)
	}
	return p
}

func (d drawer) request() Request {
	switch d.upTo(11) {
	case 7:
		return &Compact{Revision: d.revision()}
	case 8, 9:
		return &Grant{ID: 1 + d.upTo(2), TTL: d.upTo(6)}
	case 10:
		return &Revoke{ID: d.upTo(3)}
	case 11:
		return &Renew{IDs: []int64{d.upTo(3), d.upTo(3)}}
	}
	return d.op(0)
}
