package replica

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// bootstrapping is what a blank member knows of the others that it is listed with.
//
// The first by name writes the bootstrap record, once every other has asked to join while blank
// and named its incarnation, which proves the join request fresh. While one founder has
// its data, the others thus cannot bootstrap a second cluster. If all were wiped,
// only the members that have joined since can tell them, so they listen first.
type bootstrapping struct {
	key          uint64          // a hash of the token and the list; zero if joining
	founders     []engine.Member // by name; an id is zero until that member is heard
	endorsements byzantine.Endorsements
	seed         *datadir.StoredSeed // nil unless the directory was restored
	listenUntil  process.Time        // when the listening is over
	reportAt     process.Time
	giveUpAt     process.Time // unless zero, when to stop for want of writers
	warned       bool
}

// listeningTime is how long a running cluster may take to reach a member that is
// back. If that member led, the others are silent until their election timers
// run out, and then they have to connect.
func (c *Config) listeningTime() time.Duration { return 2*c.ElectionTimeout + 500*time.Millisecond }

var errOtherFounders = errors.New("it was started with another list of initial members, or another token, writers, snapshot interval " +
	"or ledger's authors; or the two were not restored from the same backup in the same way; start the one that is wrong again, as the others were")

func (r *Replica) token() uint64 { return datadir.Hash([]byte(r.cfg.Token)) }

func (r *Replica) startBootstrap() {
	f := &r.bootstrapping
	f.reportAt = r.Now.Add(4 * r.cfg.ElectionTimeout)
	f.endorsements = byzantine.NewEndorsements(r.voterNames())
	if r.cfg.Join || r.identity.MustJoin {
		return
	}
	if r.cfg.WritersUnsaid {
		r.joinInsteadOfBootstrap()
		return
	}
	f.founders = r.listedFounders()
	terms := r.draftBootstrap()
	terms.Keys = nil
	f.key = terms.ClusterID()
	r.hearFounder(r.identity.Name, r.identity.ID)
}

// draftBootstrap returns the bootstrap record as far as this founder has heard the others.
func (r *Replica) draftBootstrap() datadir.Bootstrap {
	c := datadir.Bootstrap{Token: r.token(), Founders: slices.Clone(r.bootstrapping.founders)}
	if s := r.bootstrapping.seed; s != nil {
		c.Seed = s.Digest
	}
	if r.trust.signs {
		r.bootstrapping.endorsements.NoteKey(r.identity.Name, r.cfg.Keyring.Key())
		c.Keys = r.bootstrapping.endorsements.Keys()
		c.Writers, c.SnapshotBytes = r.cfg.recordedWriters(), r.cfg.Limits.SnapshotBytes
	}
	return c
}

func (r *Replica) listedFounders() []engine.Member {
	var founders []engine.Member
	for _, p := range r.cfg.Peers {
		founders = append(founders, engine.Member{Name: p.Name, Addr: p.Addr})
	}
	slices.SortFunc(founders, byName)
	return founders
}

func byName(a, b engine.Member) int { return cmp.Compare(a.Name, b.Name) }

// heardBlankPeer handles a join request that one blank member gets from another.
func (r *Replica) heardBlankPeer(m joinRequest, e envelope) error {
	f := &r.bootstrapping
	switch {
	case f.key == 0 || m.name == r.identity.Name:
	case m.bootstrapKey == 0:
		r.hearFounder(m.name, 0) // it is joining
	case m.bootstrapKey != f.key:
		return errOtherFounders
	case f.founders[0].Name != r.identity.Name || m.founder == r.identity.ID:
		r.hearFounder(m.name, e.from)
		f.endorsements.NoteKey(m.name, e.key)
	default:
		r.sendTo(e.addr, e.from, r.joinRequest()) // tell it whom to name
	}
	return nil
}

// heardCluster handles any frame that a blank member gets from a running cluster.
// The member asks to join there, and is answered if it is listed.
func (r *Replica) heardCluster(e envelope) {
	f := &r.bootstrapping
	if f.giveUpAt = 0; f.key == 0 { // it is not blank, or is joining anyway
		return
	}
	i := slices.IndexFunc(f.founders, func(m engine.Member) bool { return m.Addr == e.addr })
	if i < 0 && f.seed != nil {
		return // a survivor of the old cluster must not hold up its successor
	}
	f.listenUntil = r.Now.Add(r.cfg.listeningTime())
	if i >= 0 {
		if f.founders[i].Name != r.identity.Name {
			f.founders[i].ID = 0 // it is blank no longer
		}
		return
	}
	// A join request goes to every address that its sender has known. Any other frame is
	// for a member, which settles the matter even if nothing more gets through.
	if e.to != 0 {
		f.key, f.founders = 0, nil
		r.Out.Log(slog.LevelInfo, "a running cluster has a member at this address; joining it, and bootstrapping none", "from", string(e.addr))
	} else if !f.warned {
		f.warned = true
		r.Out.Log(slog.LevelInfo, "a running cluster is calling at this address; bootstrapping none while it does", "from", string(e.addr))
	}
}

// hearFounder starts the listening anew, as this founder has to listen too.
func (r *Replica) hearFounder(name string, id engine.NodeID) {
	f := &r.bootstrapping
	if i := slices.IndexFunc(f.founders, func(m engine.Member) bool { return m.Name == name }); i >= 0 && f.founders[i].ID != id {
		f.founders[i].ID, f.listenUntil = id, r.Now.Add(r.cfg.listeningTime())
		r.admission.requestAt = r.Now
	}
}

func (r *Replica) pollBootstrap() {
	r.pollGivingUp()
	f := &r.bootstrapping
	if f.key != 0 && f.founders[0].Name == r.identity.Name && len(f.missing()) == 0 && r.Due(f.listenUntil) {
		c := r.draftBootstrap()
		c.Seed = f.seed.DatedDigest(r.cfg.WallClock)
		r.adopt(c, c.Membership())
	}
}

// missing returns the names of the founders that have not shown up.
func (f *bootstrapping) missing() []string {
	var names []string
	for _, m := range f.founders {
		if m.ID == 0 {
			names = append(names, m.Name)
		}
	}
	return names
}

// adopt makes a blank member part of a cluster. It votes from the start only if
// the bootstrap record holds its incarnation.
func (r *Replica) adopt(c datadir.Bootstrap, known engine.Membership) {
	next, seed := r.identity, r.bootstrapping.seed
	next.Bootstrap, next.Known, next.Cluster = c, known, c.ClusterID()
	r.bootstrapping = bootstrapping{}
	if seed == nil {
		r.become(next)
		return
	}
	r.phase = booting
	sm := r.cfg.Machine
	r.Run(process.LaneBulk, func(disk process.Disk) (loop.Completion, error) {
		return func() { r.become(next) }, seed.WriteSnapshot(disk, next.ID, c, sm)
	})
}

// reportWaiting tells the operator, now and then, why the member is still blank.
func (r *Replica) reportWaiting() {
	f := &r.bootstrapping
	if r.Now < f.reportAt {
		return
	}
	f.reportAt = r.Now.Add(40 * r.cfg.ElectionTimeout)
	if names := f.missing(); len(names) > 0 {
		r.Out.Log(slog.LevelInfo, "waiting for every initial member to show up", "missing", strings.Join(names, ","),
			"hint", "if they are running, check that all were given the same members and token (and for a ledger, authors), and restored from the same backup or from none")
	} else if r.cfg.Observer {
		r.Out.Log(slog.LevelInfo, "waiting for the voters to answer", "voters", strings.Join(r.voterNames(), ","))
	} else if f.key == 0 {
		r.Out.Log(slog.LevelInfo, "waiting for a cluster that lists this member", "name", r.identity.Name, "addr", string(r.cfg.Self.Addr))
	}
}

// voterNames returns the voters as the operator listed them, in order.
func (r *Replica) voterNames() []string {
	var names []string
	for _, m := range r.listedFounders() {
		if !r.cfg.Observer || m.Name != r.cfg.Self.Name {
			names = append(names, m.Name)
		}
	}
	return names
}

// weighBootstrap takes one voter's word that it has adopted a bootstrap record.
func (r *Replica) weighBootstrap(c datadir.Bootstrap, e envelope) error {
	heard := r.bootstrapping.endorsements
	_, key, _ := c.VoterTagged(e.from.Tag())
	switch {
	case !heard.IsVoter(e.name):
	case !heard.Fits(c):
		return errOtherFounders
	case !bytes.Equal(key, e.key):
		return byzantine.ErrOtherKey
	case heard.Endorse(e.name, c) || r.wouldWrite(c):
		r.adopt(c, c.Membership())
	}
	return nil
}

// wouldWrite reports whether this member is a founder that could have written the record itself.
func (r *Replica) wouldWrite(c datadir.Bootstrap) bool {
	f := &r.bootstrapping
	if f.key == 0 {
		return false
	}
	own := r.draftBootstrap()
	if f.seed != nil {
		own.Seed = c.Seed // Vet has checked it, and its date
	}
	return f.endorsements.Explains(own, c)
}
