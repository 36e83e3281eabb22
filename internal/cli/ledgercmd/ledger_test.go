//go:build linux

package ledgercmd

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"testing"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/host/lifecycle"
)

func TestALedgerKeepsOutWebPages(t *testing.T) {
	listeners, err := netflags.Listen("port", "127.0.0.1:0", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f, cmd := new(ledgerFlags), new(cobra.Command)
	f.register(cmd, new(launch.MemberFlags), slog.LevelInfo)
	if err := cmd.Flags().Set("cors", "https://audit.example"); err != nil {
		t.Fatal(err)
	}
	cfg := synod.Config{
		Name: "n", Dir: t.TempDir(), Peers: []synod.Peer{{Name: "n", Addr: listeners[1].Addr().String()}},
		Listeners: []net.Listener{listeners[1]}, ClientAddrs: []string{"http://ledger.example:1"},
	}
	ctx, stop := context.WithCancel(t.Context())
	err = lifecycle.Run(ctx, func(g *lifecycle.Group) error {
		defer stop()
		err := f.start(g, cfg, launch.Ports{Clients: listeners[:1]})
		if err == nil {
			checkWhoMayCall(t, listeners[0].Addr())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func checkWhoMayCall(t *testing.T, addr net.Addr) {
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{"", "", http.StatusOK},
		{"ledger.example", "", http.StatusOK},
		{"", "https://audit.example", http.StatusOK},
		{"", "https://other.example", http.StatusForbidden},
		{"other.example", "", http.StatusMisdirectedRequest},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addr.String()+"/v1/ledger", nil)
		if request.Host, request.Close = c.host, true; c.origin != "" {
			request.Header.Set("Origin", c.origin)
		}
		response, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%+v: got %s", c, response.Status)
		}
	}
}
