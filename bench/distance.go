package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	tripsSuffix = "/trips"
	// pipelined bounds a put, in round trips, while others are in flight. A leader that
	// waited for one batch before it sent the next would need about two.
	pipelined = 1.5
)

// distance measures puts to the leader of members that are a round trip apart. The callers are beside it.
func (s *scaling) distance(ctx context.Context) error {
	found, crowds := results{}, slices.Compact([]int{1, max(1, s.callers/8), s.callers})
	for round := 1; round <= s.rounds; round++ {
		for _, system := range inTurn(s.systems, round) {
			err := s.withDistantRig(ctx, system, roundLabel(round), func(r rig) error {
				for _, callers := range crowds {
					r.callers = callers
					m, err := r.run(ctx, workload{name: "put-" + digits(callers)})
					if err != nil {
						return err
					}
					if m.quantile(0) < s.roundTrip {
						return fmt.Errorf("a put took %v, which is less than a round trip", m.quantile(0))
					}
					found.addReading(r.system, digits(callers), m)
					found.add(r.system, digits(callers)+tripsSuffix, m.ms(0.5)/milliseconds(s.roundTrip))
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	var rows []row
	var bars []bar
	for _, callers := range crowds {
		name := digits(callers)
		rows = append(rows,
			row{"**callers: " + name + "**, puts per second", name + rateSuffix, nil},
			row{"p50, ms", name + p50Suffix, nil},
			row{"p50, in round trips", name + tripsSuffix, nil},
			row{"p99, ms", name + p99Suffix, nil})
		if callers == max(1, s.callers/8) { // so few that the processor does not limit them
			rows[len(rows)-2].target = under(pipelined, "")
		}
		bars = append(bars, s.sideBySide(found, "callers: "+name, name+rateSuffix)...)
	}
	title := fmt.Sprintf("Three members, a round trip of %v apart", s.roundTrip)
	return errors.Join(
		s.show(fmt.Sprintf("%s, with the callers beside the leader; medians of %d rounds of %v.\n"+
			"Without pipelining, a put among others would take about two round trips.\n\n", title, s.rounds, s.duration)+s.againstEtcd(found, rows)),
		s.charts.bars("distance", title, "puts per second", bars))
}

// withDistantRig calls f with three members that reach each other through delaying proxies.
func (s *scaling) withDistantRig(ctx context.Context, system testcluster.System, label string, f func(rig) error) error {
	var stops []func()
	defer func() {
		for _, stop := range stops {
			stop()
		}
	}()
	delay := func(advertised, listening string) error {
		stop, err := startDelayer(ctx, advertised, listening, s.roundTrip/2)
		if err == nil {
			stops = append(stops, stop)
		}
		return err
	}
	return s.withRig(ctx, testcluster.Config{System: system, Size: 3, Relay: delay}, label, f)
}
