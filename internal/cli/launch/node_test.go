package launch

import (
	"slices"
	"testing"

	"github.com/spf13/pflag"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/netflags"
)

func TestWildcardIsNeverAdvertised(t *testing.T) {
	for _, addr := range []string{"0.0.0.0:2379", "[::]:2379", "127.0.0.1:0"} {
		if _, err := advertised("flag", "", []netflags.Place{{Addr: addr}}); err == nil {
			t.Errorf("%s was advertised", addr)
		}
	}
}

func TestServeWithNoFlagsIsAClusterOfOne(t *testing.T) {
	var f NodeFlags
	flags := new(pflag.FlagSet)
	f.RegisterNode(flags, StoreWords)
	listening, err := netflags.ParseListenURLs("flag", flags.Lookup("listen-peer-urls").DefValue, netflags.Guard{})
	if err != nil {
		t.Fatal(err)
	}
	peers, err := f.initialPeers(listening)
	if want := []synod.Peer{{Name: "default", Addr: "127.0.0.1:2380"}}; err != nil || !slices.Equal(peers, want) {
		t.Fatalf("the founders are %v, %v", peers, err)
	}
}
