package simcmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/sim/demo/flp"
)

func newSimFLP() *cobra.Command {
	var cfg flp.Config
	cmd := &cobra.Command{
		Use:   "flp",
		Short: "Keep Paxos from deciding, by delays alone",
		Long: `Run Synod's Paxos under a scheduler that loses no message and stops no member, but
delays each leader's accepts until a later ballot has begun. Nothing is decided for
as long as it keeps that up, as Fischer, Lynch and Paterson proved possible, and
nothing unsafe happens. Then it relents, and the members decide.`,
		Example: `  synod sim flp
  synod sim flp --ballots 10000 --nodes 5 --json`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error { return runFLP(cmd, cfg) },
	}
	flags := cmd.Flags()
	flags.IntVar(&cfg.Nodes, "nodes", 3, fmt.Sprintf("the members, from %d to %d", flp.MinNodes, flp.MaxNodes))
	flags.IntVar(&cfg.Ballots, "ballots", 100, fmt.Sprintf("how many ballots to thwart, from 1 to %d", flp.MaxBallots))
	flags.Uint64Var(&cfg.Seed, "seed", 1, "the seed of the run")
	return cmd
}

func runFLP(cmd *cobra.Command, cfg flp.Config) error {
	if err := cfg.Check(); err != nil {
		return command.Usagef("%v", err)
	}
	r := flp.Run(cfg, func() bool { return cmd.Context().Err() == nil })
	report := flpReport{
		Nodes: cfg.Nodes, Ballots: r.Thwarted, Delayed: r.Delayed, LongestDelay: r.LongestDelay.Seconds(),
		Undecided: r.RelentedAt.Seconds(), DecidedBefore: r.DecidedBefore, Value: r.Value, Simulated: r.DecidedAt.Seconds(),
		Violations: []flpViolation{}, Digest: fmt.Sprintf("%016x", r.Digest), result: r,
	}
	var err error
	if v := r.Violation; v != nil {
		report.Violations, err = append(report.Violations, flpViolation{cfg.Seed, v.Property, v.Detail}), v
	} else if r.Thwarted < cfg.Ballots {
		err = fmt.Errorf("interrupted after %d of %d ballots", r.Thwarted, cfg.Ballots)
	}
	return errors.Join(command.Show(cmd, report), err)
}

type flpReport struct {
	Nodes         int            `json:"nodes"`
	Ballots       int            `json:"ballots"`
	Delayed       int            `json:"delayed_messages"`
	LongestDelay  float64        `json:"longest_delay_seconds"`
	Undecided     float64        `json:"undecided_seconds"`
	DecidedBefore int            `json:"decided_before_relenting"`
	Value         string         `json:"value"`
	Simulated     float64        `json:"simulated_seconds"`
	Violations    []flpViolation `json:"violations"`
	Digest        string         `json:"digest"`

	result flp.Result
}

type flpViolation struct {
	Seed     uint64 `json:"seed"`
	Property string `json:"property"`
	Detail   string `json:"detail"`
}

func (r flpReport) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Paxos among %d members, each of which proposes its own name. None fails, and no message is lost.\n\n", r.Nodes)
	for _, reign := range r.result.First {
		fmt.Fprintf(&b, "%9.3fs  %s wins ballot %d, but its accepts arrive after a later prepare\n", reign.At.Seconds(), reign.Leader, reign.Ballot)
	}
	if untold := r.Ballots - len(r.result.First); untold > 0 {
		fmt.Fprintf(&b, "%10s  ... and %d more\n", "", untold)
	}
	if len(r.Violations) > 0 {
		return b.String()
	}
	fmt.Fprintf(&b, "%9.3fs  the scheduler relents, with %s decided in %s\n", r.Undecided, command.CountOf(r.DecidedBefore, "slot"), command.CountOf(r.Ballots, "ballot"))
	fmt.Fprintf(&b, "%9.3fs  every member has decided %q, in ballot %d\n", r.Simulated, r.Value, r.result.Last.Ballot)
	fmt.Fprintf(&b, "\nSafety held throughout. The scheduler delayed %s, by %.3fs at most.\n", command.CountOf(r.Delayed, "message"), r.LongestDelay)
	return b.String()
}
