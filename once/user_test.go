package once_test

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/kv/auth/tokens"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/once"
)

func TestAWriteOutlastsItsToken(t *testing.T) {
	t.Parallel()
	secret := func(text string) auth.Secret { return testkit.Value(password.Hash(text, password.MinCost)) }
	c := newClusterOf(1, auth.RootAlone(secret("p")), member.AuthSettings{Tokens: tokens.Simple{TTL: 300 * time.Millisecond}})
	t.Cleanup(c.stop)
	ctx, m := testkit.Bounded(t), c.servers[0].Member
	testkit.Must(t, m.Node.Ready(ctx))
	expire := func() { testkit.Eventually(t, "every token expiring", func() bool { return m.Auth().Logins() == 0 }) }

	var beforeRetry func()
	client := connectWith(t, clientv3.Config{Endpoints: c.endpoints, Username: "root", Password: "p"},
		loseFirstReplies(func(ctx context.Context, _ string, send sender) error {
			if beforeRetry != nil {
				beforeRetry()
				beforeRetry = nil
			}
			return send(context.WithoutCancel(ctx)) // the wait may have used up the attempt's time
		}))
	expire()
	beforeRetry = expire
	created, err := client.Txn(ctx).If(clientv3.Compare(clientv3.Version("k"), "=", 0)).Then(clientv3.OpPut("k", "v")).Commit()
	testkit.Must(t, err)
	testkit.Same(t, "the first result, and the writes", []any{created.Succeeded, version(ctx, client, "k")}, "[true 1]")

	beforeRetry = func() {
		root := member.WithIdentity(ctx, calls.Named("root"))
		testkit.Value(c.servers[0].Call(root).Administer(auth.SetPassword{User: "root", Secret: secret("other")}))
	}
	_, err = client.Put(ctx, "k", "w")
	testkit.Same(t, "with a password that no longer holds", err, once.ErrOutcomeUnknown)
	stored := testkit.Value(m.LocalView().Range(&store.Range{Span: store.Span{Key: []byte("k")}}))
	testkit.Same(t, "the writes", stored.KVs[0].Version, 2)
}
