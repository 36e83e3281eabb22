package replica

import (
	"errors"
	"slices"
	"testing"

	"github.com/synod/synod/internal/base/process"
)

// Its first state may have changed with its list, so a record that held it would count on a snapshot that it cannot write.
func TestAFounderThatComesBackOnOtherTermsIsAwaitedAgain(t *testing.T) {
	b := bootstrap{core: new(core)}
	b.cfg.Self, b.identity.Name, b.identity.ID = Peer{Name: "a", Addr: "1"}, "a", 1
	b.cfg.Peers = []Peer{b.cfg.Self, {Name: "b", Addr: "2"}}
	b.start()
	for i, step := range []struct {
		key     uint64
		from    process.Address
		err     error
		missing []string
	}{
		{b.key, "2", nil, nil},
		{b.key + 1, "a stranger's", errOtherFounders, nil},
		{b.key + 1, "2", errOtherFounders, []string{"b"}},
		{b.key, "2", nil, nil},
	} {
		err := b.heardBlankPeer(joinRequest{name: "b", bootstrapKey: step.key, founder: 1}, envelope{from: 3, addr: step.from})
		if !errors.Is(err, step.err) || !slices.Equal(b.missing(), step.missing) {
			t.Errorf("step %d gives %v, and %v are missing", i, err, b.missing())
		}
	}
}
