package search

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// A Restorable is a Workload whose state can be backed up, recovered and restored, or forked. The
// faults that do so leave any other alone. Sequel is called after Begin.
type Restorable interface {
	Sequel() Sequel
	// BackUp asks a running member for a backup, checks what it gets, and if that is one, calls saved.
	BackUp(m *cluster.Member, saved func())
}

// A Sequel takes the place of a workload in the chapters after the first, whose checkers
// could not follow a history that forks or begins anew.
type Sequel interface {
	// NewMachine returns one that behaves as the workload's does, and reports to nobody.
	NewMachine() machine.StateMachine
	// NewWrite returns the data of a command, which no other has.
	NewWrite(*rand.Rand) []byte
	// Prepare changes a legacy's State and Seed as a restore does. The members of the old cluster
	// have just been killed. check is given the snapshot with which the new one has begun.
	Prepare(old *cluster.Cluster, l *cluster.Legacy) (check func(first []byte), err error)
}

// Rare paths of the later chapters.
const (
	PathRestored     = "cluster-restored"
	PathRecovered    = "cluster-recovered"
	PathRestoredTwo  = "legacy-restored-twice"
	PathRollbackMend = "rollback-mended"
	PathForkNoticed  = "fork-noticed"
	PathForkUnknown  = "fork-unknown-to-its-holder"
)

// Paths lists them, and those of backups and recoveries.
var Paths = []string{PathBackup, cluster.PathWholeRecovery, PathRestored, PathRecovered, PathRestoredTwo, PathRollbackMend, PathForkNoticed, PathForkUnknown}

// An opening is a kind of fault that begins a chapter.
type opening struct {
	fault.Kind
	// weight is its share of the runs, in which each allowed kind of fault counts for one.
	weight int
	// source, if any, is the kind of fault that it needs in the first chapter.
	source fault.Kind
	// beside are the kinds that may occur in its chapter.
	beside []fault.Kind
	play   func(*chapter) (ended bool)
}

var openings = []opening{
	{Kind: fault.Rollback, weight: 6, beside: besideRollback, play: playRollback},
	{Kind: fault.Restore, weight: 1, source: fault.Backup, beside: besideSuccessor, play: playSuccessor},
	{Kind: fault.Recover, weight: 1, source: fault.Recover, beside: besideSuccessor, play: playSuccessor},
}

const (
	// chapterLength is how long faults come and go in a later chapter.
	chapterLength = 3 * time.Second
	// chapterStride sets the chapters apart in a schedule, which cannot know when each will begin.
	chapterStride = chapterLength + time.Second
	// maxSequels bounds the later chapters of a run.
	maxSequels = 2
)

// openingTime returns where a schedule has the opening of a later chapter, counted from 0.
func openingTime(length time.Duration, number int) time.Duration {
	return length + time.Second/2 + time.Duration(number)*chapterStride
}

// scheduleSequels draws the faults of a run's later chapters, if it is to have any.
func scheduleSequels(random *rand.Rand, allowed []string, byzantine bool, length time.Duration) (faults []fault.Fault) {
	if allowed == nil {
		allowed = Kinds().Names()
	}
	var mix []opening
	for _, o := range openings {
		if slices.Contains(allowed, o.Name) {
			mix = append(mix, slices.Repeat([]opening{o}, o.weight)...)
		}
	}
	if len(mix) == 0 || random.IntN(len(allowed)) >= len(mix) {
		return nil
	}
	o, sequels := sim.Pick(random, mix), 1
	if o.source.Name != "" {
		faults = append(faults, fault.Fault{Kind: o.source.Name, At: sim.Span{Least: length / 4, Most: length - 1}.Draw(random), OwnSeed: random.Uint64()})
		sequels += random.IntN(maxSequels)
	}
	for number := range sequels {
		start := openingTime(length, number)
		faults = append(faults, fault.Fault{Kind: o.Name, At: start, OwnSeed: random.Uint64()})
		for _, f := range schedule(random, among(allowed, o.beside), byzantine, chapterLength) {
			f.At += start + 1
			faults = append(faults, f)
		}
	}
	return faults
}

// among returns the names of those kinds that are allowed. It is never nil.
func among(allowed []string, kinds []fault.Kind) []string {
	return slices.DeleteFunc(append([]string{}, fault.Catalogue(kinds).Names()...), func(name string) bool {
		return allowed != nil && !slices.Contains(allowed, name)
	})
}

// between returns the faults from one time until another, with their times counted from the first.
func between(faults fault.Schedule, from, until time.Duration) fault.Schedule {
	part := lists.Filter(faults, func(f fault.Fault) bool { return from <= f.At && f.At < until })
	for i := range part {
		part[i].At -= from
	}
	return part
}

// A chapter is a part of a run after the first, as its opening fault at work. It is also the workload.
type chapter struct {
	*injection
	Sequel
	schedule fault.Schedule // of its other faults
}

// playSequels plays the later chapters of a schedule, for as long as they end well.
func playSequels(first *nemesis, faults fault.Schedule) {
	for number, ended := 0, first.operator.sequel != nil; ended && number < maxSequels; number++ {
		start := openingTime(first.cfg.Length, number)
		if own := between(faults, start, start+chapterStride); len(own) > 0 && own[0].At == 0 {
			ended = playSequel(first, own[0], own[1:])
		}
	}
}

// playSequel gives the chapter a nemesis of its own, which adds to the first one's list of faults.
func playSequel(first *nemesis, opening fault.Fault, others fault.Schedule) (ended bool) {
	o, _ := fault.Find(openings, opening.Kind) // the schedule was drawn from them
	cfg := first.cfg
	cfg.Kinds, cfg.Length = among(cfg.Kinds, o.beside), chapterLength
	c := &chapter{Sequel: first.operator.sequel, schedule: others}
	first.Dismiss(c.NewMachine)
	n := newNemesis(cfg, c, first.operator)
	n.faults = first.faults
	defer func() { first.faults = n.faults }()
	c.injection = n.aim(opening, sim.NewRand(opening.OwnSeed, 0), nil)
	return o.play(c)
}

// tell adds a step of the chapter to the list of faults.
func (c *chapter) tell(what string) { c.against(nil).begin(func(*injection) string { return what }) }

// NewMachine, Begin, Step and Finish make the chapter a Workload of plain writes and reads, which the cluster checks.
func (c *chapter) NewMachine() machine.StateMachine { return c.Sequel.NewMachine() }

func (*chapter) Begin(*cluster.Cluster) {}
func (*chapter) Finish()                {}

func (c *chapter) Step(m *cluster.Member) {
	if c.Rand.IntN(4) == 0 {
		m.Read(time.Second, func(error) {})
	} else {
		m.Propose(c.NewCommand(c.NewWrite(c.Rand)), time.Second, func([]byte, error) {})
	}
}

// serving returns the members of a cluster that has settled, and its observers.
func (o *operator) serving() []*cluster.Member {
	return append(lists.Filter(o.Present(), func(m *cluster.Member) bool { return m.Observer }), o.Listed()...)
}
