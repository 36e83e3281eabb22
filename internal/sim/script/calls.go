package script

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim/cluster"
)

// callers make a script's requests.
type callers struct {
	*stage
	calls    map[string]*call
	requests map[string]*cluster.Command
	streams  int // the number of the stream that may go on
}

// A call is a named request, and what has come of it.
type call struct {
	member   *cluster.Member
	answered bool
	err      error
	saw      []string // by a read
	// explained says that the member's status showed a quarantine as the answer came.
	explained bool
}

func (c *call) finish(err error) {
	c.answered, c.err, c.explained = true, err, c.member.Status.Quarantine != nil
}

func (c *call) finishProposal(_ []byte, err error) { c.finish(err) }

// newCall takes the name over from any earlier call.
func (r *callers) newCall(m *cluster.Member, name string) *call {
	r.calls[name] = &call{member: m}
	return r.calls[name]
}

// dataOf brackets a command's name, so that it can be found in a journal.
func dataOf(name string) []byte { return []byte("<<" + name + ">>") }

// applied returns the named commands that a member's machine reflects.
func applied(m *cluster.Member) []string {
	var names []string
	for _, command := range m.Applied() {
		if name, named := bytes.CutPrefix(command.Data, []byte("<<")); named {
			names = append(names, string(bytes.TrimSuffix(name, []byte(">>"))))
		}
	}
	return names
}

func (r *callers) propose(w *line) {
	m, name := w.member(), w.next()
	m.Propose(r.NewCommand(dataOf(name)), 0, r.newCall(m, name).finishProposal)
}

func (r *callers) request(w *line) {
	m, name := w.member(), w.next()
	if r.requests[name] == nil {
		r.requests[name] = r.NewRetriableCommand(dataOf(name))
	}
	m.Propose(r.requests[name], 0, r.newCall(m, name).finishProposal)
}

func (r *callers) write(w *line) {
	m := w.member()
	for _, name := range w.rest() {
		r.commit(m, dataOf(name), r.newCall(m, name))
	}
}

func (r *callers) commit(m *cluster.Member, data []byte, c *call) {
	m.Propose(r.NewCommand(data), 0, c.finishProposal)
	if r.await("the write's answer", func() bool { return c.answered }); c.err != nil {
		failf("the write failed: %v", c.err)
	}
}

func filler() []byte { return slices.Repeat([]byte{'.'}, 1<<10) }

func (r *callers) fill(w *line) {
	m := w.member()
	for range w.number() {
		r.commit(m, filler(), &call{member: m})
	}
}

func (r *callers) burst(w *line) {
	m := w.member()
	c, left := r.newCall(m, w.next()), w.number()
	for range left {
		m.Propose(r.NewCommand(filler()), 0, func(_ []byte, err error) {
			left--
			c.answered, c.err = left == 0, errors.Join(c.err, err)
		})
	}
}

// appendEntries gives up on each proposal, so that no later leader is sent it.
func (r *callers) appendEntries(w *line) {
	const step = 3 * time.Millisecond
	m := w.member()
	for range w.number() {
		last := m.LastSlot()
		m.Propose(r.NewCommand(nil), step, func([]byte, error) {})
		if r.pass(step + time.Millisecond); m.LastSlot() != last+1 {
			failf("the log of %s did not grow by one entry", m.Name)
		}
	}
}

func (r *callers) stream(w *line) {
	if r.streams++; w.skip("off") {
		return
	}
	m, interval, number := w.member(), w.duration(), r.streams
	var timeout time.Duration
	if len(w.words) > 0 {
		timeout = w.duration()
	}
	var next func()
	next = func() {
		if r.streams == number {
			m.Propose(r.NewCommand(filler()), timeout, func([]byte, error) {})
			r.After(interval, next)
		}
	}
	next()
}

func (r *callers) read(w *line) {
	m := w.member()
	c := r.newCall(m, w.next())
	m.Read(0, func(err error) {
		c.saw = applied(m)
		c.finish(err)
	})
}

func (r *callers) change(w *line) {
	m := w.member()
	c := r.newCall(m, w.next())
	var change replica.Change
	for _, word := range w.rest() {
		switch peer := r.named(word[1:]).Peer(); word[0] {
		case '+':
			change.Voters = append(change.Voters, peer)
		case '~':
			change.Learners = append(change.Learners, peer)
		case '*':
			change.Learners = append(change.Learners, replica.Peer{Name: string(peer.Addr), Addr: peer.Addr})
		case '?':
			change.Candidates = append(change.Candidates, peer)
		case '@':
			change.Moves = append(change.Moves, replica.Peer{Name: peer.Name, Addr: r.named(peer.Name).NextAddr()})
		case '-':
			change.Remove = append(change.Remove, peer.Name)
		default:
			failf("%q does not begin with +, ~, *, ?, @ or -", word)
		}
	}
	m.ChangeMembers(change, 0, c.finish)
}

func (r *callers) transfer(w *line) {
	m := w.member()
	c := r.newCall(m, w.next())
	var to string
	if len(w.words) > 0 {
		to = w.member().Name
	}
	m.TransferLeadership(to, r.ElectionTimeout, c.finish)
}

func (r *callers) snapshot(w *line) {
	for _, m := range w.who() {
		slot := m.Status.Applied
		m.Snapshot(0, func(error) {})
		r.await("the snapshot of "+m.Name, func() bool { return m.Status.SnapshotSlot >= slot })
	}
}
