package journal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/testkit"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

var must = testkit.Must

type entry struct {
	Record
	at Location
}

func sameRecord(a, b Record) bool {
	return bytes.Equal(a.Head, b.Head) && bytes.Equal(a.Batch, b.Batch)
}
func sameEntry(a, b entry) bool { return a.at == b.at && sameRecord(a.Record, b.Record) }

func openAll(disk *simdisk.Disk, options Options) (*Journal, []entry, error) {
	j, entries, _, err := recoverAll(disk, options)
	return j, entries, err
}

func recoverAll(disk *simdisk.Disk, options Options) (*Journal, []entry, Repairs, error) {
	var entries []entry
	r, err := Recover(disk, options, func(r Record, at Location) error {
		entries = append(entries, entry{Record{bytes.Clone(r.Head), bytes.Clone(r.Batch)}, at})
		return nil
	})
	if err != nil {
		return nil, entries, Repairs{}, err
	}
	j, repairs, err := r.Resume()
	return j, entries, repairs, err
}

// A model uses a journal at random, and knows what it has been promised.
type model struct {
	t       testing.TB
	seed    int
	random  *rand.Rand
	disk    *simdisk.Disk
	options Options
	journal *Journal

	created  bool
	serial   uint64
	promised []entry  // acknowledged, or visited by a recovery that succeeded
	released uint64   // segments before this one may be gone
	inDoubt  []Record // the group whose Append failed
}

func newModel(t testing.TB, seed int) *model {
	sizes := []int64{1, 1500, 2048, 4096}
	return &model{
		t: t, seed: seed, random: seeded(seed), disk: simdisk.New(seeded(-seed)),
		options: Options{Owner: 0xabc, SegmentSize: sizes[seed%len(sizes)]},
	}
}

// open recovers the journal, and checks what it visits against the promises.
func (m *model) open() (err error) {
	if !m.created {
		if err := Create(m.disk, m.options, testSalt); err != nil {
			return err
		}
		m.created = true
	}
	var got []entry
	if m.journal, got, err = openAll(m.disk, m.options); err != nil {
		return err
	}
	want := slices.DeleteFunc(m.promised, func(e entry) bool { return e.at.Segment < min(m.released, m.journal.oldest) })
	if len(got) < len(want) || !slices.EqualFunc(got[:len(want)], want, sameEntry) {
		m.t.Fatalf("seed %d: recovered %d records, which do not start with the %d promised", m.seed, len(got), len(want))
	}
	for i, e := range got[len(want):] {
		if i >= len(m.inDoubt) || !sameRecord(e.Record, m.inDoubt[i]) {
			m.t.Fatalf("seed %d: the record at %+v was dropped before, or never written", m.seed, e.at)
		}
	}
	m.promised, m.inDoubt = got, nil
	return nil
}

// append uses few sizes, so that a dropped record often lines up with new ones.
func (m *model) append() error {
	group := make([]Record, 1+m.random.IntN(4))
	for i := range group {
		m.serial++
		size := []int{0, 3, 472, 472, 472}[m.random.IntN(5)]
		group[i] = Record{le.AppendUint64(nil, m.serial), bytes.Repeat([]byte{byte(m.serial)}, size)}
	}
	locations, err := m.journal.Append(group)
	if err != nil {
		m.inDoubt = group
		return err
	}
	for i, at := range locations {
		m.promised = append(m.promised, entry{group[i], at})
	}
	return nil
}

func (m *model) step() error {
	choice := m.random.IntN(12)
	if choice < 6 || len(m.promised) == 0 {
		if choice%2 == 0 {
			m.journal.SealWithNext()
		}
		return m.append()
	}
	e := m.promised[m.random.IntN(len(m.promised))]
	switch {
	case choice == 6:
		return m.journal.Seal()
	case choice == 7:
		m.released = max(m.released, e.at.Segment)
		return m.journal.Release(e.at)
	case choice == 8:
		if err := PrepareSpare(m.disk, m.options); err != nil {
			return err
		}
		return m.journal.AdoptSpare()
	case e.at.Segment >= m.released:
		got, err := m.journal.Read(e.at)
		if err == nil && !sameRecord(got, e.Record) {
			m.t.Fatalf("seed %d: read the wrong record at %+v", m.seed, e.at)
		}
		return err
	}
	return nil
}

// run opens the journal and takes steps, until a simulated fault stops it.
func (m *model) run(steps int) (finished bool) {
	err := m.open()
	for ; err == nil && steps > 0; steps-- {
		err = m.step()
	}
	simulated := errors.Is(err, simdisk.ErrCrashed) || errors.Is(err, simdisk.ErrIO) || errors.Is(err, simdisk.ErrFull)
	if err != nil && (!simulated || errors.Is(err, ErrDamaged)) {
		m.t.Fatalf("seed %d: %v", m.seed, err)
	}
	return err == nil
}

func (m *model) mustRun(steps int) {
	if !m.run(steps) {
		m.t.Fatalf("seed %d: failed without a fault", m.seed)
	}
}

func (m *model) restart() {
	if m.random.IntN(2) == 0 {
		m.disk.Crash()
	} else {
		m.disk.PowerCut()
	}
}

func (m *model) fork(seed int) *model {
	c := *m
	c.random, c.disk, c.promised = seeded(seed), m.disk.Clone(seeded(-seed)), slices.Clone(m.promised)
	return &c
}

func TestCrashAtEveryOperationAndAgainInRecovery(t *testing.T) {
	for seed := range 8 {
		for first := 0; ; first++ {
			m := newModel(t, seed)
			m.disk.DieAfter(first)
			if m.run(25) {
				break
			}
			m.random = seeded(first)
			m.restart()
			for second, recovered := 0, false; !recovered; second++ {
				f := m.fork(first<<16 + second)
				f.disk.DieAfter(second)
				recovered = f.run(0)
				f.restart()
				f.mustRun(2)
				f.disk.PowerCut()
				f.mustRun(0)
			}
		}
	}
}

// A failed sync, then a restart with the page cache intact, then a power cut, is
// among the sequences here, with the failure in every step that syncs.
func TestLongRunsOfMixedFaults(t *testing.T) {
	for seed := range 400 {
		m := newModel(t, seed)
		for range 60 {
			m.disk.SetCapacity(0)
			switch m.random.IntN(4) {
			case 0:
				m.disk.DieAfter(m.random.IntN(60))
			case 1:
				m.disk.SetCapacity(m.disk.Used() + 1 + m.random.Int64N(2000))
			default:
				m.disk.FailSyncAfter(m.random.IntN(6))
			}
			m.run(m.random.IntN(12))
			m.restart()
		}
		m.disk.SetCapacity(0)
		m.mustRun(1)
	}
}

func TestRecoveryNeedsNoSpace(t *testing.T) {
	for seed := range 100 {
		m := newModel(t, seed)
		m.mustRun(10)
		m.disk.SetFull(true)
		var err error
		for range 1000 {
			if err = m.append(); err != nil {
				break
			}
		}
		if !errors.Is(err, simdisk.ErrFull) {
			t.Fatalf("seed %d: got %v, want a full disk", seed, err)
		}
		m.restart()
		m.mustRun(0)
		m.disk.SetFull(false)
		must(t, m.journal.Close())
		m.mustRun(10)
	}
}
