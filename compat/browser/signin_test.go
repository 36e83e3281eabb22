package browser

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/synod/synod/internal/testing/testkit"
)

// reloadedBy waits out the new page that some step leads to. A question may fail while the old one goes.
func (p page) reloadedBy(step func()) {
	p.t.Helper()
	eval[bool](p, `window.old = true`)
	step()
	testkit.Eventually(p.t, "a new page", func() bool {
		fresh, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](`!window.old && document.readyState === "complete"`))
		return err == nil && fresh
	})
}

func TestSigningInAndOut(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), dev(t, "--bcrypt-cost", "4")
	root := testkit.Value(clientv3.New(clientv3.Config{Endpoints: cluster.Endpoints, Username: "root", Password: "p", Logger: zap.NewNop()}))
	defer func() { _ = root.Close() }()
	for _, name := range []string{"root", "alice"} {
		testkit.Value(root.Put(ctx, name+"/key", "v"))
		testkit.Value(root.UserAdd(ctx, name, "p"))
		testkit.Value(root.RoleAdd(ctx, name))
		testkit.Value(root.UserGrantRole(ctx, name, name))
	}
	testkit.Value(root.RoleGrantPermission(ctx, "alice", "alice/", "alice0", clientv3.PermissionType(clientv3.PermRead)))
	testkit.Value(root.AuthEnable(ctx))
	command(t, "get", "any", "--user", "root:p", "--endpoints", cluster.Endpoints[0], "--dial-timeout=1m", "--command-timeout=1m") // that member has caught up

	p := openExpecting(t, "http://"+cluster.Endpoints[0]+"/ui/#keys", "status of 40[01]")
	p.press("#user", "alice"+kb.Tab+"wrong"+kb.Enter)
	p.await("#refusal", "the password is wrong")
	p.portray("sign-in")
	p.reloadedBy(func() { p.press("#password", "p"+kb.Enter) })
	p.await("#key-list td:first-child", "^alice/key$")
	p.portray("signed-in")

	p.reloadedBy(func() { p.press("#sign-out", kb.Enter) })
	p.reloadedBy(func() { p.press("#user", "alice"+kb.Tab+"p"+kb.Enter) })
	p.await("#signed-in", "^alice$")
	p.reloadedBy(func() { testkit.Value(root.UserDelete(ctx, "alice")) })
	p.centre("#sign-in")
	testkit.Same(t, "rows that are left", p.count("tr"), 0)
}
