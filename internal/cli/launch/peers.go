package launch

import (
	"slices"
	"strings"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/netflags"
)

// ownAddr returns where the other members dial this one.
func ownAddr(cfg *synod.Config) string {
	return cfg.Peers[slices.IndexFunc(cfg.Peers, func(p synod.Peer) bool { return p.Name == cfg.Name })].Addr
}

// warnIfUnreachable points out a likely slip. It is no error, as a proxy or a
// forwarded port may stand between the two addresses.
func warnIfUnreachable(cfg *synod.Config, listening []string) {
	own := ownAddr(cfg)
	port := own[strings.LastIndex(own, ":"):]
	if !slices.ContainsFunc(listening, func(addr string) bool { return strings.HasSuffix(addr, port) }) {
		cfg.Logger.Warn("other members will dial a port that this one does not listen on; check --listen-peer-urls",
			"advertised", own, "listening", strings.Join(listening, ","))
	}
}

// advertised returns the addresses that a flag lists, or else the fallback.
func advertised(flag, list string, fallback []netflags.Place) (places []netflags.Place, err error) {
	if places = fallback; list != "" {
		if places, err = netflags.ParseURLs(flag, list); err != nil {
			return nil, err
		}
	}
	for _, addr := range netflags.AddrsOf(places) {
		if !netflags.Dialable(addr) {
			return nil, command.Usagef("nobody could dial %s; set --%s to this member's own address and port", addr, flag)
		}
	}
	return places, nil
}

// founders returns the members of --initial-cluster, this one among them.
func (f *NodeFlags) founders(listening []netflags.Place) ([]synod.Peer, error) {
	const flag = "initial-advertise-peer-urls"
	if strings.Contains(f.advertisePeer, ",") {
		return nil, command.Usagef("--%s lists several, and a member has only one peer URL", flag)
	}
	if f.initialCluster == "" {
		if f.state.Value == "existing" || f.observer {
			return nil, command.Usagef("--initial-cluster-state existing needs --initial-cluster, to know whom to ask, and so does --observer")
		}
		own, err := advertised(flag, f.advertisePeer, listening[:1])
		if err != nil {
			return nil, err
		}
		return []synod.Peer{{Name: f.Name, Addr: own[0].Addr}}, nil
	}
	peers, err := ParseCluster(f.initialCluster)
	if err != nil {
		return nil, err
	}
	self := slices.IndexFunc(peers, func(p synod.Peer) bool { return p.Name == f.Name })
	if self < 0 && f.observer {
		own, err := advertised(flag, f.advertisePeer, listening[:1])
		if err != nil {
			return nil, err
		}
		return append(peers, synod.Peer{Name: f.Name, Addr: own[0].Addr}), nil
	}
	if self < 0 {
		return nil, command.Usagef("--initial-cluster does not list this member, %q; add it, correct --name, or give --observer", f.Name)
	}
	own, err := advertised(flag, f.advertisePeer, []netflags.Place{{Addr: peers[self].Addr}})
	if err == nil && own[0].Addr != peers[self].Addr {
		err = command.Usagef("--initial-cluster puts %q at %s, but --%s says %s", f.Name, peers[self].Addr, flag, own[0].Addr)
	}
	return peers, err
}

// ParseCluster reads the value of --initial-cluster.
func ParseCluster(list string) ([]synod.Peer, error) {
	var peers []synod.Peer
	for entry := range strings.SplitSeq(list, ",") {
		name, raw, found := strings.Cut(strings.TrimSpace(entry), "=")
		if !found || name == "" {
			return nil, command.Usagef("--initial-cluster has %q, which is not of the form NAME=URL", entry)
		}
		at, err := netflags.ParseURL("initial-cluster", raw)
		addr := at.Addr
		switch {
		case err != nil:
			return nil, err
		case !netflags.Dialable(addr):
			return nil, command.Usagef("--initial-cluster puts %q at %s, which nobody could dial", name, addr)
		case slices.ContainsFunc(peers, func(p synod.Peer) bool { return p.Name == name }):
			return nil, command.Usagef("--initial-cluster lists %q twice, and a member has only one peer URL", name)
		case slices.ContainsFunc(peers, func(p synod.Peer) bool { return p.Addr == addr }):
			return nil, command.Usagef("--initial-cluster puts two members at %s", addr)
		}
		peers = append(peers, synod.Peer{Name: name, Addr: addr})
	}
	return peers, nil
}
