package search

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/cluster"
)

// restorableChain is its own sequel, and restores a state as it was saved.
type restorableChain struct{ chainWorkload }

func (w *restorableChain) Sequel() Sequel { return w }

func (*restorableChain) BackUp(m *cluster.Member, saved func()) {
	m.Read(time.Second, func(err error) {
		if err == nil {
			saved()
		}
	})
}

func (*restorableChain) NewWrite(random *rand.Rand) []byte {
	return binary.BigEndian.AppendUint64(nil, random.Uint64())
}

func (*restorableChain) Prepare(old *cluster.Cluster, l *cluster.Legacy) (func([]byte), error) {
	return func(first []byte) {
		if !slices.Equal(first, l.State) {
			old.Violate(cluster.SnapshotFidelity, "the new cluster did not begin with the saved state")
		}
	}, nil
}

// The engines take turns, until every path has been taken on one of them.
func TestLaterChaptersReachEveryPath(t *testing.T) {
	const least, most = 6, 600 // seeds
	missing := slices.Clone(Paths)
	for seed := 0; seed < least || len(missing) > 0 && seed < most; seed++ {
		engine := engines.All[seed%len(engines.All)].Name
		r := Run(Config{
			Engine: engine, NewWorkload: func() Workload { return new(restorableChain) },
			Kinds: []string{"rollback", "restore", "recover"}, Length: 4 * time.Second, Rate: 10,
		}, uint64(seed))
		if r.Violation != nil {
			t.Fatalf("%s, seed %d: %v", engine, seed, r.Violation)
		}
		missing = slices.DeleteFunc(missing, func(path string) bool { return r.Reached[path] > 0 })
	}
	if len(missing) > 0 {
		t.Errorf("no run reached the paths %v", missing)
	}
}

func TestAWorkloadWithNoSequelHasOneChapter(t *testing.T) {
	r := Run(Config{NewWorkload: func() Workload { return new(chainWorkload) }, Kinds: []string{"rollback", "restore", "recover", "backup"}, Length: 3 * time.Second}, 1)
	if r.Violation != nil || len(r.Inflicted) > 0 {
		t.Errorf("got %v after the faults %v, want neither", r.Violation, r.Inflicted)
	}
}
