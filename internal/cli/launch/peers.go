package launch

import (
	"slices"
	"strings"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/netflags"
)

// AdvertisePeerFlag names the URL that the other members dial.
const AdvertisePeerFlag = "initial-advertise-peer-urls"

// warnIfUnreachable points out a likely slip. It is no error, as a proxy or a
// forwarded port may stand between the two addresses.
func warnIfUnreachable(cfg *synod.Config, listening []string) {
	own := cfg.Peers[IndexOf(cfg.Peers, cfg.Name)].Addr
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

// initialPeers returns the members of --initial-cluster, this one among them.
func (f *NodeFlags) initialPeers(listening []netflags.Place) ([]synod.Peer, error) {
	if strings.Contains(f.advertisePeer, ",") {
		return nil, command.Usagef("--%s lists several, and a member has only one peer URL", AdvertisePeerFlag)
	}
	peers, err := ParseCluster(f.initialCluster)
	fallback := listening[:1]
	switch self := IndexOf(peers, f.Name); {
	case err != nil:
		return nil, err
	case self >= 0:
		fallback = []netflags.Place{{Addr: peers[self].Addr}}
	case len(peers) == 0 && (f.state.Value == "existing" || f.observer):
		return nil, command.Usagef("--initial-cluster-state existing needs --initial-cluster, to know whom to ask, and so does --observer")
	case len(peers) > 0 && !f.observer:
		return nil, command.Usagef("--initial-cluster does not list this member, %q; add it, correct --name, or give --observer", f.Name)
	}
	own, err := advertised(AdvertisePeerFlag, f.advertisePeer, fallback)
	if err != nil {
		return nil, err
	}
	return WithSelf(peers, synod.Peer{Name: f.Name, Addr: own[0].Addr})
}

// IndexOf returns the place of the peer with a name, or -1.
func IndexOf(peers []synod.Peer, name string) int {
	return slices.IndexFunc(peers, func(p synod.Peer) bool { return p.Name == name })
}

// WithSelf adds this member to those of --initial-cluster, or checks that they have its address.
func WithSelf(peers []synod.Peer, self synod.Peer) ([]synod.Peer, error) {
	switch i := IndexOf(peers, self.Name); {
	case i < 0:
		return append(peers, self), nil
	case peers[i].Addr != self.Addr:
		return nil, command.Usagef("--initial-cluster puts %q at %s, but --%s says %s", self.Name, peers[i].Addr, AdvertisePeerFlag, self.Addr)
	}
	return peers, nil
}

// ParseCluster reads the value of --initial-cluster, which may be empty.
func ParseCluster(list string) (peers []synod.Peer, err error) {
	if list == "" {
		return nil, nil
	}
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
		case IndexOf(peers, name) >= 0:
			return nil, command.Usagef("--initial-cluster lists %q twice, and a member has only one peer URL", name)
		case slices.ContainsFunc(peers, func(p synod.Peer) bool { return p.Addr == addr }):
			return nil, command.Usagef("--initial-cluster puts two members at %s", addr)
		}
		peers = append(peers, synod.Peer{Name: name, Addr: addr})
	}
	return peers, nil
}
