package etcdapi

import (
	"testing"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestALocalGetAllocatesNoMoreThanTheStoreDoes(t *testing.T) {
	ctx, m := startOne(t, Config{})
	testkit.Value(m.Put(ctx, "k", "v"))
	session, q := m.server.Session, &store.Range{Span: store.Span{Key: []byte("k")}}
	testkit.Must(t, session.Member.AwaitSynced(ctx))
	view := session.Member.LocalView()
	bare := testing.AllocsPerRun(1000, func() { testkit.Value(view.Range(q)) })
	whole := testing.AllocsPerRun(1000, func() { testkit.Value(session.Range(ctx, nil, q, true)) })
	testkit.Same(t, "allocations", whole, bare)
}
