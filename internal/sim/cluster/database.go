package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/synod/synod/internal/consensus/durable"
	"github.com/synod/synod/internal/consensus/machine"
)

// Rare paths of durable machines.
const (
	PathReopened     = "machine-reopened"
	PathReset        = "machine-reset"
	PathCommitFailed = "commit-failed"
	PathCommitsLost  = "commits-lost"
	PathForeign      = "machine-refused"
)

var errDatabaseFault = errors.New("a fault in the database")

// A database is where a member's durable machine keeps its state from boot to boot.
type database struct {
	name string // empty until it is first opened
	commit
	earlier []commit // oldest first
}

// A commit is what a database held after one.
type commit struct {
	last    string // the bookmark
	cluster uint64 // whose state it is, if any's
}

// openMachine makes the machine of a member's next boot.
func (m *Member) openMachine() machine.StateMachine {
	c := m.cluster
	if c.OpenMachine == nil {
		return c.NewMachine()
	}
	if m.database.name == "" {
		c.databases++
		m.database.name = fmt.Sprint(m.Name, "-", c.databases)
	}
	return c.OpenMachine(m.database.name)
}

// DropDatabase gives a member that is down an empty one.
func (m *Member) DropDatabase() { m.database = database{} }

// LoseCommits takes back up to so many of the last commits of a member that is down, as a power cut does
// to a database that does not sync. It returns how many, and the database that the caller must take as far back.
func (m *Member) LoseCommits(most int) (lost int, database string) {
	db := &m.database
	if lost = min(most, len(db.earlier)); lost > 0 {
		kept := len(db.earlier) - lost
		db.commit, db.earlier = db.earlier[kept], db.earlier[:kept]
		m.cluster.Count(PathCommitsLost)
	}
	return lost, db.name
}

// mayDropDatabase goes with the loss of a directory, which takes the database along as often as not.
func (m *Member) mayDropDatabase() {
	if c := m.cluster; c.OpenMachine != nil && c.Rand.IntN(2) == 0 {
		m.DropDatabase()
	}
}

// refusedDatabase reports whether the member has rightly stopped for a database of another
// cluster, and if so does as the error says.
func (m *Member) refusedDatabase(err error) bool {
	if !errors.Is(err, durable.ErrForeign) || m.database.cluster == m.replica.ClusterID() {
		return false
	}
	m.cluster.Count(PathForeign)
	m.DropDatabase()
	return true
}

// FailDatabase makes one of the next commits of this boot fail, after which the member must stop.
func (m *Member) FailDatabase(after int) { m.machine.commitsLeft = after + 1 }

// keeping is what a [machine.DurableMachine] has beyond a StateMachine.
type keeping interface {
	Bookmark() (machine.Bookmark, error)
	Commit(machine.Bookmark) error
	Reset() error
}

// CommitPlain ends a batch of a machine that belongs to no member, if it is durable.
func CommitPlain(m machine.StateMachine) error {
	if kept, ok := m.(machine.DurableMachine); ok {
		return durable.Void(kept)
	}
	return nil
}

// Bookmark takes the count of steps from the end of the machine's, and holds the state to that count.
func (w *machineWatch) Bookmark() (machine.Bookmark, error) {
	m, db := w.member, w.member.database
	b, err := w.inner.(keeping).Bookmark()
	if w.failure = err; err != nil || len(b) == 0 && db.last == "" {
		return nil, err
	}
	if string(b) != db.last {
		m.cluster.Violate(Durability, "the state machine of %s has the bookmark %x, and was last given %x", m.Name, b, db.last)
		return nil, nil
	}
	end := len(b) - countSize
	w.steps = int(binary.LittleEndian.Uint64(b[end:]))
	if w.midway = db.cluster != m.cluster.id; !w.midway {
		m.cluster.Count(PathReopened)
		w.sampleNow()
	}
	return b[:end], nil
}

func (w *machineWatch) Commit(b machine.Bookmark) error {
	m, void := w.member, b.Slot() == 0
	if db := m.database; db.cluster != 0 && db.cluster != m.replica.ClusterID() {
		m.cluster.Violate(Durability, "%s has written to a database that holds another cluster's state", m.Name)
	}
	if w.commitsLeft--; w.commitsLeft == 0 {
		m.cluster.Count(PathCommitFailed)
		w.faulted = true
		return errDatabaseFault
	}
	if w.faulted {
		m.cluster.Violate(ErrorHeeded, "%s goes on, though its state machine could not commit", m.Name)
	}
	b = binary.LittleEndian.AppendUint64(b[:len(b):len(b)], uint64(w.steps))
	if w.failure = w.inner.(keeping).Commit(b); w.failure != nil {
		return w.failure
	}
	m.database.earlier = append(m.database.earlier, m.database.commit)
	m.database.last, m.database.cluster, w.midway = string(b), m.replica.ClusterID(), void
	if void {
		m.database.cluster = 0
	} else if m.cluster.DigestEveryStep || w.unsampled {
		w.unsampled = false
		w.sampleNow()
	}
	return nil
}

func (w *machineWatch) Reset() error {
	w.member.cluster.Count(PathReset)
	w.steps, w.unsampled = 0, true
	w.failure = w.inner.(keeping).Reset()
	return w.failure
}
