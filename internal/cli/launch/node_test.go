package launch

import (
	"os"
	"path/filepath"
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
	peers, err := f.founders(listening)
	if want := []synod.Peer{{Name: "default", Addr: "127.0.0.1:2380"}}; err != nil || !slices.Equal(peers, want) {
		t.Fatalf("the founders are %v, %v", peers, err)
	}
}

func TestWhatIsLeftOfAMemberIsStillItsOwn(t *testing.T) {
	const journal = "journal-4d6423efc4aef3df-0000000000000001"
	for _, names := range [][]string{
		{}, {"LOCK"}, {".gitkeep", "lost+found"}, {journal, "notes"},
		{"LOCK", "member", "log"}, {"LOCK", "member.new"}, {"LOCK", "snapshot-4d6423efc4aef3df-00000000000000000158"},
	} {
		dir := t.TempDir()
		for _, name := range names {
			if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if err := CheckOwner(dir); err != nil {
			t.Errorf("%q: %v", names, err)
		}
	}
}
