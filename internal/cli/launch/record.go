package launch

import (
	"context"
	"slices"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/host"
)

// A record is what a data directory says of the cluster that its member has joined. From
// then on etcd reads no flag that begins with --initial, so nobody keeps those up to date.
type record struct{ identity datadir.Identity }

// readRecord returns nil unless dir is that member's, and it has joined a cluster.
// If something is wrong with dir, the node explains that.
func readRecord(dir, name string) *record {
	disk, err := host.OpenReadOnly(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = disk.Close() }() // it was only read
	identity, err := datadir.LoadIdentity(disk)
	if err != nil || identity.Name != name || identity.Cluster == 0 {
		return nil
	}
	return &record{identity}
}

// others returns each other member once, though a name may have two incarnations.
func (r *record) others(secure bool) (entries []entry) {
	for m := range r.identity.Known.All() {
		listed := func(e entry) bool { return e.name == m.Name || e.Addr == string(m.Addr) }
		if m.Name != r.identity.Name && !slices.ContainsFunc(entries, listed) {
			entries = append(entries, entry{m.Name, endpoint.Place{Addr: string(m.Addr), Secure: secure}})
		}
	}
	return entries
}

// address returns the recorded address if the member is evidently there, and else that of l.
//
// A directory that runs elsewhere may be a copy, so the node has to see any real change of
// address. But if this program holds the recorded port, no original can be running on it.
// A sole member goes where it is told, which is how it gets an address before it grows.
func (r *record) address(ctx context.Context, l lineup, listening []endpoint.Place) string {
	member, listed := r.identity.Known.Find(r.identity.ID)
	recorded := string(member.Addr)
	holds := func(p endpoint.Place) bool { return endpoint.Reaches(ctx, recorded, p.Addr) }
	if listed && (endpoint.Same(ctx, recorded, l.own.Addr) || (!r.identity.Alone() || !l.stated) && slices.ContainsFunc(listening, holds)) {
		return recorded
	}
	return l.own.Addr
}
