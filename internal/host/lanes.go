package host

import (
	"context"
	"math"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/synod/synod/internal/base/process"
)

// lanes runs jobs, on one goroutine for each lane.
type lanes struct {
	queues  [process.Lanes]jobQueue
	disk    *jobDisk
	running sync.WaitGroup

	// A job of LaneState holds all of state, and an inspector one unit, for which
	// it can stop waiting. Inspectors then take turns among themselves, or share one.
	// The semaphore is first come, first served, so they cannot starve a job.
	state      *semaphore.Weighted
	inspecting sync.RWMutex
}

const wholeState = math.MaxInt32

func startLanes(cfg Config, results *mailbox) *lanes {
	l := &lanes{disk: newJobDisk(cfg.Disk, cfg.Logger), state: semaphore.NewWeighted(wholeState)}
	for lane := range process.Lanes {
		queue := &l.queues[lane]
		queue.ready.L = &queue.mu
		l.running.Go(func() {
			l.work(queue, results)
			release(cfg, lane)
		})
	}
	return l
}

func release(cfg Config, lane process.Lane) {
	if holder, ok := cfg.Process.(process.Releaser); ok {
		if err := holder.Release(lane); err != nil {
			cfg.Logger.Warn("could not release what an unfinished job held", "cause", err)
		}
	}
}

func (l *lanes) add(job process.Job) { l.queues[job.Lane].add(job) }

// work returns only after stop.
func (l *lanes) work(queue *jobQueue, results *mailbox) {
	for jobs, open := queue.take(nil); open; jobs, open = queue.take(jobs) {
		for _, job := range jobs {
			if l.disk.stopped.Load() {
				return
			}
			if result := l.run(job); result != nil {
				results.post(result)
			}
		}
	}
}

func (l *lanes) run(job process.Job) process.Event {
	if job.Lane == process.LaneBulk {
		return job.Run(yieldingDisk{l.disk, runtime.Gosched})
	}
	if job.Lane == process.LaneState {
		_ = l.state.Acquire(context.Background(), wholeState) // only a context can fail it
		defer l.state.Release(wholeState)
	}
	return job.Run(l.disk)
}

func (l *lanes) inspect(ctx context.Context, turn sync.Locker, fn func()) error {
	if err := l.state.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.state.Release(1)
	turn.Lock()
	defer turn.Unlock()
	fn()
	return nil
}

// stop drops the queued jobs, and cuts the running ones off from the disk.
func (l *lanes) stop() {
	l.disk.stopped.Store(true)
	for lane := range l.queues {
		l.queues[lane].close()
	}
}

func (l *lanes) wait() {
	l.running.Wait()
	l.disk.close()
}

// A jobQueue has no bound of its own, because the loop may not wait: the process
// bounds how many jobs it has outstanding.
type jobQueue struct {
	mu     sync.Mutex
	ready  sync.Cond
	jobs   []process.Job
	closed bool
}

func (q *jobQueue) add(job process.Job) {
	q.mu.Lock()
	q.jobs = append(q.jobs, job)
	q.mu.Unlock()
	q.ready.Signal()
}

// take waits for jobs and swaps them for spent. It reports false after close.
func (q *jobQueue) take(spent []process.Job) ([]process.Job, bool) {
	clear(spent)
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.jobs) == 0 && !q.closed {
		q.ready.Wait()
	}
	jobs := q.jobs
	q.jobs = spent[:0]
	return jobs, !q.closed
}

func (q *jobQueue) close() {
	q.mu.Lock()
	q.closed, q.jobs = true, nil
	q.mu.Unlock()
	q.ready.Signal()
}
