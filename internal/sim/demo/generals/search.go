package generals

import (
	"fmt"
	"math/rand/v2"
)

// Limits of a search. The messages of one battle grow as n to the power f+1.
const (
	MaxGenerals = 16
	// MaxMessages bounds one battle. It allows 16 generals with 5 traitors.
	MaxMessages = 4_000_000
	// MaxWork bounds the messages of all the runs that are asked for.
	MaxWork = 1 << 28

	usualWork = 1 << 24 // bounds an exhaustive search, and the default runs
	usualRuns = 10_000
)

// Config describes a search.
type Config struct {
	Generals, Traitors int
	// If there are too many strategies to try all, run i draws one from Seed+i.
	Seed uint64
	// Runs is how many to draw. Zero is as many as take a moment.
	Runs int
}

// A Result is what a search found.
type Result struct {
	Messages   int // in one battle
	Runs       int
	Exhaustive bool   // strategies were tried in turn, and not drawn
	Defeat     *Story // the first; nil if both properties held in every run
}

// Search runs OM(Traitors) against one strategy after another until one wins.
func Search(cfg Config) (Result, error) {
	if err := cfg.check(); err != nil {
		return Result{}, err
	}
	r := Result{Messages: messages(cfg.Generals, cfg.Traitors)}
	plots := cfg.plots()
	if r.Exhaustive = fewEnough(plots, r.Messages); r.Exhaustive {
		r.tryAll(plots)
		return r, nil
	}
	if cfg.Runs == 0 {
		cfg.Runs = min(usualRuns, usualWork/r.Messages)
	}
	for ; r.Runs < cfg.Runs && r.Defeat == nil; r.Runs++ {
		seed := cfg.Seed + uint64(r.Runs)
		if p, say := draw(plots, seed); p.fight(say, nil) != "" {
			p, say = draw(plots, seed)
			r.Defeat = p.tell(say, seed)
		}
	}
	return r, nil
}

func (cfg Config) check() error {
	n, f := cfg.Generals, cfg.Traitors
	switch {
	case n < 2 || n > MaxGenerals:
		return fmt.Errorf("there must be from 2 to %d generals", MaxGenerals)
	case f < 0 || f > n-2:
		return fmt.Errorf("%d generals may have from 0 to %d traitors, as it takes two loyal ones to disagree", n, n-2)
	case messages(n, f) > MaxMessages:
		return fmt.Errorf("OM(%d) among %d generals sends over %d messages, which is the limit; choose fewer", f, n, MaxMessages)
	case cfg.Runs < 0 || cfg.Runs > MaxWork/messages(n, f):
		return fmt.Errorf("OM(%d) among %d generals may be run at most %d times", f, n, MaxWork/messages(n, f))
	}
	return nil
}

// messages returns (n-1) + (n-1)(n-2) + ... to m+1 terms, or some number over the limit.
func messages(n, m int) (total int) {
	for round, sent := 0, 1; round <= m && total <= MaxMessages; round++ {
		sent *= n - 1 - round
		total += sent
	}
	return total
}

// plots returns the ways to begin that differ by more than the lieutenants' numbers.
func (cfg Config) plots() []plot {
	n, f := cfg.Generals, cfg.Traitors
	last := func(count int) set { return only(n) - only(n-count) }
	plots := []plot{{n, last(f), Attack}, {n, last(f), Retreat}}
	if f > 0 {
		plots = append(plots, plot{n, only(0) | last(f-1), Attack})
	}
	return plots
}

// choices counts the messages from traitors to loyal generals.
func (p plot) choices() (count int) {
	p.fight(func(_ int, truth Order) Order { count++; return truth }, nil)
	return count
}

func fewEnough(plots []plot, messages int) bool {
	left := usualWork / messages
	for _, p := range plots {
		choices := p.choices()
		if left>>choices == 0 {
			return false
		}
		left -= 1 << choices
	}
	return true
}

func (r *Result) tryAll(plots []plot) {
	for _, p := range plots {
		for lies := range uint64(1) << p.choices() {
			if r.Runs++; p.fight(lying(lies), nil) != "" {
				r.Defeat = p.tell(lying(lies), 0)
				return
			}
		}
	}
}

// lying returns the strategy that lies at its i'th chance if bit i is set.
func lying(lies uint64) strategy {
	return func(_ int, truth Order) Order {
		lie := lies&1 != 0
		lies >>= 1
		return truth != Order(lie)
	}
}

// draw returns a plot and a strategy. Lies that are tossed one by one cancel out in
// a majority, so the traitors also keep to one line, with everyone or with each.
func draw(plots []plot, seed uint64) (plot, strategy) {
	random := rand.New(rand.NewPCG(seed, 0))
	p := plots[random.IntN(len(plots))]
	lines := []func(truth Order) Order{
		func(Order) Order { return Attack },
		func(Order) Order { return Retreat },
		func(truth Order) Order { return !truth },
		func(Order) Order { return random.IntN(2) == 0 },
	}
	var lineWith [MaxGenerals]int
	line, united := random.IntN(len(lines)), random.IntN(2) == 0
	for general := range lineWith {
		if !united {
			line = random.IntN(len(lines))
		}
		lineWith[general] = line
	}
	return p, func(to int, truth Order) Order { return lines[lineWith[to]](truth) }
}
