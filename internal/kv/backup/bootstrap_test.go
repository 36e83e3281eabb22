package backup

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
)

// A founder is a restored member in the simulated world, with a wall clock of its own.
type founder struct {
	*sim.Node
	world    *sim.World
	cfg      replica.Config
	skew     time.Duration
	store    *store.Store
	ready    bool
	answered replica.Request
	// trouble is what it refused peers for, and halted with.
	trouble string
}

func (f *founder) now() time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(f.world.Now() + f.skew)
}

func (f *founder) Output(value any) {
	switch v := value.(type) {
	case *replica.Status:
		f.ready = v.Ready
	case replica.Request:
		f.answered = v
	}
}

func (*founder) Log(process.Log)        {}
func (f *founder) Hangup(reason string) { f.trouble += reason + "\n" }
func (f *founder) Ended(err error)      { f.trouble += fmt.Sprintln(err) }

// restoreFounders restores a backup for each founder in turn, a second apart.
func restoreFounders(t *testing.T, world *sim.World, kind engines.Kind, prefix string, file []byte, bump int64, skews ...time.Duration) (all []*founder) {
	var peers []replica.Peer
	for i := range max(3, kind.MinVoters) {
		name := fmt.Sprint(prefix, i+1)
		peers = append(peers, replica.Peer{Name: name, Addr: process.Address(name)})
	}
	for i, self := range peers {
		f := &founder{Node: world.Add(self.Addr), world: world}
		f.Name, f.Key = self.Name, sampleKeyring(self.Name).Key()
		f.cfg = replica.Config{
			Self: self, Dir: self.Name, Peers: peers, EngineName: kind.Name, NewEngine: kind.New, WallClock: f.now,
			ElectionTimeout: 250 * time.Millisecond, HeartbeatInterval: 50 * time.Millisecond, Limits: replica.DefaultLimits(),
		}
		if f.cfg.Limits.SegmentBytes = 8 << 10; kind.Byzantine {
			f.cfg.Keyring = sampleKeyring(self.Name)
		}
		if i < len(skews) {
			f.skew = skews[i]
		}
		c, err := loader(t)(file, Options{})
		must(t, err)
		must(t, c.Store.Succeed(max(bump, -bump)))
		must(t, datadir.WriteSeed(f.Disk, datadir.Seed{Restored: f.now()}, store.Successor{View: c.Store.View(), ByClock: bump == byClock}))
		all = append(all, f)
		world.Run(time.Second)
	}
	return all
}

const byClock = -1

func (f *founder) start() {
	f.store, f.ready = store.New(), false
	f.cfg.Machine, f.cfg.Rand = f.store, sim.NewRand(f.world.Rand.Uint64(), 1)
	f.Start(replica.New(f.cfg), f)
}

func (f *founder) apply(t *testing.T, req store.Request) store.Result {
	t.Helper()
	p := &replica.Proposal{Command: store.Encode(req)}
	if f.Submit(p); !f.world.RunUntil(time.Minute, func() bool { return f.answered == p }) {
		t.Fatalf("%s does not answer: %s", f.Name, f.trouble)
	}
	must(t, p.Err)
	res, err := store.DecodeResult(p.Result)
	must(t, err)
	return res
}

// found starts the founders, and cuts the power of one at about the time of the founding.
func found(world *sim.World, founders []*founder) (formed bool) {
	for _, f := range founders {
		f.start()
	}
	world.Run(time.Second + time.Duration(world.Rand.IntN(30))*time.Millisecond)
	victim := founders[world.Rand.IntN(len(founders))]
	victim.PowerCut()
	world.Run(100 * time.Millisecond)
	victim.start()
	return world.RunUntil(10*time.Second, func() bool { return !slices.ContainsFunc(founders, func(f *founder) bool { return !f.ready }) })
}

func TestNoRestoreRepeatsARevisionOrALeaseID(t *testing.T) {
	for _, kind := range engines.All {
		t.Run(kind.Name, func(t *testing.T) {
			world, random := sim.New(1), sim.NewRand(1, 1)
			backups := [][]byte{backupOf(t, storeWith("a"), Origin{})}
			var revision, lease int64
			for round := range 6 {
				skews := []time.Duration{0, -20 * time.Second, 20 * time.Second}
				founders := restoreFounders(t, world, kind, fmt.Sprint("r", round, "n"), backups[random.IntN(len(backups))], byClock, skews...)
				if !found(world, founders) {
					t.Fatalf("round %d: no cluster has formed: %s", round, founders[1].trouble)
				}
				first := founders[0].store.Peek().Revision()
				if first <= revision || first >= 1<<53 || founders[0].store.Peek().Compacted() != first {
					t.Fatalf("round %d begins at revision %d, and clients have seen %d", round, first, revision)
				}
				for i, f := range founders {
					granted := f.apply(t, &store.Grant{TTL: 600}).Lease
					revision = f.apply(t, &store.Put{Key: []byte("k0")}).Revision
					if granted <= lease || revision != first+int64(i)+1 {
						t.Fatalf("round %d: %s gave lease %d after %d, and revision %d after %d", round, f.Name, granted, lease, revision, first)
					}
					lease = granted
					backups = append(backups, backupOf(t, f.store, Origin{}))
				}
				for _, f := range founders {
					f.Kill()
				}
			}
		})
	}
}

func TestAGivenBumpIsExactAndStillRepeatsNoLeaseID(t *testing.T) {
	world, file := sim.New(1), backupOf(t, storeWith("a", "b"), Origin{})
	var lease int64
	for round, want := range []struct{ bump, revision, compacted int64 }{{0, 3, -1}, {0, 3, -1}, {100, 103, 103}} {
		founders := restoreFounders(t, world, engines.All[0], fmt.Sprint("r", round, "n"), file, want.bump)
		found(world, founders)
		granted, v := founders[1].apply(t, &store.Grant{TTL: 600}).Lease, founders[1].store.Peek()
		if v.Revision() != want.revision || v.Compacted() != want.compacted || granted < lease+int64(time.Second) {
			t.Errorf("%+v gave revision %d, compacted at %d, and lease %d after %d", want, v.Revision(), v.Compacted(), granted, lease)
		}
		lease = granted
	}
}

func TestAWrongClockFoundsNothing(t *testing.T) {
	const decade = 10 * 365 * 24 * time.Hour
	file, ahead := backupOf(t, storeWith("a"), Origin{}), storeWith("a")
	must(t, ahead.Succeed(1<<52))
	for _, kind := range engines.All {
		for _, c := range []struct {
			want  string
			file  []byte
			skews []time.Duration
			later time.Duration // is added to the first founder's clock after its restore
		}{
			{"set the founders' clocks right", file, []time.Duration{-time.Hour}, 0},
			{"set the founders' clocks right", file, []time.Duration{time.Hour}, 0},
			{"and the clock says", file, nil, -time.Hour},
			{"set the clock", file, []time.Duration{-decade, -decade, -decade, -decade}, 0},
			{"--bump-revision", backupOf(t, ahead, Origin{}), nil, 0},
		} {
			world := sim.New(1)
			founders := restoreFounders(t, world, kind, "n", c.file, byClock, c.skews...)
			founders[0].skew += c.later
			found(world, founders)
			if trouble := founders[0].trouble + founders[1].trouble; founders[0].ready || founders[1].ready || !strings.Contains(trouble, c.want) {
				t.Errorf("%s with clocks %v: want no cluster and %q, got %.300s", kind.Name, c.skews, c.want, trouble)
			}
		}
	}
}
