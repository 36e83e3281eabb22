package clustercmd

import (
	"strings"
	"testing"

	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/member"
)

func TestStatusShowsProofOfEquivocation(t *testing.T) {
	text := Reports{{Name: "a", Suspects: []admin.Suspect{
		{Name: "b", Forged: 2, Equivocation: "it signed x and y"}, {Name: "c", OutOfWindow: 9},
	}}}.Text()
	if want := "a has had 2 forged messages from b\na has proof that b equivocated: it signed x and y\n"; !strings.HasSuffix(text, want) {
		t.Errorf("got\n%s\nwant it to end with\n%s", text, want)
	}
}

func TestStatusShowsBuildsUnderALeaderOfTheFirstRelease(t *testing.T) {
	spare := 1
	text := Reports{
		{Name: "a", Role: "leader", ClusterVersion: 1, Tolerates: &spare, Members: []member.Health{{Name: "a"}, {Name: "b"}, {Name: "c"}}},
		{Name: "b", Role: "follower", Version: "v2", ClusterVersion: 1, Tolerates: &spare, Members: []member.Health{
			{Name: "a"}, {Name: "b", Build: "v2", MaxClusterVersion: 2, HoldsVersion: true}, {Name: "c", MaxClusterVersion: 1},
		}},
	}.Text()
	for _, want := range []string{"As a sees it", "first release\nb ", "v2\nc ", "It is held by b. It cannot rise before the upgrade of a, c."} {
		if !strings.Contains(text, want) {
			t.Errorf("got\n%s\nwant it to have %q", text, want)
		}
	}
}
