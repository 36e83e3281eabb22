package snapshotcmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/kv/backup"
	"github.com/synod/synod/internal/kv/store"
)

// A bump is the value of --bump-revision: a number, or by default for a restore, "auto".
type bump backup.Bump

func (b *bump) Type() string { return "N" }

func (b *bump) String() string {
	if b.Auto {
		return "auto"
	}
	return strconv.FormatInt(b.By, 10)
}

func (b *bump) Set(text string) (err error) {
	if *b = (bump{Auto: text == "auto"}); !b.Auto {
		b.By, err = strconv.ParseInt(text, 0, 64)
	}
	if err != nil {
		return errors.New(`it is neither a number nor "auto"`)
	}
	return nil
}

// seedFlags are those of the commands that make a new cluster's data directory.
// Whatever they leave out is taken from synod serve, when it first runs there.
type seedFlags struct {
	dataDir, name, token          string
	initialCluster, advertisePeer string
	engine                        command.Choice
	bump                          bump
	markCompacted                 bool
}

func (f *seedFlags) register(cmd *cobra.Command, byDefault bump) {
	f.bump = byDefault
	f.engine = command.Choice{Allowed: engines.Names()}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.dataDir, "data-dir", "", "empty or new `directory` for the member's data (default NAME.synod, given --name)")
	flags.StringVar(&f.name, "name", "", "the member's name")
	flags.StringVar(&f.initialCluster, "initial-cluster", "", "the new cluster's founders, as `NAME=URL,...`")
	flags.StringVar(&f.advertisePeer, launch.AdvertisePeerFlag, "", "`URL` that other members dial; alone, it makes a cluster of one")
	flags.StringVar(&f.token, "initial-cluster-token", "", "the new cluster's token")
	flags.Var(&f.engine, "engine", "the new cluster's consensus protocol")
	flags.Var(&f.bump, "bump-revision", "move the revision on by this much, and compact all before it; 0 keeps the history, and auto goes past every earlier cluster")
	flags.BoolVar(&f.markCompacted, "mark-compacted", false, "accepted as by etcdutl; a bump always compacts")
}

// plan checks the flags and the directory, before any long work begins.
func (f *seedFlags) plan() (seed synod.Seed, err error) {
	if f.name != "" {
		if f.dataDir, err = command.DataDirOf(f.dataDir, f.name, launch.StoreWords.DirSuffix); err != nil {
			return seed, err
		}
	}
	switch {
	case f.dataDir == "":
		return seed, command.Usagef("--data-dir is required")
	case f.bump.By < 0:
		return seed, command.Usagef("--bump-revision is %d, and must not be negative", f.bump.By)
	case f.markCompacted && f.bump == bump{}:
		return seed, command.Usagef("--mark-compacted needs a --bump-revision above 0")
	}
	seed = synod.Seed{Name: f.name, Engine: f.engine.Value, Token: f.token}
	if seed.Peers, err = f.initialPeers(); err != nil {
		return seed, err
	}
	return seed, backup.CheckVacant(f.dataDir)
}

func (f *seedFlags) initialPeers() ([]synod.Peer, error) {
	peers, err := launch.ParseCluster(f.initialCluster)
	switch {
	case err != nil:
		return nil, err
	case len(peers) > 0 && f.name != "" && launch.IndexOf(peers, f.name) < 0:
		return nil, command.Usagef("--initial-cluster does not list this member, %q; add it, or correct --name", f.name)
	case f.advertisePeer == "":
		return peers, nil
	case f.name == "":
		return nil, command.Usagef("--initial-advertise-peer-urls needs --name")
	}
	own, err := netflags.ParseURLs(launch.AdvertisePeerFlag, f.advertisePeer)
	if err != nil {
		return nil, err
	}
	return launch.WithSelf(peers, synod.Peer{Name: f.name, Addr: endpoint.Preferred(own).Addr})
}

// restore changes the store, and writes it to the data directory.
func (f *seedFlags) restore(cmd *cobra.Command, seed synod.Seed, st *store.Store) (seededDir, error) {
	p := newByteProgress(cmd)
	digest, err := backup.Restore(f.dataDir, seed, st, backup.Bump(f.bump), p.report)
	p.end()
	if _, tooLarge := errors.AsType[backup.BumpError](err); tooLarge {
		return seededDir{}, command.Usagef("--bump-revision is too large: %v", err)
	} else if err != nil {
		return seededDir{}, command.OrInterrupted(err)
	}
	view := st.Peek()
	if quota := view.Quota(); quota > 0 && view.Bytes() > quota {
		warnf(cmd, "the data takes %s, so start the members with a --quota-backend-bytes above that", humanize.IBytes(uint64(view.Bytes())))
	}
	made := seededDir{DataDir: f.dataDir, holdings: holdingsOf(view), AutoRevision: f.bump.Auto, State: fmt.Sprintf("%.8x", digest)}
	for _, peer := range seed.Peers {
		made.Founders = append(made.Founders, peer.Name)
	}
	return made, nil
}

// A seededDir is a data directory that is ready to bootstrap a cluster.
type seededDir struct {
	DataDir string `json:"data_dir"`
	holdings
	// AutoRevision says that the revision will be moved on further, at bootstrap.
	AutoRevision bool `json:"auto_revision,omitempty"`
	// State is a short digest, which is the same on founders that will agree.
	State    string   `json:"state"`
	Founders []string `json:"founders,omitempty"`
}

func (d seededDir) rows() []fact {
	founders := "as given to synod serve"
	if len(d.Founders) > 0 {
		founders = strings.Join(d.Founders, ", ")
	}
	held := d.holdings.rows()
	if d.AutoRevision {
		held[0].value, held[1].value = "set from the clock when the cluster forms, above any that was used before", "from that revision"
	}
	return slices.Concat([]fact{{"data directory", d.DataDir}}, held, []fact{{"state", d.State}, {"founders", founders}})
}

func (d seededDir) advice() string {
	if len(d.Founders) == 1 {
		return fmt.Sprintf("Start %s on this directory with synod serve. It founds a cluster of one, which others can join.\n", command.Printable(d.Founders[0]))
	}
	return "Give every founder a directory with this same state, and start each with synod serve.\n"
}
