package flp

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// Limits of a Config, and of a Result.
const (
	// MinNodes is the smallest cluster that claims to survive a failure.
	MinNodes   = 3
	MaxNodes   = 7
	MaxBallots = 100_000
	// maxTold is how many ballots a Result describes.
	maxTold = 10
)

// waitLimit is the simulated time that one ballot, or the decision, may take.
const waitLimit = time.Minute

// Config describes a run.
type Config struct {
	Nodes int
	// Ballots is how many leaders are to come and go with nothing decided.
	Ballots int
	Seed    uint64
}

// A Reign is a ballot that got through phase 1.
type Reign struct {
	Ballot uint64
	Leader string
	At     time.Duration
}

// A Result is what came of a run.
type Result struct {
	// Thwarted counts the ballots that came to nothing, and First has the earliest.
	Thwarted int
	First    []Reign
	// Delayed counts the messages that were kept back. All were delivered.
	Delayed      int
	LongestDelay time.Duration
	// RelentedAt is when the scheduler stopped, with DecidedBefore slots decided.
	RelentedAt    time.Duration
	DecidedBefore int
	// Value is the first command, which every member had applied by DecidedAt,
	// under the leader of Last. Each member proposed its own name.
	Value     string
	DecidedAt time.Duration
	Last      Reign

	Violation *sim.Violation
	Digest    uint64
}

// Check returns why a run cannot be made, if it cannot.
func (cfg Config) Check() error {
	if cfg.Nodes < MinNodes || cfg.Nodes > MaxNodes {
		return fmt.Errorf("there must be from %d to %d nodes", MinNodes, MaxNodes)
	}
	if cfg.Ballots < 1 || cfg.Ballots > MaxBallots {
		return fmt.Errorf("there must be from 1 to %d ballots", MaxBallots)
	}
	return nil
}

// Run makes a run of a Config that has passed Check. The scheduler relents early
// if goOn, which it asks before each ballot, says no.
func Run(cfg Config, goOn func() bool) Result {
	s := &scheduler{Cluster: cluster.New(cluster.Options{
		Seed: cfg.Seed, Engine: "paxos", Founders: cfg.Nodes, NewMachine: func() machine.StateMachine { return new(register) },
	})}
	s.Network.Filter = s.filter
	s.OnStatus = append(s.OnStatus, s.noteStatus)
	s.Guard(func() {
		for _, m := range s.Members {
			m.Propose(s.NewCommand([]byte(m.Name)), 0, func([]byte, error) {})
		}
		for s.result.Thwarted < cfg.Ballots && s.Violation == nil && goOn() {
			s.thwartOne()
		}
		s.relent()
		s.Verify()
	})
	s.result.Violation, s.result.Digest = s.Violation, s.Digest()
	return s.result
}

type scheduler struct {
	*cluster.Cluster
	kept     []keptPacket
	relented bool
	result   Result
}

type keptPacket struct {
	*sim.Packet
	ballot uint64
	since  time.Duration
}

// filter keeps back whatever would tell an acceptor that it has a leader.
func (s *scheduler) filter(p *sim.Packet) bool {
	kind, ballot := s.Describe(p)
	if s.relented || kind != "accept" && kind != "heartbeat" || s.tooLate(p, ballot) {
		return true
	}
	s.kept = append(s.kept, keptPacket{p, ballot, s.Now()})
	s.result.Delayed++
	return false
}

func (s *scheduler) tooLate(p *sim.Packet, ballot uint64) bool {
	return s.Member(string(p.To.Addr)).Status.Epoch > ballot
}

func (s *scheduler) noteStatus(m *cluster.Member) {
	if m.Leads() && m.Status.Epoch > s.result.Last.Ballot {
		s.result.Last = Reign{Ballot: m.Status.Epoch, Leader: m.Name, At: s.Now()}
	}
	s.deliver()
}

// deliver lets go of the packets that can do no good any more.
func (s *scheduler) deliver() {
	s.kept = slices.DeleteFunc(s.kept, func(p keptPacket) bool {
		if !s.relented && !s.tooLate(p.Packet, p.ballot) {
			return false
		}
		s.result.LongestDelay = max(s.result.LongestDelay, s.Now()-p.since)
		s.Carry(p.Packet)
		return true
	})
}

// thwartOne lets time pass until a leader has been displaced by another.
func (s *scheduler) thwartOne() {
	r := &s.result
	s.await("a leader", func() bool { return r.Last.Ballot > 0 })
	reign := r.Last
	s.await("another leader", func() bool { return r.Last != reign })
	if r.Thwarted++; len(r.First) < maxTold {
		r.First = append(r.First, reign)
	}
}

func (s *scheduler) relent() {
	r := &s.result
	s.relented, r.RelentedAt, r.DecidedBefore = true, s.Now(), int(s.Decided())
	s.deliver()
	valueAt := func(m *cluster.Member) string { return m.Machine().(*register).value }
	s.await("a decision", func() bool {
		return !slices.ContainsFunc(s.Members, func(m *cluster.Member) bool { return valueAt(m) == "" })
	})
	r.Value, r.DecidedAt = valueAt(s.Members[0]), s.Now()
}

func (s *scheduler) await(what string, done func() bool) {
	if !s.RunUntil(waitLimit, done) {
		s.Violate(cluster.Termination, "waited %v in vain for %s", waitLimit, what)
	}
}

// A register keeps the first command, which makes the log one act of consensus.
type register struct{ value string }

func (r *register) Apply(cmd machine.Command) []byte {
	if r.value == "" {
		r.value = string(cmd.Data)
	}
	return []byte(r.value)
}

func (r *register) Freeze() io.WriterTo { return bytes.NewReader([]byte(r.value)) }

func (r *register) Restore(from io.Reader) error {
	value, err := io.ReadAll(from)
	r.value = string(value)
	return err
}
