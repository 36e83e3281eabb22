package snapshotcmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/backup"
	"github.com/synod/synod/internal/kv/store"
)

type recoverFlags struct {
	seedFlags
	from                 []string
	save                 string
	dryRun, allowCorrupt bool
}

func newRecover() *cobra.Command {
	f := &recoverFlags{}
	cmd := &cobra.Command{
		Use:   "recover --from OLD-DIR... (--data-dir NEW-DIR | --save FILE)",
		Short: "Make a new cluster from the survivors of a lost majority",
		Long: `Make a new cluster from the stopped survivors of one that has lost its quorum for good.
Give --from for every directory that is left; none is changed. Their logs are merged,
with the writes that they never learnt to be decided.

By default the first survivor bootstraps a cluster of one, which others then join. For
several founders, as pbft needs, use --save and restore that file for each.`,
		Example: `  synod snapshot recover --from n1 --from n2 --dry-run
  synod snapshot recover --from n1 --from n2 --data-dir n1-new`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.from, "from", nil, "a survivor's data `directory`; give it once for each")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what would be kept, and write nothing")
	flags.StringVar(&f.save, "save", "", "write what was recovered to this `file`, as a backup")
	flags.BoolVar(&f.allowCorrupt, "allow-corrupt", false, "go on with the state of a survivor that is known to be corrupt")
	f.register(cmd, bump{Auto: true})
	return cmd
}

func (f *recoverFlags) run(cmd *cobra.Command) error {
	seed, err := f.check()
	for _, dir := range f.from {
		err = cmp.Or(err, backup.RefuseEtcds(dir))
	}
	if err != nil {
		return err
	}
	p := newByteProgress(cmd)
	found, st, err := backup.Recover(cmd.Context(), f.from, p.report)
	switch p.end(); {
	case errors.Is(err, synod.ErrQuarantined) && f.allowCorrupt:
		warnf(cmd, "%v", err)
	case errors.Is(err, synod.ErrQuarantined):
		return fmt.Errorf("%w; leave its directory out, or restore a backup, or add --allow-corrupt", err)
	case err != nil:
		return command.OrInterrupted(err)
	}
	warnOfCorruption(cmd, st.Peek().Raised(store.Corrupt))
	done := recovered{Survivor: survivorOf(found, st.Peek()), DryRun: f.dryRun}
	if f.save != "" && !f.dryRun {
		err := backup.SaveRecovered(f.save, found, st, p.report)
		if p.end(); err != nil {
			return fmt.Errorf("cannot save %q: %w", f.save, plainly(err))
		}
		done.Saved = f.save
	}
	if f.dataDir != "" && !f.dryRun {
		made, err := f.restore(cmd, backup.SuccessorOf(found, seed), st)
		if err != nil {
			return err
		}
		done.Made = &made
	}
	return command.Show(cmd, done)
}

func (f *recoverFlags) check() (synod.Seed, error) {
	switch {
	case len(f.from) == 0:
		return synod.Seed{}, command.Usagef("--from is required")
	case f.save == "-":
		return synod.Seed{}, checkTarget(f.save)
	case f.save != "" && f.liesInASurvivor(f.save):
		return synod.Seed{}, command.Usagef("--save must lie outside --from, which is never changed")
	case f.dataDir != "" && f.liesInASurvivor(f.dataDir):
		return synod.Seed{}, command.Usagef("--data-dir must lie outside --from, which is never changed")
	case f.dataDir != "":
		return f.plan()
	case f.save == "" && !f.dryRun:
		return synod.Seed{}, command.Usagef("give --data-dir, --save or --dry-run")
	}
	return synod.Seed{}, nil
}

func (f *recoverFlags) liesInASurvivor(path string) bool {
	return slices.ContainsFunc(f.from, func(dir string) bool { return backup.LiesWithin(path, dir) })
}

// A survivor is what was found in the old data directories, taken together.
type survivor struct {
	// Name is that of the first source.
	Name    string           `json:"name"`
	Sources []recoverySource `json:"sources"`
	Engine  string           `json:"engine"`
	Cluster string           `json:"cluster_id"`
	Members []string         `json:"members"`
	Term    uint64           `json:"term"`

	SnapshotSlot       uint64 `json:"snapshot_slot"`
	DecidedSlot        uint64 `json:"decided_slot"`
	LastSlot           uint64 `json:"last_slot"`
	UndecidedSlots     int    `json:"undecided_slots"`
	UndecidedCommands  int    `json:"undecided_commands"`
	MissingSlots       uint64 `json:"missing_slots"`
	SupersededCommands int    `json:"superseded_commands"`
	holdings
}

type recoverySource struct {
	Dir         string `json:"dir"`
	Name        string `json:"name"`
	DecidedSlot uint64 `json:"decided_slot"`
}

func survivorOf(r synod.Recovery, v *store.View) survivor {
	s := survivor{
		Name: r.Name, Engine: r.Engine, Cluster: fmt.Sprintf("%x", r.ClusterID), Term: r.Term,
		SnapshotSlot: r.SnapshotSlot, DecidedSlot: r.Decided, LastSlot: r.LastSlot,
		UndecidedSlots: r.Undecided, UndecidedCommands: r.UndecidedCommands, MissingSlots: r.LastSlot - r.Decided - uint64(r.Undecided),
		SupersededCommands: r.Superseded, holdings: holdingsOf(v),
	}
	for _, each := range r.Survivors {
		s.Sources = append(s.Sources, recoverySource{Dir: each.Dir, Name: each.Name, DecidedSlot: each.Decided})
	}
	s.Members = lists.Map(r.Members, func(m synod.Peer) string { return m.Name })
	return s
}

func (s survivor) rows() []fact {
	undecided := "nothing"
	if s.UndecidedSlots > 0 {
		undecided = fmt.Sprintf("%s in %s, kept, as the lost members may have acknowledged them",
			command.CountOf(s.UndecidedCommands, "command"), command.CountOf(s.UndecidedSlots, "slot"))
	}
	var facts []fact
	absent := slices.Clone(s.Members)
	for _, each := range s.Sources {
		facts = append(facts, fact{"survivor", fmt.Sprintf("%s in %s, decided through slot %d", each.Name, each.Dir, each.DecidedSlot)})
		absent = slices.DeleteFunc(absent, func(name string) bool { return name == each.Name })
	}
	facts = append(facts,
		fact{"not given", cmp.Or(strings.Join(absent, ", "), "no member")},
		fact{"cluster", fmt.Sprintf("%s (%s)", s.Cluster, s.Engine)},
		fact{"decided", fmt.Sprintf("through slot %d, kept", s.DecidedSlot)},
		fact{"undecided", undecided},
		fact{"may be lost", fmt.Sprintf("whatever was decided after slot %d and reached none of these survivors", s.DecidedSlot)})
	if s.MissingSlots > 0 {
		facts = append(facts, fact{"gaps", fmt.Sprintf("%s up to slot %d, which none of them holds", command.CountOf(int(s.MissingSlots), "slot"), s.LastSlot)})
	}
	if s.SupersededCommands > 0 {
		facts = append(facts, fact{"left out", command.CountOf(s.SupersededCommands, "command") +
			" that a later leader went on without; acknowledged only if a still later one went back"})
	}
	return append(facts, s.holdings.rows()...)
}

type recovered struct {
	Survivor survivor   `json:"survivor"`
	DryRun   bool       `json:"dry_run"`
	Saved    string     `json:"saved,omitempty"`
	Made     *seededDir `json:"made,omitempty"`
}

func (r recovered) Text() string {
	text := listFacts(r.Survivor.rows())
	if r.DryRun {
		text += "Nothing was written.\n"
	}
	if r.Saved != "" {
		text += fmt.Sprintf("Saved it to %s, for synod snapshot restore.\n", command.Printable(r.Saved))
	}
	if r.Made != nil {
		text += "\n" + listFacts(r.Made.rows()) + r.Made.advice()
	}
	return text
}
