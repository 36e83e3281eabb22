package store

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	cluster "github.com/synod/synod/internal/base/version"
)

// Hashes must be equal exactly when the model has the same to read, whatever has
// been swept or written since.
func TestHashKVFollowsWhatCanBeRead(t *testing.T) {
	hashes, contents := map[string]uint32{}, map[uint32]string{}
	rapid.Check(t, func(t *rapid.T) {
		x := newTrio()
		actions := x.actions()
		actions[""] = func(t *rapid.T) {
			m := x.model
			rev := max(drawer{t, m.rev()}.revision(), 1)
			hash, err := x.restored.Peek().HashKV(context.Background().Err, rev)
			if same(t, "error", err, m.checkRevision(rev)); err != nil {
				return
			}
			base := max(m.compacted, 0)
			kvs := m.keys(everything, base)
			for _, events := range m.events[base+1 : rev+1] {
				kvs = append(kvs, events...)
			}
			content := fmt.Sprint(kvs)
			if _, seen := hashes[content]; !seen {
				same(t, "other content with this hash", contents[hash], "")
				hashes[content], contents[hash] = hash, content
			}
			same(t, "hash", hash, hashes[content])
		}
		t.Repeat(actions)
	})
}

func TestHashKVOfARevisionNeverChanges(t *testing.T) {
	s := New()
	s.UseVersion(cluster.V2)
	hash := func(rev int64) uint32 {
		sum, err := s.Peek().HashKV(t.Context().Err, rev)
		same(t, "error", err, nil)
		return sum
	}
	hashes := []uint32{0, hash(0)} // by revision
	for _, op := range []Op{&Put{Key: []byte("a")}, &Put{Key: []byte("b")}, &Delete{Span: key("a")}, &Put{Key: []byte("b")}, &Delete{Span: key("b")}} {
		must(t, s, op)
		hashes = append(hashes, hash(0))
	}
	same(t, "distinct hashes, and zero", len(slices.Compact(slices.Sorted(slices.Values(hashes)))), len(hashes))
	for compacted := int64(1); compacted <= s.Peek().Revision(); compacted++ {
		must(t, s, &Compact{Revision: compacted})
		settle(s, time.Duration(compacted)*10*time.Second)
		for rev := compacted; rev <= s.Peek().Revision(); rev++ {
			same(t, fmt.Sprint("the hash of ", rev, " once ", compacted, " is compacted"), hash(rev), hashes[rev])
		}
	}
	other := New()
	other.UseVersion(cluster.V2)
	must(t, other, &Put{Key: []byte("a"), Value: []byte("else")})
	sum, _ := other.Peek().HashKV(t.Context().Err, 2)
	same(t, "equal with another value", sum == hashes[2], false)
}

func TestHashHasLeasesButNotTime(t *testing.T) {
	s := sample(t)
	hash := func() uint32 {
		sum, err := s.Peek().Hash(t.Context().Err)
		same(t, "error", err, nil)
		return sum
	}
	before := hash()
	settle(s, 10*time.Second)
	same(t, "after the sweep", hash(), before)
	must(t, s, &Grant{TTL: 5})
	same(t, "equal after a grant", hash() == before, false)
}

func TestAnEmptyStoreHasAHash(t *testing.T) {
	s := New()
	s.UseVersion(cluster.V2)
	sum, err := s.Peek().Hash(t.Context().Err)
	same(t, "zero, and the error", []any{sum == 0, err}, []any{false, nil})
}

func TestHashingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, digestErr := sample(t).Peek().Digest(ctx.Err)
	_, hashErr := sample(t).Peek().HashKV(ctx.Err, 0)
	same(t, "errors", []error{digestErr, hashErr}, []error{context.Canceled, context.Canceled})
}

func BenchmarkDigest(b *testing.B) {
	s := New()
	for i := range 200_000 {
		must(b, s, &Put{Key: fmt.Append(nil, i*7919%200_000), Value: make([]byte, 1024)})
	}
	b.SetBytes(s.state.Bytes())
	for b.Loop() {
		digestOf(b, s.Peek())
	}
}
