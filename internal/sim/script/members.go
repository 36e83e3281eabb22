package script

import (
	"slices"
	"strings"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/cluster"
)

func (r *run) set(w *words) {
	if r.Cluster != nil {
		failf("settings come before the cluster")
	}
	switch name := w.next(); name {
	case "seeds":
		r.seeds = w.number()
	case "timeout":
		r.options.ElectionTimeout = w.duration()
	case "calls":
		r.options.Limits.Calls = w.number()
	case "batch":
		r.options.Limits.BatchBytes = int64(w.number())
	case "window":
		r.options.Limits.WindowBytes = int64(w.number())
	case "writers":
		r.options.Writers = w.rest()
	case "second-clusters":
		r.options.SecondClusters = true
	case "ballast":
		r.ballast = w.number()
	default:
		failf("there is no setting %q", name)
	}
}

// only ends the run unless its engine is among those named.
func (r *run) only(w *words) {
	names := w.rest()
	for _, name := range names {
		if _, err := engines.Find(name); err != nil {
			failf("%v", err)
		}
	}
	if !slices.Contains(names, r.kind.Name) {
		failf("%w", ErrOtherEngine)
	}
}

func (r *run) found(w *words) {
	if r.Cluster != nil || len(*w) == 0 {
		failf("a script has one cluster, of one member at least")
	}
	names, open := w.rest(), false
	if last := len(names) - 1; names[last] == "..." {
		names, open = names[:last], true
	}
	if len(names) < r.kind.MinVoters && !open {
		failf("%w, which needs %d founders", ErrOtherEngine, r.kind.MinVoters)
	}
	r.options.Founders = max(len(names), r.kind.MinVoters)
	r.Cluster = cluster.New(r.options)
	r.World.Network.Filter = r.filter
	r.OnStatus = append(r.OnStatus, r.noteStatus)
	r.OnEnd = append(r.OnEnd, r.noteEnd)
	for i, name := range names {
		checkName(r.Members[i], name)
	}
	for _, m := range r.Members {
		m.Kill()
	}
}

func checkName(m *cluster.Member, name string) {
	if name != m.Name {
		failf("members are named in order, so %s must be %s", name, m.Name)
	}
}

func (r *run) form(w *words) {
	r.found(w)
	for _, m := range r.Members {
		m.Start()
	}
	r.await("the cluster to form", func() bool {
		// An engine that expects lies has a primary from the start, with no election.
		return !slices.ContainsFunc(r.Members, func(m *cluster.Member) bool { return m.Status.Listing == 0 || r.kind.Byzantine && !m.Status.Ready })
	})
}

func (r *run) join(w *words) {
	for _, name := range w.rest() {
		m := r.NewMember()
		checkName(m, name)
		m.Start()
	}
}

func (r *run) elections(w *words) {
	if w.skip("none") {
		r.campaigners = nil
	} else {
		r.campaigners = r.group(w.next())
	}
}

func (r *run) elect(w *words) {
	m := r.member(w.next())
	if r.kind.Byzantine {
		r.rotateTo(m)
		return
	}
	before, term := r.campaigners, m.Status.Epoch
	r.campaigners = func(other *cluster.Member) bool { return other == m }
	r.await(m.Name+" to win", func() bool { return m.Leads() && m.Status.Epoch > term })
	r.campaigners = before
}

// rotateTo has each primary resign, until it is the member's turn.
func (r *run) rotateTo(m *cluster.Member) {
	for range r.Members {
		term := m.Status.Epoch
		if m.Leads() {
			return
		}
		if leader := r.Leader(); leader != nil {
			leader.TransferLeadership("", 0, func(error) {})
		}
		r.await("the next view", func() bool { return m.Status.Epoch > term && r.Leader() != nil && r.Leader().Status.Epoch > term })
	}
	failf("%s has not had its turn", m.Name)
}

func (r *run) setMark(*words) {
	for _, m := range r.Members {
		r.mark = max(r.mark, m.LastSlot())
	}
}

func (r *run) member(name string) *cluster.Member {
	m := r.Member(name)
	if original, ok := strings.CutSuffix(name, ".copy"); ok {
		m = r.notesOf(original).double
	}
	if m == nil {
		failf("there is no member %q", name)
	}
	return m
}

// who returns the members that a word names, which are never none.
func (r *run) who(word string) []*cluster.Member {
	var members []*cluster.Member
	if word != "all" {
		for name := range strings.SplitSeq(word, ",") {
			members = append(members, r.member(name))
		}
		return members
	}
	members = slices.DeleteFunc(slices.Clone(r.Members), func(m *cluster.Member) bool { return !m.Running() })
	if len(members) == 0 {
		failf("no member is running")
	}
	return members
}

// A group tells whether a member belongs to it.
type group func(*cluster.Member) bool

func everyone(*cluster.Member) bool { return true }

// group is like who, except that "all" takes in members that start later.
func (r *run) group(word string) group {
	if word == "all" {
		return everyone
	}
	members := r.who(word)
	return func(m *cluster.Member) bool { return slices.Contains(members, m) }
}
