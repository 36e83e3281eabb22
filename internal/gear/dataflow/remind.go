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

func (n *Node) remindLater() {
	if n.remindAt == process.Never {
		n.remindAt = n.now.Add(n.cfg.Patience)
	}
}

// remind logs why gears have waited too long: once, and once more if a near miss
// turns up later. A standing gear is meant to wait, so it needs the near miss.
func (n *Node) remind() {
	n.remindAt = process.Never
	late := func(since process.Time, said reminder) bool {
		n.remindAt = n.now.Add(n.cfg.Patience / 2)
		return n.now.Sub(since) >= n.cfg.Patience && said != saidWithHint
	}
	var waits []wait
	for _, t := range n.tasks {
		if t.state != Started && t.state != Ready && late(t.since, t.said) {
			waits = append(waits, wait{said: &t.said, task: t})
		}
	}
	for _, l := range n.links {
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
	here := &Snapshot{Parts: []Part{n.record(false).Part}}
	for range min(len(waits), maxReminders) {
		n.reminded++
		n.explainWait(here, waits[n.reminded%len(waits)])
	}
}

// A wait is that of a task or of a guest.
type wait struct {
	said  *reminder
	task  *task
	guest *claim
}

func (n *Node) explainWait(here *Snapshot, w wait) {
	var lines []string
	level, c := saidPlainly, w.guest
	quiet := c != nil // its home has logged that it waits
	if t := w.task; t != nil {
		g := n.describe(t)
		if t.state == Blocked {
			p := t.Puts[t.next]
			g.Awaits = []Spot{{cmp.Or(n.labels[p.To], p.To, n.cfg.Name), p.Key}}
		} else if i := slices.IndexFunc(t.sites, func(s *site) bool { return s.link == nil }); i >= 0 {
			c = &t.sites[i].claim
		}
		if line := here.explainGear(n.cfg.Name, g); line != "" {
			lines = append(lines, line)
		}
		quiet = t.Gear.Standing && t.state == Waiting
	}
	for _, lack := range n.lacks(c) {
		lines = append(lines, here.explainLack(n.cfg.Name, lack))
		if here.hint(Spot{n.cfg.Name, lack.Key}, lack.Home) != "" {
			level = saidWithHint
		}
	}
	if len(lines) == 0 || level <= *w.said || quiet && level != saidWithHint {
		return
	}
	*w.said = level
	for _, line := range lines {
		n.out.Log(slog.LevelWarn, line)
	}
}

// lacks lists what a claim, which may be nil, finds too little of.
func (n *Node) lacks(c *claim) (lacks []Lack) {
	if c == nil {
		return nil
	}
	for _, w := range c.wants {
		if w.first && c.needs(w.queue) > w.queue.values.len() {
			lacks = append(lacks, n.lack(c, w.queue))
		}
	}
	return lacks
}

func (n *Node) lack(c *claim, q *queue) Lack {
	return Lack{n.nameOf(c.home), c.gear, q.key, q.values.len(), c.needs(q)}
}
