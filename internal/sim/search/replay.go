package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	// framesPerStint is how many frames of one kind are kept from a stint: the first
	// ones, whose numbers a later stint may use again, and the last.
	framesPerStint = 4
	// framesPerKind bounds those of all a member's stints.
	framesPerKind = 6 * framesPerStint
	// earlyQuestions is how many of a stint's questions of one kind get old answers.
	earlyQuestions = 2
)

// A stint is one member's time in one boot and one epoch.
type stint struct {
	boot  time.Duration
	epoch uint64
}

func stintOf(m *cluster.Member) stint { return stint{m.StartedAt, m.Status.Epoch} }

// A tally counts within a stint.
type tally struct {
	stint stint
	count int
}

func (t *tally) add(now stint) int {
	if t.stint != now {
		*t = tally{stint: now}
	}
	t.count++
	return t.count
}

// A recording has what one member has been sent of one kind of frame, whether or not that
// arrived, and how often it has sent that kind itself.
type recording struct {
	kind           string
	frames         []sim.Packet // oldest first
	received, sent tally
}

func (r *recording) keep(p *sim.Packet, now stint) {
	switch {
	case r.received.add(now) > framesPerStint:
		r.frames = r.frames[:len(r.frames)-1]
	case len(r.frames) == framesPerKind:
		r.frames = slices.Delete(r.frames, 0, 1)
	}
	r.frames = append(r.frames, *p)
}

// A replayer keeps frames for the whole first phase, and delivers them again.
type replayer struct {
	*cluster.Cluster
	// answers has, for a kind of frame, the kinds that its sender then waits for.
	answers    map[string][]string
	recordings map[*cluster.Member][]*recording
	// occasions is how many more times it is to deliver, and random chooses what.
	occasions int
	random    *rand.Rand
	stopped   bool
}

// record starts the keeping of frames.
func (r *replayer) record(c *cluster.Cluster, answers map[string][]string) {
	r.Cluster, r.answers, r.recordings = c, answers, map[*cluster.Member][]*recording{}
	c.OnFrame, c.OnState = append(c.OnFrame, r.sent), append(c.OnState, r.entered)
}

func (r *replayer) recording(m *cluster.Member, kind string) *recording {
	all := r.recordings[m]
	if i := slices.IndexFunc(all, func(each *recording) bool { return each.kind == kind }); i >= 0 {
		return all[i]
	}
	r.recordings[m] = append(all, &recording{kind: kind})
	return r.recordings[m][len(all)]
}

// sent keeps a frame. If it is a question, old answers may overtake the true ones.
func (r *replayer) sent(p *sim.Packet, kind string) {
	if r.stopped {
		return
	}
	if to := r.Member(p.To.Name); to != nil {
		r.recording(to, kind).keep(p, stintOf(to))
	}
	if r.occasions == 0 {
		return
	}
	from := r.Member(p.From.Name)
	if r.recording(from, kind).sent.add(stintOf(from)) > earlyQuestions {
		return
	}
	for _, answer := range slices.Concat(r.answers[kind], replicaAnswers[kind]) {
		r.deliver(r.recording(from, answer).frames)
	}
}

func (r *replayer) entered(m *cluster.Member, _ cluster.State) {
	if !r.stopped && r.occasions > 0 && r.random.IntN(4) == 0 {
		r.deliverSome(m)
	}
}

// deliverSome gives a member the old frames of a few kinds, whatever it is waiting for.
func (r *replayer) deliverSome(m *cluster.Member) {
	if all := r.recordings[m]; len(all) > 0 {
		for range 1 + r.random.IntN(3) {
			r.deliver(sim.Pick(r.random, all).frames)
		}
	}
}

// deliver passes any cut, as the frames may have been beyond it when it was made.
func (r *replayer) deliver(frames []sim.Packet) {
	if len(frames) == 0 || r.occasions == 0 {
		return
	}
	r.occasions--
	frames = slices.Clone(frames)
	sim.Shuffle(r.random, frames)
	for i := range frames {
		r.Carry(&frames[i])
	}
	r.Count(cluster.PathReplay)
}

func replay(in *injection) string {
	r, occasions := &in.replayer, 16<<in.Random.IntN(4)
	r.occasions, r.random = r.occasions+occasions, in.Random
	r.deliverSome(in.target)
	return fmt.Sprintf("old frames will be delivered on %d occasions", occasions)
}
