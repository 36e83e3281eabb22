package apply

import (
	"math"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/lineage"
)

// State is everything that a snapshot holds. It belongs to process.LaneState.
type State struct {
	self    engine.NodeID
	machine machine.StateMachine
	timed   machine.TimedMachine // the same machine, if it keeps time
	frugal  machine.Frugal       // likewise
	archive *archive.Archive     // empty unless the machine is an archiving one
	urgent  Urgency
	limits  Limits
	signers signers

	version    version.Number
	position   engine.Position
	membership engine.Membership
	sessions   []*session // in the order of their members' first session
	requests   requests
	assemblies assemblies
	lineage    lineage.Lineage // kept from version 2 on

	awaited engine.Slot // the session whose callers wait
	summer  *summer     // nil unless results are summed
	reader  Reader
	report  Report // of the work since the last call of Report
	// stopped is set once the log has gone beyond this release. Nothing more is applied.
	stopped error
}

// Progress is how far a State has come.
type Progress struct {
	Version    version.Number
	Slot       engine.Slot
	Time       time.Duration
	Membership engine.Membership
	// Recent has the sessions that were last at work.
	Recent lineage.Recent
	// Wake is the log time that the machine waits for, if Waiting.
	Wake    time.Duration
	Waiting bool
}

// A Report tells the rest of the replica what has been applied.
type Report struct {
	Progress
	// Sessions lists every session, if any has changed; otherwise it is nil.
	Sessions []Session
	// Outcomes are those of this member's bundles, in its latest session.
	Outcomes []Outcome
	// Relays are those of other members' urgent bundles.
	Relays []Relay
	// Excess is that of a [machine.Frugal].
	Excess int64
	// Sums has one for each slot, after SumResults.
	Sums []SlotSum
}

// New returns the state before slot 1, as seen by the given member.
func New(self engine.NodeID, m machine.StateMachine, initial engine.Membership) *State {
	timed, _ := m.(machine.TimedMachine)
	frugal, _ := m.(machine.Frugal)
	return &State{version: version.V1, self: self, machine: m, timed: timed, frugal: frugal, archive: archive.New(nil), membership: initial, limits: DefaultLimits()}
}

// UseArchive gives an archiving machine its archive, before anything else is done.
func (s *State) UseArchive(a *archive.Archive) {
	s.archive = a
	s.machine.(machine.ArchivingMachine).UseArchive(a)
}

// Await names this member's session of the present boot. Its results are reported whole.
// Those of any other, as in a replay, are dropped at once unless the tables keep them.
func (s *State) Await(session engine.Slot) { s.awaited = session }

// Flush writes out what the machine has archived. It fails with version.ErrTooNew if
// Apply has stopped at a version that this release does not speak.
func (s *State) Flush() error {
	if s.stopped != nil {
		return s.stopped
	}
	return s.archive.Flush()
}

// Apply runs the next slot.
func (s *State) Apply(d engine.Decision, batch []byte) {
	if s.raise(batch) {
		batch = nil
	}
	if s.stopped != nil {
		return
	}
	if d.Slot != s.position.Slot+1 {
		panic("apply: a slot is out of order")
	}
	if s.position = d.Position; s.version >= version.V2 {
		s.lineage.Extend(d)
	}
	if d.Membership != nil {
		s.changeMembership(*d.Membership)
	}
	s.advance()
	// An honest leader proposes nothing malformed. If one does, every member
	// skips the same remainder of the batch.
	_ = s.reader.Read(batch, s.open, s.run)
	if s.summer != nil {
		s.report.Sums = append(s.report.Sums, s.summer.endSlot(s.position))
	}
}

// advance lets log time reach that of the slot.
func (s *State) advance() {
	s.requests.expire(s.position.Time)
	s.assemblies.expire(s.position.Time, s.limits.PieceLifetime)
	if s.timed != nil {
		s.timed.Advance(s.position.Time)
	}
}

// Report returns what has happened since it was last called.
func (s *State) Report() Report {
	report := s.report
	s.report = Report{}
	report.Relays = slices.DeleteFunc(report.Relays, s.isStale)
	report.Progress = Progress{Version: s.version, Slot: s.position.Slot, Time: s.position.Time, Membership: s.membership, Recent: s.lineage.Recent()}
	if s.timed != nil {
		report.Wake, report.Waiting = s.timed.NextWake()
	}
	if s.frugal != nil {
		report.Excess = s.frugal.TakeExcess()
	}
	return report
}

func (s *State) changeMembership(m engine.Membership) {
	s.membership = m
	s.sessions = slices.DeleteFunc(s.sessions, func(old *session) bool {
		_, member := m.Find(old.Origin)
		return !member && !isName(old.Origin)
	})
	s.sessionsChanged()
}

// sessionsChanged drops the pieces of those that have ended.
func (s *State) sessionsChanged() {
	s.assemblies = slices.DeleteFunc(s.assemblies, func(a assembly) bool {
		owner := s.session(a.origin)
		return owner == nil || owner.Opened != a.session
	})
	s.reportSessions()
}

func (s *State) reportSessions() {
	s.report.Sessions = lists.Map(s.sessions, func(each *session) Session { return each.Session })
}

func (s *State) session(origin engine.NodeID) *session {
	found, _ := lists.Find(s.sessions, func(each *session) bool { return each.Origin == origin })
	return found
}

func (s *State) open(o OpenSession) {
	if _, member := s.membership.Find(o.Origin); !member && !isName(o.Origin) {
		return
	}
	opened := session{Session: Session{Origin: o.Origin, Nonce: o.Nonce, Opened: s.position.Slot, ClientAddrs: o.ClientAddrs}}
	switch old := s.session(o.Origin); {
	case old == nil && o.Replaces == 0:
		s.makeRoom()
		s.sessions = append(s.sessions, &opened)
	case old != nil && o.Replaces == old.Opened:
		*old = opened
	default:
		return
	}
	s.touch(opened.Session)
	if o.Origin == s.self {
		s.report.Outcomes = nil // they belong to the session that has just ended
	}
	s.sessionsChanged()
}

// touch notes in the lineage that a session is at work.
func (s *State) touch(at Session) {
	if s.version >= version.V2 {
		s.lineage.Touch(at.Nonce^uint64(at.Origin), s.position.Slot)
	}
}

// isName reports whether an origin is a bare NameHash, which stands for a name. Such an
// origin has signed its items, and need not be a member.
func isName(origin engine.NodeID) bool { return origin == engine.NodeID(origin.NameHash()) }

// makeRoom ends the oldest session of a node that is no member, if the table is full.
func (s *State) makeRoom() {
	if len(s.sessions) < maxSessions {
		return
	}
	oldest := -1
	for i, each := range s.sessions {
		votes := slices.ContainsFunc(s.membership.Voters, func(m engine.Member) bool { return each.Of(m.ID) })
		if isName(each.Origin) && !votes && (oldest < 0 || each.Opened < s.sessions[oldest].Opened) {
			oldest = i
		}
	}
	if oldest >= 0 {
		s.sessions = slices.Delete(s.sessions, oldest, oldest+1)
	}
}

func (s *State) run(u Bundle) {
	owner := s.session(u.Origin)
	if owner == nil || !owner.admit(u) {
		return
	}
	s.touch(owner.Session)
	awaited := u.Origin == s.self && u.Session == s.awaited
	room := s.limits.SessionBytes - owner.bytes
	outcome := Outcome{Seq: u.Seq, Results: make([]Result, len(u.Commands))}
	for i, c := range u.Commands {
		wanted := room
		if awaited {
			wanted = math.MaxInt
		}
		result, size := s.runPart(u, c, wanted)
		if room -= size; room < 0 && !awaited {
			result = result.forgotten()
		}
		outcome.Results[i] = result
	}
	kept := owner.record(outcome, room >= 0)
	switch {
	case awaited:
		s.report.Outcomes = append(s.report.Outcomes, outcome)
	case u.Origin == s.self:
		s.report.Outcomes = append(s.report.Outcomes, kept)
	case room >= 0 && s.urgent.coversAll(u) && sizeOf(outcome.Results) <= maxRelayBytes:
		s.report.Relays = append(s.report.Relays, Relay{Origin: u.Origin, Session: u.Session, Outcome: outcome})
	}
}

// runPart is runCommand for what may be only a [Piece].
func (s *State) runPart(u Bundle, c Command, room int) (Result, int) {
	if !isPiece(c.ID) || s.version < version.V2 {
		return s.runCommand(c, s.originOf(u), room)
	}
	whole, result := s.assemblies.take(u, c, s.position.Time)
	if whole == nil {
		return result, 0
	}
	return s.runCommand(*whole, s.originOf(u), room)
}

// runCommand returns a command's result and its size. One of more than room bytes may be
// Forgotten, and its size is then only known to be above room.
func (s *State) runCommand(c Command, by machine.Origin, room int) (Result, int) {
	if c.ID == "" {
		return s.callMachine(c, by, room)
	}
	return s.requests.once(c, s.position.Time, &s.limits, func(keeps int) (Result, int) { return s.callMachine(c, by, max(room, keeps)) })
}

func (s *State) callMachine(c Command, by machine.Origin, room int) (Result, int) {
	cmd := machine.From(by, machine.Command{Data: c.Data, Slot: uint64(s.position.Slot), Time: s.position.Time})
	if s.frugal == nil {
		data := s.machine.Apply(cmd)
		if s.summer != nil {
			s.summer.add(data)
		}
		return sized(Result{Data: data})
	}
	if data, built := s.frugal.ApplyWithin(cmd, room); built {
		return sized(Result{Data: data})
	}
	return Result{Code: Forgotten}, max(room, 0) + 1
}

func sized(r Result) (Result, int) { return r, len(r.Data) }
