package dataflow

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/process"
)

// maxReminders is how many waits are looked into each time.
const maxReminders = 16

// A reminder is what has been logged of one wait.
type reminder uint8

const (
	saidNothing reminder = iota
	saidPlainly
	saidWithHint
)

// A reminderTimer is set by whatever begins to wait.
type reminderTimer struct {
	*env
	at process.Time
}

func (rt *reminderTimer) set() {
	if rt.at == process.Never {
		rt.at = rt.now.Add(rt.cfg.WarnAfter)
	}
}

// reminders looks into long waits.
type reminders struct {
	*env
	scheduler  *scheduler
	neighbours *neighbours
	timer      *reminderTimer
	record     func(values bool) recorder

	reminded int
}

// remind logs why gears have waited too long: once, and once more if a near miss
// turns up later. A standing gear is meant to wait, so it needs the near miss.
func (rm *reminders) remind() {
	rm.timer.at = process.Never
	late := func(since process.Time, said reminder) bool {
		rm.timer.at = rm.now.Add(rm.cfg.WarnAfter / 2)
		return rm.now.Sub(since) >= rm.cfg.WarnAfter && said != saidWithHint
	}
	var waits []wait
	for _, t := range rm.scheduler.tasks {
		if t.state != Started && t.state != Ready && late(t.since, t.said) {
			waits = append(waits, wait{said: &t.said, task: t})
		}
	}
	for _, l := range rm.neighbours.links {
		for _, id := range slices.Sorted(maps.Keys(l.guests)) {
			if c := l.guests[id]; late(c.since, c.said) {
				waits = append(waits, wait{said: &c.said, guest: c})
			}
		}
	}
	if len(waits) == 0 {
		return
	}
	// They take turns, so that a crowd with nothing to say hides nobody.
	here := &Snapshot{Parts: []Part{rm.record(false).Part}}
	for range min(len(waits), maxReminders) {
		rm.reminded++
		rm.explainWait(here, waits[rm.reminded%len(waits)])
	}
}

// A wait is that of a task or of a guest.
type wait struct {
	said  *reminder
	task  *task
	guest *claim
}

func (rm *reminders) explainWait(here *Snapshot, w wait) {
	var lines []string
	level, c := saidPlainly, w.guest
	quiet := c != nil // its home has logged that it waits
	if t := w.task; t != nil {
		g := t.describe(rm.now)
		if t.state == Blocked {
			p := t.Puts[t.next]
			g.Awaits = []Spot{{cmp.Or(rm.neighbours.labels[p.To], p.To, rm.cfg.Name), p.Key}}
		} else if i := slices.IndexFunc(t.sites, func(s *site) bool { return s.link == nil }); i >= 0 {
			c = &t.sites[i].claim
		}
		if line := here.explainGear(rm.cfg.Name, g); line != "" {
			lines = append(lines, line)
		}
		quiet = t.Gear.Standing && t.state == Waiting
	}
	for _, lack := range c.lacks() {
		lines = append(lines, here.explainLack(rm.cfg.Name, lack))
		if here.hint(Spot{rm.cfg.Name, lack.Key}, lack.Home) != "" {
			level = saidWithHint
		}
	}
	if len(lines) == 0 || level <= *w.said || quiet && level != saidWithHint {
		return
	}
	*w.said = level
	for _, line := range lines {
		rm.out.Log(slog.LevelWarn, line)
	}
}

// lacks lists what a claim, which may be nil, finds too little of.
func (c *claim) lacks() (lacks []Lack) {
	if c == nil {
		return nil
	}
	for _, w := range c.wants {
		if w.first && c.needs(w.queue) > w.queue.values.len() {
			lacks = append(lacks, c.lack(w.queue))
		}
	}
	return lacks
}

func (c *claim) lack(q *queue) Lack {
	return Lack{c.homeName, c.gear, q.key, q.values.len(), c.needs(q)}
}
