package compare

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/internal/testing/testcluster"
)

// These systems are Synod's binary, run in other ways.
const (
	paxos  = "paxos"
	pbft   = "pbft"
	single = "single"
)

// clusterOf returns the cluster in which a system is compared.
func clusterOf(system testcluster.System) testcluster.Config {
	cfg := map[string]testcluster.Config{paxos: {Engine: paxos}, pbft: {Size: 4, Engine: pbft}, single: {Size: 1}}[system.Name]
	cfg.System, cfg.Size = system, cmp.Or(cfg.Size, 3)
	return cfg
}

// rival reports whether a system is one of the two that the targets compare.
func rival(system string, _ bool) bool { return system == rig.Synod || system == rig.Etcd }

func takesSteady(system string, sideRound bool) bool {
	return sideRound || !slices.Contains([]string{paxos, pbft, single}, system)
}

func failsOver(system string, sideRound bool) bool {
	return sideRound && !slices.Contains([]string{single, rig.Nothing, rig.Release}, system)
}

func (s settings) build(name, dir string) (testcluster.System, error) {
	switch {
	case name == rig.Nothing:
		self, err := os.Executable()
		return testcluster.System{Name: name, Binary: self, Args: []string{name}}, err
	case name == rig.Release && s.releaseBinary != "":
		return testcluster.System{Name: name, Binary: s.releaseBinary, Args: []string{"serve"}}, nil
	case name == rig.Release:
		source := filepath.Join(dir, name)
		if err := os.Mkdir(source, 0o700); err != nil {
			return testcluster.System{}, err
		}
		return testcluster.Release(s.release, source)
	}
	return rig.Build(name, dir)
}
