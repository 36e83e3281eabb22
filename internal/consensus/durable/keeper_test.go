package durable

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/testkit"
)

var (
	owner     = Owner{Cluster: 7, Node: 9}
	errBroken = errors.New("the database is broken")
)

type database struct {
	text     string
	bookmark machine.Bookmark
}

// A tape appends its commands, and answers with all of them. Its Reset and Restore spoil the database at once.
type tape struct {
	text    string
	db      *database
	applied string // in this boot
	commits int    // the one that makes this zero fails
	history []database
}

func (m *tape) Apply(cmd machine.Command) []byte {
	m.text, m.applied = m.text+string(cmd.Data), m.applied+string(cmd.Data)
	return []byte(m.text)
}

func (m *tape) Bookmark() (machine.Bookmark, error) { return m.db.bookmark, nil }
func (m *tape) Freeze() io.WriterTo                 { return strings.NewReader(m.text) }

func (m *tape) Commit(b machine.Bookmark) error {
	if m.commits--; m.commits == 0 {
		return errBroken
	}
	*m.db = database{m.text, b}
	m.history = append(m.history, *m.db)
	return nil
}

func (m *tape) Reset() error {
	m.text, m.db.text = "", "half gone"
	return nil
}

func (m *tape) Restore(r io.Reader) error {
	text, err := io.ReadAll(r)
	m.text, m.db.text = string(text), "half restored"
	return err
}

// A member does a replica's part. Each slot of its log holds one letter, and each batch one slot.
type member struct {
	disk     *simdisk.Disk
	db       database
	owner    Owner
	log      string
	tick     time.Duration // of log time, between slots
	snapshot int           // the slot of the newest
	results  []string      // of this boot
	tape     *tape
	slow     bool // it finishes no snapshot
}

func newMember(seed uint64) *member {
	return &member{disk: simdisk.New(rand.New(rand.NewPCG(seed, 1))), owner: owner, log: "abcdefghij", tick: time.Second}
}

func (m *member) position(slot int) engine.Position {
	return engine.Position{Slot: engine.Slot(slot), Time: time.Duration(slot) * m.tick}
}

// boot runs up to a slot, with snapshots at the given ones. It fails a commit if failingCommit is above zero.
func (m *member) boot(through, failingCommit int, snapshots ...int) error {
	m.tape, m.results = &tape{text: m.db.text, db: &m.db, commits: failingCommit}, nil
	k, err := Open(m.disk, m.tape, m.db.bookmark, m.owner, m.position(m.snapshot))
	if err == nil && m.snapshot > 0 {
		if err = k.Restore(strings.NewReader(m.log[:m.snapshot])); err == nil {
			err = k.Commit(m.disk, m.position(m.snapshot))
		}
	}
	for slot := m.snapshot + 1; err == nil && slot <= through; slot++ {
		at := m.position(slot)
		if err = k.Enter(m.disk, at); err != nil {
			break
		}
		result := k.Apply(machine.Command{Data: []byte(m.log[slot-1 : slot]), Slot: uint64(slot), Time: at.Time})
		if err = k.Commit(m.disk, at); err == nil {
			err = k.Prune(m.disk, engine.Slot(m.snapshot))
		}
		if err != nil {
			break
		}
		if m.results = append(m.results, string(result)); slices.Contains(snapshots, slot) && k.Held() == at.Slot {
			if k.Freeze(); !m.slow {
				m.snapshot = slot
			}
		}
	}
	return err
}

// finish boots once more, and requires the state and each result to be the log's.
func (m *member) finish(t *testing.T) {
	t.Helper()
	from := m.snapshot
	testkit.Must(t, m.boot(len(m.log), 0))
	testkit.Same(t, "the database", m.db.text, m.log)
	for i, result := range m.results {
		testkit.Same(t, "a result", result, m.log[:from+i+1])
	}
}

func TestACutAtAnyStepLeavesEachCommandAppliedOnce(t *testing.T) {
	for seed := range uint64(8) {
		for step := 0; ; step++ {
			m := newMember(seed)
			m.disk.DieAfter(step)
			if m.boot(9, 0, 3, 7) == nil {
				break
			}
			m.disk.PowerCut()
			held := m.db.text
			m.finish(t)
			testkit.Same(t, "what was applied after the cut", m.tape.applied, m.log[len(held):])

			m.log += "kl"
			testkit.Must(t, m.boot(12, 0, 11))
			testkit.Same(t, "the files after the next snapshot", m.disk.Names(), []string{fileName(owner.Node, 11)})
		}
	}
}

func TestAMachineThatDoesNotSyncMayComeBackAsAnyCommitLeftIt(t *testing.T) {
	for commit, commits := 0, 1; commit < commits; commit++ {
		m := newMember(1)
		testkit.Must(t, m.boot(4, 0, 3))
		history := m.tape.history
		m.slow = true
		testkit.Must(t, m.boot(8, 0, 6))
		history = append(history, m.tape.history...)
		testkit.Must(t, m.boot(4, 0)) // which rebuilds it
		history = append(history, m.tape.history...)

		m.disk.PowerCut()
		m.db, commits = history[commit], len(history)
		m.finish(t)
	}
}

func TestAMachineThatCannotGoOnIsRebuilt(t *testing.T) {
	for name, spoil := range map[string]func(*member){
		"another incarnation's":           func(m *member) { m.owner.Node++ },
		"void":                            func(m *member) { m.db = database{"rubbish", mark{}.encode()} },
		"empty":                           func(m *member) { m.db = database{} },
		"behind the snapshot":             func(m *member) { m.snapshot = 8 },
		"after an older snapshot":         func(m *member) { m.snapshot = 5 },
		"after a snapshot that was lost":  func(m *member) { m.snapshot = 2 },
		"after the only one that is lost": func(m *member) { m.snapshot = 0 },
	} {
		t.Run(name, func(t *testing.T) {
			for failingCommit := range 4 {
				m := newMember(1)
				testkit.Must(t, m.boot(6, 0, 3))
				spoil(m)
				if err := m.boot(9, failingCommit); (failingCommit > 0) != errors.Is(err, errBroken) {
					t.Fatalf("with commit %d failing, the error is %v", failingCommit, err)
				}
				m.finish(t)
			}
		})
	}
}

func TestARebuildingThatIsCutOffIsNotTakenForTheOldState(t *testing.T) {
	m := newMember(1)
	testkit.Must(t, m.boot(6, 0, 3))
	for failingCommit := 1; failingCommit <= 2; failingCommit++ {
		m.snapshot = 8 // one that was being installed, and is then lost
		if err := m.boot(8, failingCommit); !errors.Is(err, errBroken) {
			t.Fatal(err)
		}
		m.snapshot = 3
		testkit.Must(t, m.boot(6, 0))
		testkit.Same(t, "the state", m.tape.text, m.log[:6])
	}
}

func TestAMachineThatTheLogDoesNotLeadToIsRefusedAndKept(t *testing.T) {
	results := fileName(owner.Node, 3)
	for name, c := range map[string]struct {
		spoil func(*member)
		want  error
	}{
		"another cluster":         {func(m *member) { m.owner.Cluster++ }, ErrForeign},
		"a changed bookmark":      {func(m *member) { m.db.bookmark[0]-- }, ErrForeign},
		"another command":         {func(m *member) { m.log = "abcdXfghij" }, ErrForeign},
		"another log time":        {func(m *member) { m.tick++ }, ErrForeign},
		"another snapshot's time": {func(m *member) { m.tick, m.snapshot = time.Hour, 6 }, ErrForeign},
		"no results":              {func(m *member) { _ = m.disk.Remove(results) }, ErrDamaged},
		"too few results":         {func(m *member) { _ = m.disk.Cut(results, 20) }, ErrDamaged},
		"a rotten result":         {func(m *member) { _ = m.disk.Rot(results, 9) }, ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMember(1)
			testkit.Must(t, m.boot(6, 0, 3))
			c.spoil(m)
			before := database{m.db.text, bytes.Clone(m.db.bookmark)}
			if err := m.boot(9, 0); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			testkit.Same(t, "the database", []any{m.db.text, m.db.bookmark}, []any{before.text, before.bookmark})
		})
	}
}

func TestOnlyAMachineOfNoMemberIsBorrowed(t *testing.T) {
	m := newMember(1)
	testkit.Must(t, m.boot(2, 0))
	testkit.WantError(t, Borrow(m.tape), "holds a member's state")
	testkit.Same(t, "the member's database", m.db.text, "ab")

	spare := &tape{db: new(database)}
	for range 2 {
		testkit.Must(t, Borrow(spare))
		spare.Apply(machine.Command{Data: []byte("x")})
		testkit.Must(t, Void(spare))
		testkit.Same(t, "the borrowed database", spare.db.text, "x")
	}
}
