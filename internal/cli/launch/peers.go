package launch

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/discovery"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/host"
)

// AdvertisePeerFlag names the URL that the other members dial.
const AdvertisePeerFlag = "initial-advertise-peer-urls"

// An entry is one member of --initial-cluster. It has no name if that is yet to be learnt.
type entry struct {
	name string
	endpoint.Place
}

func (e entry) peer() synod.Peer { return synod.Peer{Name: cmp.Or(e.name, e.Addr), Addr: e.Addr} }

func isNameless(e entry) bool { return e.name == "" }

// A lineup is where a member is, and where it looks for the others.
type lineup struct {
	own    endpoint.Place // which is secure if all are
	stated bool           // a flag gives it, and it is no guess from the listeners
	others []entry
}

// lineUp reads the flags that say where the members are. A member that has joined a
// cluster has a record, by which it goes if they will not do.
func (f *NodeFlags) lineUp(ctx context.Context, listening []endpoint.Place, joined *record, logger *slog.Logger) (lineup, error) {
	offered, err := netflags.ParseURLs(AdvertisePeerFlag, f.advertisePeer)
	if err != nil {
		return lineup{}, err
	}
	l := lineup{stated: len(offered) > 0}
	if !l.stated {
		offered = published(listening[:1])
	}
	l.own = endpoint.Preferred(offered)
	list := f.initialCluster
	discovers, err := f.discovery.Check(list != "")
	if f.found = (discovery.Found{}); discovers && joined == nil {
		if f.found, err = f.discovery.Find(ctx, f.Name, l.own, f.state.Value == "existing", logger); err != nil {
			return l, err
		}
		list = f.found.List
	}
	if err == nil {
		err = f.enlist(ctx, &l, list, offered)
	}
	if !slices.ContainsFunc(listening, func(p endpoint.Place) bool { return p.Secure == l.own.Secure }) {
		l.own.Secure = !l.own.Secure
	}
	if err == nil {
		err = f.checkOthers(l)
	}
	if joined == nil || err == nil && len(l.others) > 0 {
		return l, err
	}
	if err != nil && !discovers {
		logger.Info("the flags for a first start are stale; going by the data directory", "cause", err)
	}
	l.others = joined.others(l.own.Secure)
	return l, f.checkExposure(l)
}

// published returns the URLs to give out for those that are listened on.
func published(listening []endpoint.Place) []endpoint.Place {
	return lists.Map(listening, func(p endpoint.Place) endpoint.Place {
		return endpoint.Place{Addr: endpoint.Outward(p.Addr), Secure: p.Secure}
	})
}

// enlist completes l from a list in the form of --initial-cluster. This member's address
// becomes the one in that, since the founders must all spell it alike.
func (f *NodeFlags) enlist(ctx context.Context, l *lineup, list string, offered []endpoint.Place) error {
	entries, err := parseCluster(list)
	if err != nil {
		return err
	}
	isOffered := func(e entry) bool {
		return slices.ContainsFunc(offered, func(p endpoint.Place) bool { return endpoint.Same(ctx, p.Addr, e.Addr) })
	}
	self := slices.IndexFunc(entries, func(e entry) bool { return e.name == f.Name || e.name == "" && e.Addr == l.own.Addr })
	if self < 0 {
		self = slices.IndexFunc(entries, func(e entry) bool { return e.name == "" && isOffered(e) })
	}
	switch {
	case len(entries) == 0 && (f.state.Value == "existing" || f.observer):
		return command.Usagef("--initial-cluster-state existing needs --initial-cluster, to know whom to ask, and so does --observer")
	case self >= 0 && l.stated && !isOffered(entries[self]):
		return errOtherAddress(f.Name, entries[self].Addr, l.own.Addr)
	case self >= 0:
		l.own, l.stated = entries[self].Place, true
		entries = slices.Delete(entries, self, self+1)
	case len(entries) == 0 || f.observer:
	case f.initialCluster == "":
		return command.Usagef("none of the founders that were discovered is at %s; correct --%s", l.own.Addr, AdvertisePeerFlag)
	default:
		return command.Usagef("--initial-cluster does not list this member, %q; add it, correct --name, or give --observer", f.Name)
	}
	l.others = entries
	return nil
}

func errOtherAddress(name, listed, advertised string) error {
	return command.Usagef("--initial-cluster puts %q at %s, but --%s says %s", name, listed, AdvertisePeerFlag, advertised)
}

// checkOthers refuses members that this one could not talk to.
func (f *NodeFlags) checkOthers(l lineup) error {
	for _, e := range l.others {
		switch {
		case e.Secure != l.own.Secure:
			return command.Usagef("--initial-cluster has an %s URL, but this member listens for peers with %s; all peer URLs take one scheme",
				endpoint.Scheme(e.Secure), endpoint.Scheme(l.own.Secure))
		case endpoint.IsSocket(e.Addr) && !endpoint.IsSocket(l.own.Addr):
			return command.Usagef("--initial-cluster has %s, and only a member that is on a Unix socket dials one; put all on sockets, or none", e.URL())
		case endpoint.Port(e.Addr) == 0 || endpoint.Port(l.own.Addr) == 0:
			return command.Usagef("--initial-cluster has port 0, which nobody could dial, and that suits only a cluster of one")
		}
	}
	return f.checkExposure(l)
}

// checkExposure gives the library's refusal in the words of the flags.
func (f *NodeFlags) checkExposure(l lineup) error {
	exposure := host.Exposure{Authenticated: l.own.Secure && f.tls.provesPeers(), Insecure: f.insecure}
	for _, e := range l.others {
		if !exposure.Allows(e.Addr) {
			return command.Usagef("there is a peer at %s: %v; use https:// with --certs-dir, or add %s if you trust the network",
				e.URL(), host.ErrExposed, f.waiver("insecure"))
		}
	}
	return nil
}

// peers returns the lineup as the library takes it.
func (l lineup) peers(name string) []synod.Peer {
	others := lists.Filter(l.others, func(e entry) bool { return e.Addr != l.own.Addr })
	return append(lists.Map(others, entry.peer), synod.Peer{Name: name, Addr: l.own.Addr})
}

// warnIfUnreachable points out a likely slip. It is no error, as a proxy or a forwarded
// port may stand between the two addresses, and nobody dials a cluster of one.
func (l lineup) warnIfUnreachable(listening []endpoint.Place, logger *slog.Logger) {
	own, addrs := l.own.Addr, netflags.AddrsOf(listening)
	switch {
	case !endpoint.Dialable(own):
		logger.Warn("no other machine could dial this member; give it an address with synod member move before you add any", "advertised", own)
	case !slices.ContainsFunc(addrs, func(addr string) bool { return endpoint.Port(addr) == endpoint.Port(own) }):
		logger.Warn("other members will dial a port that this one does not listen on; check --listen-peer-urls",
			"advertised", own, "listening", strings.Join(addrs, ","))
	}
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
		return nil, errOtherAddress(self.Name, peers[i].Addr, self.Addr)
	}
	return peers, nil
}

// ParseCluster reads the value of --initial-cluster, which may be empty, and must have every name.
func ParseCluster(list string) ([]synod.Peer, error) {
	entries, err := parseCluster(list)
	if slices.ContainsFunc(entries, isNameless) {
		return nil, command.Usagef("--initial-cluster has an entry with no name; each is of the form NAME=URL")
	}
	return lists.Map(entries, entry.peer), err
}

// parseCluster gives a name that has several URLs the preferred one. etcdctl prints
// no name for a member that has yet to start.
func parseCluster(list string) (entries []entry, _ error) {
	for item := range strings.SplitSeq(list, ",") {
		name, raw, found := strings.Cut(strings.TrimSpace(item), "=")
		if !found && name == "" {
			continue
		} else if !found {
			return nil, command.Usagef("--initial-cluster has %q, which is not of the form NAME=URL", item)
		}
		at, err := netflags.ParseURL("initial-cluster", raw)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.name == name && (name != "" || e.Place == at) }); i >= 0 {
			entries[i].Place = endpoint.Preferred([]endpoint.Place{entries[i].Place, at})
		} else {
			entries = append(entries, entry{name, at})
		}
	}
	for i, e := range entries {
		if slices.ContainsFunc(entries[:i], func(other entry) bool { return other.Addr == e.Addr }) {
			return nil, command.Usagef("--initial-cluster puts two members at %s", e.Addr)
		}
	}
	return entries, nil
}
