package main

import (
	"cmp"
	"fmt"
	"slices"
)

// The verdicts, which the package comment describes.
const (
	killed    = "killed"
	changed   = "changed"
	silent    = "silent"
	same      = "same"
	unreached = "unreached"
	untried   = "untried"
)

// A fate is what became of a mutant.
type fate struct {
	Verdict string `json:"verdict"`
	// By and Trial are the kind and the name of the trial that killed it, or whose digest it first changed.
	By       string `json:"by,omitempty"`
	Trial    string `json:"trial,omitempty"`
	Failure  string `json:"failure,omitempty"`
	Property string `json:"property,omitempty"`
	Detail   string `json:"detail,omitempty"`
	// Differs counts, by kind, the trials of the baseline in which it would differ. Tried counts those that it met.
	Differs    map[string]int `json:"differs,omitempty"`
	Tried      map[string]int `json:"tried,omitempty"`
	CPUSeconds float64        `json:"cpu_seconds"`
}

// A judge decides the fates of mutants, which it knows by their numbers.
type judge struct {
	trials []*trial // that have their baselines
	tries  int      // of the search, for each mutant
	try    func(t *trial, mutant int) (outcome, error)
}

func (j judge) decide(mutant int) fate {
	f := fate{Verdict: unreached, Differs: map[string]int{}, Tried: map[string]int{}}
	var differing []*trial
	for _, t := range j.trials {
		if count := t.counts[mutant]; t.baseline.failure == "" && count.Reached > 0 {
			f.Verdict = same
			if count.Differed > 0 {
				f.Differs[t.kind]++
				differing = append(differing, t)
			}
		}
	}
	if len(differing) > 0 {
		f.Verdict = silent
	}
	for _, t := range j.order(differing, mutant) {
		o, err := j.confirmed(t, mutant)
		f.Tried[t.kind]++
		f.CPUSeconds += o.cpu.Seconds()
		switch {
		case err != nil:
			f.Verdict, f.Detail = untried, err.Error()
			return f
		case o.failure != "":
			f.Verdict, f.By, f.Trial = killed, t.kind, t.name
			f.Failure, f.Property, f.Detail = o.failure, o.property, fmt.Sprintf("%.300s", o.detail)
			return f
		case o.digest != t.baseline.digest && f.Verdict != changed:
			f.Verdict, f.By, f.Trial = changed, t.kind, t.name
		}
	}
	return f
}

// confirmed has a test fail twice, as only the search and the scripts are sure to repeat.
func (j judge) confirmed(t *trial, mutant int) (outcome, error) {
	first, err := j.try(t, mutant)
	if err != nil || t.kind != byTest || first.failure != failedCheck {
		return first, err
	}
	second, err := j.try(t, mutant)
	second.cpu += first.cpu
	return second, err
}

// order returns the trials that a mutant is to meet, of those in which it would differ.
func (j judge) order(differing []*trial, mutant int) []*trial {
	of := func(kind string) []*trial {
		return slices.DeleteFunc(slices.Clone(differing), func(t *trial) bool { return t.kind != kind })
	}
	runs, scripts, tests := of(bySearch), of(byScript), of(byTest)
	for _, list := range [][]*trial{scripts, tests} {
		slices.SortStableFunc(list, func(a, b *trial) int { return cmp.Compare(a.baseline.cpu, b.baseline.cpu) })
	}

	// The engines take turns, with equal shares of the tries. Each offers its likeliest seed first.
	slices.SortStableFunc(runs, func(a, b *trial) int { return cmp.Compare(b.counts[mutant].Differed, a.counts[mutant].Differed) })
	turn, offered := map[*trial]int{}, map[string]int{}
	for _, t := range runs {
		turn[t] = offered[t.engine]
		offered[t.engine] += t.cost
	}
	slices.SortStableFunc(runs, func(a, b *trial) int { return turn[a] - turn[b] })
	n := 0
	for spent := 0; n < len(runs) && spent < j.tries; n++ {
		spent += runs[n].cost
	}
	return slices.Concat(runs[:n], scripts, tests)
}
