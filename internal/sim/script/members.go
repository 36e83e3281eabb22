package script

import (
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// setup has the settings, until the script makes its cluster.
type setup struct {
	*stage
	kind           engines.Kind
	options        cluster.Options
	filter         func(*sim.Packet) bool
	seeds, ballast int
}

func (s *setup) set(w *line) {
	if s.Cluster != nil {
		failf("settings come before the cluster")
	}
	switch name := w.next(); name {
	case "seeds":
		s.seeds = w.number()
	case "timeout":
		s.options.ElectionTimeout = w.duration()
	case "calls":
		s.options.Limits.Calls = w.number()
	case "batch":
		s.options.Limits.BatchBytes = int64(w.number())
	case "window":
		s.options.Limits.WindowBytes = int64(w.number())
	case "packet":
		s.options.Limits.PacketBytes = int64(w.number())
	case "lined-up":
		s.options.Limits.LinedUpPackets = w.number()
	case "open-slots":
		s.options.Limits.OpenSlots = engine.Slot(w.number())
	case "waiting":
		s.options.Limits.WaitingItems = w.number()
	case "writers":
		s.options.Writers = w.rest()
	case "second-clusters":
		s.options.SecondClusters = true
	case "by-address":
		s.options.ByAddress = true
	case "ballast":
		s.ballast = w.number()
	default:
		failf("there is no setting %q", name)
	}
}

// only ends the run unless its engine is among those named.
func (s *setup) only(w *line) {
	names := w.rest()
	for _, name := range names {
		if _, err := engines.Find(name); err != nil {
			failf("%v", err)
		}
	}
	if !slices.Contains(names, s.kind.Name) {
		failf("%w", ErrOtherEngine)
	}
}

func (s *setup) bootstrap(w *line) {
	if s.Cluster != nil || len(w.words) == 0 {
		failf("a script has one cluster, of one member at least")
	}
	names, open := w.rest(), false
	if last := len(names) - 1; names[last] == "..." {
		names, open = names[:last], true
	}
	if len(names) < s.kind.MinVoters && !open {
		failf("%w, which needs %d founders", ErrOtherEngine, s.kind.MinVoters)
	}
	s.options.Founders = max(len(names), s.kind.MinVoters)
	s.Cluster = cluster.New(s.options)
	s.Network.Filter = s.filter
	s.OnStatus = append(s.OnStatus, s.noteStatus)
	s.OnEnd = append(s.OnEnd, s.noteEnd)
	for i, name := range names {
		checkName(s.Members[i], name)
	}
	for _, m := range s.Members {
		m.Unstart()
	}
}

func (s *setup) form(w *line) {
	s.bootstrap(w)
	s.startFounders(w)
	s.await("the cluster to form", func() bool {
		// An engine that expects lies has a primary from the start, with no election.
		return !slices.ContainsFunc(s.Members, func(m *cluster.Member) bool { return m.Status.Listing == 0 || s.kind.Byzantine && !m.Status.Ready })
	})
}

func checkName(m *cluster.Member, name string) {
	if name != m.Name {
		failf("members are named in order, so %s must be %s", name, m.Name)
	}
}

func (s *stage) join(w *line) {
	for _, name := range w.rest() {
		m := s.NewMember()
		checkName(m, name)
		m.Start()
	}
}

func (s *stage) observe(w *line) {
	m := s.NewObserver()
	checkName(m, w.next())
	m.Start()
}

func (s *stage) startFounders(*line) {
	for _, m := range s.Members[:s.Founders] {
		m.Start()
	}
}

func (s *stage) restore(w *line) {
	legacy, err := w.member().Save()
	must(err)
	s.succeed(legacy, w)
}

func (s *stage) recover(w *line) {
	survivors, is, omits := w.who(), w.count(), func(n int) bool { return n == 0 }
	if w.skip("omitting") {
		omits = w.count()
	}
	for _, m := range survivors {
		if m.Running() {
			failf("%s is running", m.Name)
		}
	}
	legacy, found, err := s.Recover(survivors, s.NewMachine)
	if err != nil || !is(found.Commands) || !omits(found.Superseded) {
		failf("it found %d undecided commands and omitted %d, %v", found.Commands, found.Superseded, err)
	}
	s.succeed(legacy, w)
}

func (s *stage) succeed(legacy *cluster.Legacy, w *line) {
	founders := s.Members[:s.Founders]
	if w.skip("on") {
		founders = w.who()
	}
	must(s.Succeed(legacy, founders))
	s.origin = 0
}

// fork finds the last slot that any of the other members knows to be decided, going by
// its backup if that was put back.
func (s *stage) fork(w *line) {
	var holders []*cluster.Member
	if !w.skip("none") {
		holders = w.who()
	}
	var after engine.Slot
	for _, m := range s.Members {
		switch b := s.notesOf(m.Name).backup; {
		case slices.Contains(holders, m):
		case holders == nil && m.Known() == s.Decided() && (b == nil || !b.putBack): // its disk must not know
		case b != nil && b.putBack:
			after = max(after, b.known)
		default:
			after = max(after, m.Known())
		}
	}
	if after >= s.Decided() {
		failf("the other members have forgotten nothing")
	}
	s.Fork(after, holders)
}
