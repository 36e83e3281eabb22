package clustercmd

import (
	"slices"
	"testing"

	"github.com/synod/synod/internal/kv/admin"
)

func TestAVoterThatResyncsIsNotInvitedAsALearner(t *testing.T) {
	members := memberList{{Name: "n1", PeerURL: "http://a:1"}, {Name: "n2", PeerURL: "http://b:1", Learner: true}}
	strangers := []admin.Peer{{Name: "n3", URL: "http://c:1"}, {Name: "n2", URL: "http://elsewhere:1"}}
	asked := append([]admin.Peer{{Name: "n1"}, {Name: "n2"}, {Name: "n2", URL: "http://b:1"}}, strangers...)
	if got := members.strangers(asked); !slices.Equal(got, strangers) {
		t.Errorf("got %v, want %v", got, strangers)
	}
}
