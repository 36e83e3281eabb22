package dataflow

import (
	"fmt"
	"slices"
	"strings"
)

// maxLines is how many lines of each sort an explanation has.
const maxLines = 100

// Explain says who waits for which key where, and where the values are. Standing
// gears come after the others, since their waiting is no deadlock.
func (s *Snapshot) Explain() []string {
	var waits, standing, values lines
	meantToWait := s.standing()
	for _, p := range s.Parts {
		for _, lack := range p.Lacks {
			group := &waits
			if meantToWait[[2]string{lack.Home, lack.Gear}] {
				group = &standing
			}
			group.add(func() string { return s.explainLack(p.Node, lack) })
		}
		for _, g := range p.Gears {
			if line := s.explainGear(p.Node, g); line != "" {
				waits.add(func() string { return line })
			}
		}
		for _, h := range p.Holdings {
			if h.Place != InGear {
				values.add(func() string { return p.Node + ": " + s.explainHolding(h) })
			}
		}
	}
	return slices.Concat(waits.all(), standing.all(), values.all())
}

// standing says of each home and name whether all such gears that wait are standing ones.
func (s *Snapshot) standing() map[[2]string]bool {
	all := map[[2]string]bool{}
	for _, p := range s.Parts {
		for _, g := range p.Gears {
			id := [2]string{p.Node, g.Name}
			if others, seen := all[id]; g.State == Waiting {
				all[id] = g.Standing && (others || !seen)
			}
		}
	}
	return all
}

// lines makes only the lines that will be shown, as the search for a hint is slow.
type lines struct {
	kept    []string
	dropped int
}

func (l *lines) add(line func() string) {
	if len(l.kept) < maxLines {
		l.kept = append(l.kept, line())
	} else {
		l.dropped++
	}
}

func (l *lines) all() []string {
	if l.dropped > 0 {
		return append(l.kept, fmt.Sprintf("and %d more", l.dropped))
	}
	return l.kept
}

func (s *Snapshot) explainLack(node string, lack Lack) string {
	what := where(Spot{node, lack.Key}, lack.Home)
	if lack.Needs > 1 {
		what = fmt.Sprintf("%d values of %s, which holds %d", lack.Needs, what, lack.Has)
	}
	return fmt.Sprintf("%s: gear %q waits for %s%s", lack.Home, lack.Gear, what, s.hint(Spot{node, lack.Key}, lack.Home))
}

// explainGear returns nothing for a gear whose lacks tell all.
func (s *Snapshot) explainGear(home string, g GearState) string {
	who := fmt.Sprintf("%s: gear %q", home, g.Name)
	if g.Name == "" {
		who = home + ": a put from outside"
	}
	switch {
	case g.State == Started:
		return who + " is running"
	case g.State == Ready:
		return who + " waits for a worker"
	case len(g.Awaits) == 0:
		return ""
	case g.State == Blocked:
		return who + " waits for room in " + where(g.Awaits[0], home)
	case g.State == Reserving:
		return who + " is reserving its inputs, and waits for " + where(g.Awaits[0], home)
	}
	for _, spot := range g.Awaits {
		if !slices.ContainsFunc(s.Parts, func(p Part) bool { return p.Node == spot.Node }) {
			return who + " waits for " + where(spot, home) + s.hint(spot, home)
		}
	}
	return ""
}

func (s *Snapshot) explainHolding(h Holding) string {
	switch {
	case h.Place == Reserved:
		return fmt.Sprintf("%q is reserved by gear %q of %s", h.Key, h.Gear, h.Node)
	case h.Place == InFlight:
		return fmt.Sprintf("%q has %s in flight from %s", h.Key, countValues(h.Count), h.Node)
	case h.Place == NoRoom:
		return fmt.Sprintf("%q has %s from %s waiting for room", h.Key, countValues(h.Count), h.Node)
	case s.Verdict.Stable() && h.leftOver():
		return fmt.Sprintf("%q holds %s that no gear will ever take", h.Key, countValues(h.Count))
	}
	return fmt.Sprintf("%q holds %s", h.Key, countValues(h.Count))
}

// where names a queue to a reader at home.
func where(spot Spot, home string) string {
	if spot.Node == home {
		return fmt.Sprintf("%q", spot.Key)
	}
	return fmt.Sprintf("%q at %s", spot.Key, spot.Node)
}

func countValues(count int) string {
	if count == 1 {
		return "1 value"
	}
	return fmt.Sprint(count, " values")
}

// hint names the queue that may have been meant: the one with values whose key is
// nearest, at the wanted node if there is one.
func (s *Snapshot) hint(wanted Spot, home string) (hint string) {
	best := -1
	for _, p := range s.Parts {
		for _, h := range p.Holdings {
			spot := Spot{p.Node, h.Key}
			if h.Place != Queued || spot == wanted {
				continue
			}
			score, near := nearMiss(wanted.Key, h.Key)
			if p.Node != wanted.Node {
				score += MaxName
			}
			if near && (best < 0 || score < best) {
				best, hint = score, fmt.Sprintf("; %s holds %s", where(spot, home), countValues(h.Count))
			}
		}
	}
	return hint
}

// Summary gives the verdict in a few words.
func (s *Snapshot) Summary() string {
	switch s.Verdict {
	case Unknown:
		return "in part only, as " + s.Aborted
	case Idle:
		for _, p := range s.Parts {
			if !p.Sealed {
				return fmt.Sprintf("idle, but %s is not sealed, so values may yet come from outside", p.Node)
			}
		}
	}
	return string(s.Verdict)
}

// nearMiss returns how many slips of the hand lie between two keys, and whether that
// is few enough for one to be meant as the other. Case counts for nothing.
func nearMiss(a, b string) (slips int, near bool) {
	x, y := []rune(strings.ToLower(a)), []rune(strings.ToLower(b))
	allowed := min(max(len(x), len(y))/3, 2)
	if max(len(x)-len(y), len(y)-len(x)) > allowed {
		return 0, false
	}
	slips = editDistance(x, y)
	return slips, slips <= allowed
}

// editDistance counts insertions, deletions, replacements and swaps of adjacent letters.
func editDistance(x, y []rune) int {
	older, old, row := make([]int, len(y)+1), make([]int, len(y)+1), make([]int, len(y)+1)
	for j := range row {
		row[j] = j
	}
	for i := range x {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range y {
			replace := old[j]
			if x[i] != y[j] {
				replace++
			}
			row[j+1] = min(replace, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && x[i] == y[j-1] && x[i-1] == y[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(y)]
}
