package simcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/sim/demo/generals"
)

func newSimGenerals() *cobra.Command {
	var cfg generals.Config
	cmd := &cobra.Command{
		Use:   "generals",
		Short: "Search for traitors that defeat Lamport's oral-messages algorithm",
		Long: `Run OM(f), from "The Byzantine Generals Problem", among n generals of whom f are
traitors. It tries every strategy of the traitors where they are few, and otherwise
draws them from the seed. The loyal generals prevail if n > 3f. Otherwise it prints
the first defeat that it finds, and exits 1.`,
		Example: `  synod sim generals --nodes 4 --traitors 1
  synod sim generals --nodes 3 --traitors 1`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error { return runGenerals(cmd, cfg) },
	}
	flags := cmd.Flags()
	flags.IntVar(&cfg.Generals, "nodes", 4, fmt.Sprintf("the generals, commander included, from 2 to %d", generals.MaxGenerals))
	flags.IntVar(&cfg.Traitors, "traitors", 1, "how many of them are traitors")
	flags.Uint64Var(&cfg.Seed, "seed", 1, "the seed of the first strategy drawn; each further one has the next")
	flags.IntVar(&cfg.Runs, "runs", 0, "how many strategies to draw, if there are too many to try all (default up to 10000)")
	return cmd
}

func runGenerals(cmd *cobra.Command, cfg generals.Config) error {
	if cmd.Flags().Changed("runs") && cfg.Runs < 1 {
		return command.Usagef("--runs must be at least 1")
	}
	result, err := generals.Search(cfg)
	if err != nil {
		return command.Usagef("%v", err)
	}
	report := generalsReport{
		Nodes: cfg.Generals, Traitors: cfg.Traitors, Messages: result.Messages,
		Runs: result.Runs, Exhaustive: result.Exhaustive, Violations: []*generals.Story{},
	}
	if result.Defeat == nil {
		return command.Show(cmd, report)
	}
	report.Violations = append(report.Violations, result.Defeat)
	return errors.Join(command.Show(cmd, report), fmt.Errorf("the traitors violated %s", result.Defeat.Property))
}

type generalsReport struct {
	Nodes      int               `json:"nodes"`
	Traitors   int               `json:"traitors"`
	Messages   int               `json:"messages"`
	Runs       int               `json:"runs"`
	Exhaustive bool              `json:"exhaustive"`
	Violations []*generals.Story `json:"violations"`
}

func (r generalsReport) Text() string {
	head := fmt.Sprintf("OM(%d) among %d generals with %s: %s in each run.\n",
		r.Traitors, r.Nodes, command.CountOf(r.Traitors, "traitor"), command.CountOf(r.Messages, "message"))
	switch {
	case len(r.Violations) > 0 && r.Exhaustive:
		return head + fmt.Sprintf("Trying every strategy in turn, run %d is a counterexample.\n\n", r.Runs) + r.story(r.Violations[0])
	case len(r.Violations) > 0:
		return head + fmt.Sprintf("The strategy of seed %d is a counterexample.\n\n", r.Violations[0].Seed) + r.story(r.Violations[0])
	case r.Exhaustive:
		return head + fmt.Sprintf("Agreement and validity held against every strategy, in %s.\n", command.CountOf(r.Runs, "run"))
	case r.Nodes <= 3*r.Traitors:
		return head + fmt.Sprintf("No counterexample in %s, though with n <= 3f there is one; try more --runs.\n", command.CountOf(r.Runs, "run"))
	}
	return head + fmt.Sprintf("Agreement and validity held in %s, against strategies drawn from the seed.\n", command.CountOf(r.Runs, "run"))
}

func (r generalsReport) story(s *generals.Story) string {
	var b strings.Builder
	if slices.Contains(s.Traitors, 0) {
		b.WriteString("The commander, general 0, is a traitor.")
	} else {
		fmt.Fprintf(&b, "The commander, general 0, is loyal and orders %s.", s.Order)
	}
	fmt.Fprintf(&b, " Traitors: %s.\n", strings.Trim(fmt.Sprint(s.Traitors), "[]"))
	for _, m := range s.Messages {
		b.WriteString(retell(m))
	}
	if untold := r.Messages - len(s.Messages); untold > 0 {
		fmt.Fprintf(&b, "  ... and %d more, with %s in all\n", untold, command.CountOf(s.Lies, "lie"))
	}
	for _, d := range s.Decisions {
		fmt.Fprintf(&b, "Loyal general %d counts %d for attack and %d for retreat, and %ss", d.General, d.Attack, d.Retreat, d.Order)
		if d.Attack == d.Retreat {
			b.WriteString(", as on any tie")
		}
		b.WriteString(".\n")
	}
	if s.Property == generals.Agreement {
		return b.String() + "\nAgreement is violated: loyal lieutenants obey different orders.\n"
	}
	return b.String() + "\nValidity is violated: a loyal lieutenant disobeys a loyal commander.\n"
}

func retell(m generals.Message) string {
	round := len(m.Via)
	line := fmt.Sprintf(`  round %d: %d tells %d "`, round, m.Via[round-1], m.To)
	for _, general := range slices.Backward(m.Via[:round-1]) {
		line += fmt.Sprintf("%d said ", general)
	}
	line += m.Order.String() + `"`
	if m.Lie && round > 1 { // a commander has no truth to keep to
		line += "  (a lie)"
	}
	return line + "\n"
}
