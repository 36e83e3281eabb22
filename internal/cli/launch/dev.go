package launch

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/devcluster"
	"github.com/synod/synod/internal/host/lifecycle"
)

const maxDevNodes = 15

// DevFlags describe a whole cluster in one process.
type DevFlags struct {
	MemberFlags
	devcluster.Layout
	File devcluster.File
	noun string
}

// RegisterDev adds the flags of the layout to a command. file has the default directory.
func (f *DevFlags) RegisterDev(flags *pflag.FlagSet, w NodeWords, file devcluster.File) {
	f.File, f.noun = file, w.Noun
	say := strings.NewReplacer("member", w.Noun).Replace
	flags.SortFlags = false
	flags.IntVar(&f.Nodes, "nodes", 3, say("number of members; 4 for pbft"))
	flags.IntVar(&f.Port, "port", w.Port, say("first member's client port"))
	flags.StringVar(&f.File.Dir, "data-dir", file.Dir, say("`directory` for the members' data"))
}

// FitEngine takes the engine that was asked for, and unless --nodes was given, as many as it needs.
func (f *DevFlags) FitEngine(cmd *cobra.Command) {
	if f.Engine = f.Protocol.Value; !cmd.Flags().Changed("nodes") {
		f.Nodes = max(f.Nodes, EngineNamed(f.Engine).MinVoters)
	}
}

// CheckLayout returns an error unless a cluster can be laid out so.
func CheckLayout(l devcluster.Layout) error {
	kind, err := engines.Find(l.Engine)
	if err != nil {
		return err
	}
	if l.Nodes < kind.MinVoters || l.Nodes > maxDevNodes {
		return command.Usagef("--nodes is %d, and must be from %d to %d for %s", l.Nodes, kind.MinVoters, maxDevNodes, kind.Name)
	}
	if highest := math.MaxUint16 + 1 - 2*l.Nodes; l.Port < 1 || l.Port > highest {
		return command.Usagef("--port is %d, and must be from 1 to %d for %d members", l.Port, highest, l.Nodes)
	}
	return nil
}

// Bind opens the layout's ports. On a first run it saves fixed, but only after that,
// so a run that finds its port taken does not fix the port.
func (f *DevFlags) Bind(cmd *cobra.Command, dir *host.Dir, first bool, fixed any) ([]net.Listener, error) {
	if first {
		names, err := dir.List()
		if err != nil {
			return nil, err
		} else if len(slices.DeleteFunc(names, f.File.IsDraft)) > 0 {
			return nil, fmt.Errorf("%q holds files that %s did not make; choose another --data-dir", f.File.Dir, cmd.CommandPath())
		}
	}
	listeners, err := netflags.Listen("port", f.Addrs()...)
	if err == nil && first {
		if err = f.File.Save(fixed); err != nil {
			host.CloseAll(listeners)
		}
	}
	return listeners, err
}

// StartAll starts every node in g, on the listeners from Bind.
func (f *DevFlags) StartAll(g *lifecycle.Group, shared synod.Config, listeners []net.Listener, start StartFunc) error {
	g.OnStop(f.Logs.hush) // or each node would warn of those that stop before it
	return f.Start(f.File.Dir, shared, listeners, func(cfg synod.Config, client net.Listener) error {
		cfg.Logger = shared.Logger.With(f.noun, cfg.Name)
		return start(g, cfg, Ports{Clients: []net.Listener{client}})
	})
}

// DevCluster is what a cluster in one process prints once it is ready.
type DevCluster struct {
	Endpoints []string `json:"endpoints"`
	Dashboard string   `json:"dashboard"`
	DataDir   string   `json:"data_dir"`
}

// Cluster describes the cluster that has been started.
func (f *DevFlags) Cluster() DevCluster {
	c := DevCluster{Dashboard: f.Console, DataDir: f.File.Dir}
	for pair := range slices.Chunk(f.Addrs(), 2) {
		c.Endpoints = append(c.Endpoints, pair[0])
	}
	return c
}
