package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/synod/synod/internal/testing/testcluster"
)

// members measures puts to clusters of each size.
func (s *scaling) members(ctx context.Context) error {
	found := results{}
	for round := 1; round <= s.rounds; round++ {
		for _, n := range s.memberCounts {
			for _, system := range inTurn(s.systems, round) {
				err := s.withRig(ctx, testcluster.Config{System: system, Size: int(n)}, roundLabel(round)+"-of-"+digits(n), func(r rig) error {
					for _, w := range []workload{putLeader, putOne} {
						m, err := r.run(ctx, w)
						if err != nil {
							return err
						}
						found.addReading(r.system, digits(n)+w.name, m)
					}
					return nil
				})
				if err != nil {
					return err
				}
			}
		}
	}
	var rows []row
	var bars []bar
	for _, n := range s.memberCounts {
		many := digits(n) + putLeader.name
		rows = append(rows,
			row{fmt.Sprintf("**%d members**, puts per second", n), many + rateSuffix, nil},
			row{"p99, ms", many + p99Suffix, nil},
			row{"CPU of all servers per put, µs", many + cpuSuffix, nil},
			row{"one caller's put, p50, ms", digits(n) + putOne.name + p50Suffix, nil})
		bars = append(bars, s.sideBySide(found, digits(n)+" members", many+rateSuffix)...)
	}
	return errors.Join(
		s.show(fmt.Sprintf("Puts by %d callers to the leader; medians of %d rounds of %v. All members share the machine.\n\n", s.callers, s.rounds, s.duration)+s.againstEtcd(found, rows)),
		s.charts.bars("members", "Larger clusters", "puts per second", bars))
}
