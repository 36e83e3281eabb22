package sim

import (
	"io/fs"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// lane runs one lane's jobs in order. It is the event of the next step of the
// first: a job runs at a seeded moment, and its result may follow later.
type lane struct {
	life   *life
	id     process.Lane
	jobs   []process.Job
	busy   bool // a step is in the world's queue
	ran    bool
	result process.Event
	failed *fs.PathError // what the disk failed in that job
}

func (l *life) enqueue(job process.Job) {
	q := &l.lanes[job.Lane]
	q.life, q.id, q.jobs = l, job.Lane, append(q.jobs, job)
	q.stepLater()
}

func (q *lane) stepLater() {
	if n := q.life.node; !q.busy && len(q.jobs) > 0 {
		q.busy = true
		n.world.queue.push(n.world.now+n.JobTime[q.id].Draw(n.world.Rand), q)
	}
}

// pollBlocked is how often a lane looks whether it may go on.
const pollBlocked = 10 * time.Millisecond

func (q *lane) happen() {
	l, n := q.life, q.life.node
	switch {
	case l.dead:
		return
	case l.pauses > 0 || l.diskHung > 0 && q.id != process.LaneState:
		n.world.queue.push(n.world.now+pollBlocked, q)
		return
	}
	q.busy = false
	if !q.ran {
		q.result, q.ran = q.jobs[0].Run(n.Disk), true
		if n.Disk.Dead() {
			n.Kill()
			return
		}
		q.failed = n.Disk.TakeFailure()
		if n.world.Rand.IntN(8) == 0 {
			q.stepLater()
			return
		}
	}
	result := q.result
	q.jobs, q.ran, q.result = slices.Delete(q.jobs, 0, 1), false, nil
	q.stepLater()
	if q.failed != nil && n.OnSurvival != nil {
		l.failed = q.failed
		l.turnIn(0)
	}
	if result != nil {
		n.deliver(result)
	}
}

// release follows a kill too, which is how a stop looks to a process in a program that goes on.
func (l *life) release() {
	if holder, ok := l.process.(process.Releaser); ok {
		for id := range process.Lanes {
			_ = holder.Release(id) // a real host would only log it
		}
	}
}

// StallDisk holds up every job but the state machine's, and returns what lets
// them go on. A stall ends with its process.
func (n *Node) StallDisk() (resume func()) {
	l := n.life
	if l == nil {
		return func() {}
	}
	l.diskHung++
	return func() { l.diskHung-- }
}
