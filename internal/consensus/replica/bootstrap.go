package replica

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// bootstrap is the life of a blank member, which joins a cluster, or forms one with the other founders.
//
// The first by name writes the bootstrap record, once every other has asked to join while blank
// and named its incarnation, which proves the join request fresh. While one founder has
// its data, the others thus cannot bootstrap a second cluster. If all were wiped,
// only the members that have joined since can tell them, so they listen first.
type bootstrap struct {
	*core
	net    *network
	losses *losses
	become func(datadir.Identity) // saves it, and goes on with the boot

	key          uint64          // a hash of the token and the list; zero if joining
	founders     []engine.Member // by name; an id is zero until that member is heard
	names        founderNames
	endorsements byzantine.Endorsements
	seed         *datadir.StoredSeed // nil unless the directory was restored
	listenUntil  process.Time        // when the listening is over
	requestAt    process.Time
	reportAt     process.Time
	giveUpAt     process.Time // unless zero, when to stop for want of writers
	warned       bool
}

var errOtherFounders = errors.New("it was started with another list of initial members, or another token, writers, snapshot interval, " +
	"root password or ledger's authors; or the two were not restored from the same backup in the same way; start the one that is wrong again, as the others were")

func (b *bootstrap) start() {
	b.reportAt = b.Now.Add(4 * b.cfg.ElectionTimeout)
	b.endorsements = byzantine.NewEndorsements(b.voterNames())
	switch {
	case b.cfg.Join || b.identity.MustJoin:
	case b.cfg.WritersUnsaid && b.seed != nil:
		b.halt(ErrNoWriters)
	case b.cfg.WritersUnsaid:
		// It may be a voter that has lost its disk, which needs no writers. So it asks to join, for a while.
		b.giveUpAt = b.Now.Add(b.cfg.listeningTime() + 2*time.Second)
	default:
		b.names = newFounderNames(&b.cfg)
		b.founders = b.listedFounders()
		terms := b.draft()
		terms.Keys = nil
		b.key = terms.ClusterID()
		b.hearFounder(b.self(), b.identity.ID)
	}
}

// self returns what this member goes by among the founders.
func (b *bootstrap) self() string { return b.names.label(b.identity.Name, b.cfg.Self.Addr) }

func (b *bootstrap) poll() {
	if b.Every(b.cfg.HeartbeatInterval, &b.requestAt) {
		b.net.askToJoin(b.request())
		b.reportWaiting()
		if b.identity.MustJoin && !b.cfg.Join { // it has lost even its identity, and knows only the founders' names
			b.losses.check(b.listedFounders())
		}
	}
	if b.giveUpAt != 0 && b.Due(b.giveUpAt) {
		b.halt(fmt.Errorf("%w; or, if this voter belongs to a cluster that is down, start it as joining that one", ErrNoWriters))
	}
	if b.key != 0 && b.founders[0].Name == b.self() && len(b.missing()) == 0 && b.Due(b.listenUntil) {
		c := b.draft()
		b.names.apply(c.Founders)
		c.Seed = cmp.Or(b.seed.DatedDigest(b.cfg.WallClock), c.Seed)
		b.adopt(c, c.Membership())
	}
}

func (b *bootstrap) request() joinRequest {
	m := joinRequest{name: b.identity.Name, bootstrapKey: b.key, empty: true}
	if !b.cfg.Join {
		m.token = b.cfg.tokenHash()
	}
	if len(b.founders) > 0 {
		m.founder = b.founders[0].ID
	}
	return m
}

func (b *bootstrap) receive(e envelope, f frame) error {
	if e.cluster != 0 {
		b.net.note(e.from, e.addr)
		b.heardCluster(e)
	}
	if b.trust.same(e.from, b.identity.ID) {
		return nil
	}
	if m, ok := f.(joinRequest); ok && e.cluster == 0 {
		if label, listed := b.listedAs(m.name, e.addr); listed {
			b.losses.note(label, e.from, m.empty)
		}
		return b.heardBlankPeer(m, e)
	}
	if m, ok := f.(joinResponse); ok && b.trust.same(e.to, b.identity.ID) {
		return b.takeResponse(m, e)
	}
	return nil
}

// listedAs returns what the sender of a join request goes by in listedFounders. A name alone may be a
// stranger's, and says nothing of the voter's data, unless members are fixed and prove theirs.
func (b *bootstrap) listedAs(name string, addr process.Address) (label string, listed bool) {
	if slices.Contains(b.cfg.Peers, Peer{Addr: addr}) {
		return string(addr), true
	}
	return name, b.trust.fixedMembers || slices.Contains(b.cfg.Peers, Peer{Name: name, Addr: addr})
}

// draft returns the bootstrap record as far as this founder has heard the others.
func (b *bootstrap) draft() datadir.Bootstrap {
	c := datadir.Bootstrap{Token: b.cfg.tokenHash(), Seed: b.cfg.FirstState.Digest(), Founders: slices.Clone(b.founders)}
	if b.seed != nil {
		c.Seed = b.seed.Digest
	}
	if b.trust.signs {
		b.endorsements.NoteKey(b.identity.Name, b.cfg.Keyring.Key())
		c.Keys = b.endorsements.Keys()
		c.Writers, c.SnapshotBytes = b.cfg.recordedWriters(), b.cfg.Limits.SnapshotBytes
	}
	return c
}

func (b *bootstrap) listedFounders() []engine.Member {
	founders := lists.Map(b.cfg.Peers, func(p Peer) engine.Member { return engine.Member{Name: b.names.label(p.Name, p.Addr), Addr: p.Addr} })
	slices.SortFunc(founders, byName)
	return founders
}

// heardBlankPeer handles a join request that one blank member gets from another.
func (b *bootstrap) heardBlankPeer(m joinRequest, e envelope) error {
	switch sender := b.names.label(m.name, e.addr); {
	case b.key == 0 || sender == b.self():
	case m.bootstrapKey == 0:
		b.hearFounder(sender, 0) // it is joining
	case m.bootstrapKey != b.key:
		if _, listed := b.listedAs(m.name, e.addr); listed {
			b.hearFounder(sender, 0) // it may have been started again, on other terms
		}
		return errOtherFounders
	case b.founders[0].Name != b.self() || m.founder == b.identity.ID:
		if err := b.names.learn(m.name, e.addr); err != nil {
			b.hearFounder(sender, 0)
			return err
		}
		b.hearFounder(sender, e.from)
		b.endorsements.NoteKey(m.name, e.key)
	default:
		b.net.sendTo(e.addr, e.from, b.request()) // tell it whom to name
	}
	return nil
}

// heardCluster handles any frame that a blank member gets from a running cluster.
// The member asks to join there, and is answered if it is listed.
func (b *bootstrap) heardCluster(e envelope) {
	if b.giveUpAt = 0; b.key == 0 { // it is joining anyway
		return
	}
	i := slices.IndexFunc(b.founders, func(m engine.Member) bool { return m.Addr == e.addr })
	if i < 0 && b.seed != nil {
		return // a survivor of the old cluster must not hold up its successor
	}
	b.listenUntil = b.Now.Add(b.cfg.listeningTime())
	if i >= 0 {
		if b.founders[i].Name != b.self() {
			b.founders[i].ID = 0 // it is blank no longer
		}
		return
	}
	// A join request goes to every address that its sender has known. Any other frame is
	// for a member, which settles the matter even if nothing more gets through.
	if e.to != 0 {
		b.key, b.founders = 0, nil
		b.Out.Log(slog.LevelInfo, "a running cluster has a member at this address; joining it, and bootstrapping none", "from", string(e.addr))
	} else if !b.warned {
		b.warned = true
		b.Out.Log(slog.LevelInfo, "a running cluster is calling at this address; bootstrapping none while it does", "from", string(e.addr))
	}
}

// hearFounder starts the listening anew, as this founder has to listen too.
func (b *bootstrap) hearFounder(name string, id engine.NodeID) {
	if i := slices.IndexFunc(b.founders, func(m engine.Member) bool { return m.Name == name }); i >= 0 && b.founders[i].ID != id {
		b.founders[i].ID, b.listenUntil = id, b.Now.Add(b.cfg.listeningTime())
		b.requestAt = b.Now
	}
}

// missing returns the names of the founders that have not shown up.
func (b *bootstrap) missing() []string {
	var names []string
	for _, m := range b.founders {
		if m.ID == 0 {
			names = append(names, m.Name)
		}
	}
	return names
}

// adopt makes a blank member part of a cluster. It votes from the start only if
// the bootstrap record holds its incarnation.
func (b *bootstrap) adopt(c datadir.Bootstrap, known engine.Membership) {
	next, seed := b.identity, b.seed
	next.Bootstrap, next.Known, next.Cluster = c, known, c.ClusterID()
	b.founders, b.giveUpAt = nil, 0
	first, sm := b.cfg.FirstState, b.cfg.Machine
	if seed == nil && !first.Founds(c, next.ID) {
		b.become(next)
		return
	}
	b.phase = booting
	b.Do(process.LaneBulk, func(disk process.Disk) error {
		if seed == nil {
			return first.WriteSnapshot(disk, next.ID, c)
		}
		return seed.WriteSnapshot(disk, next.ID, c, sm)
	}, func() { b.become(next) })
}

// reportWaiting tells the operator, now and then, why the member is still blank.
func (b *bootstrap) reportWaiting() {
	if b.Now < b.reportAt {
		return
	}
	b.reportAt = b.Now.Add(40 * b.cfg.ElectionTimeout)
	if names := b.missing(); len(names) > 0 {
		b.Out.Log(slog.LevelInfo, "waiting for every initial member to show up", "missing", strings.Join(names, ","),
			"hint", "if they are running, check that all were given the same members, token and root password (and for a ledger, authors), and restored from the same backup or from none")
	} else if b.cfg.Observer {
		b.Out.Log(slog.LevelInfo, "waiting for the voters to answer", "voters", strings.Join(b.voterNames(), ","))
	} else if b.key == 0 {
		b.Out.Log(slog.LevelInfo, "waiting for a cluster that lists this member", "name", b.identity.Name, "addr", string(b.cfg.Self.Addr))
	}
}

// voterNames returns the voters as the operator listed them, in order.
func (b *bootstrap) voterNames() []string {
	var names []string
	for _, m := range b.listedFounders() {
		if !b.cfg.Observer || m.Name != b.cfg.Self.Name {
			names = append(names, m.Name)
		}
	}
	return names
}

func (b *bootstrap) takeResponse(m joinResponse, e envelope) error {
	if !m.isOf(e.cluster) {
		return errOtherCluster
	}
	if err := b.seed.Vet(m.bootstrap, b.identity.ID, b.cfg.WallClock); err != nil {
		return err
	}
	if !b.trust.believesPeers {
		return b.weigh(m.bootstrap, e)
	}
	b.adopt(m.bootstrap, m.decided)
	return nil
}

// weigh takes one voter's word that it has adopted a bootstrap record.
func (b *bootstrap) weigh(c datadir.Bootstrap, e envelope) error {
	heard := b.endorsements
	_, key, _ := c.PinnedVoter(e.from.NameHash())
	switch {
	case !heard.IsVoter(e.name):
	case !heard.Fits(c):
		return errOtherFounders
	case !bytes.Equal(key, e.key):
		return byzantine.ErrOtherKey
	case heard.Endorse(e.name, c) || b.wouldWrite(c):
		b.adopt(c, c.Membership())
	}
	return nil
}

// wouldWrite reports whether this member is a founder that could have written the record itself.
func (b *bootstrap) wouldWrite(c datadir.Bootstrap) bool {
	if b.key == 0 {
		return false
	}
	own := b.draft()
	if b.seed != nil {
		own.Seed = c.Seed // Vet has checked it, and its date
	}
	return b.endorsements.Explains(own, c)
}

// lookForSeed is the end of a blank member's first job. Its completion calls next,
// unless the directory has a seed that is of no use to this member.
func (b *bootstrap) lookForSeed(disk process.Disk, next loop.Completion) (loop.Completion, error) {
	s, err := datadir.LoadSeed(disk)
	switch {
	case errors.Is(err, datadir.ErrUnfinishedRestore):
		return func() { b.halt(fmt.Errorf("data directory %s holds %w; run the restore again", b.cfg.Dir, err)) }, nil
	case datadir.IsDamage(err):
		return func() { b.haltDamaged(err, "; remove it and restore again") }, nil
	case err != nil || s == nil:
		return next, err
	}
	return func() {
		if err := b.takeSeed(s); err != nil {
			b.halt(fmt.Errorf("data directory %s was restored %w", b.cfg.Dir, err))
		} else {
			next()
		}
	}, nil
}

// takeSeed makes this member a founder of the cluster that the seed describes.
func (b *bootstrap) takeSeed(s *datadir.StoredSeed) error {
	cfg, peers := &b.cfg, s.Peers
	if len(peers) == 0 {
		peers = cfg.Peers
	}
	own := slices.IndexFunc(peers, func(p Peer) bool { return p.Name == cfg.Self.Name })
	unlisted := func(p Peer) bool { return !slices.Contains(cfg.Peers, p) }
	_, archives := cfg.Machine.(machine.ArchivingMachine)
	switch {
	case archives:
		return errors.New("without the archive that this machine keeps, and so would lack its history; " +
			"start it on a directory that a member has run in, or on an empty one")
	case cfg.Observer:
		return errors.New("to bootstrap a cluster, which an observer cannot; start it with an empty directory")
	case s.Name != "" && s.Name != cfg.Self.Name:
		return fmt.Errorf("for member %q; start it under that name", s.Name)
	case s.Engine != "" && s.Engine != cfg.EngineName:
		return fmt.Errorf("for engine %q; start it with that engine", s.Engine)
	case own < 0:
		return fmt.Errorf("for a cluster that has no member %q", cfg.Self.Name)
	case len(peers) == 1 && !b.trust.fixedMembers:
		peers = []Peer{cfg.Self} // nobody has yet to find it
	case peers[own] != cfg.Self:
		return fmt.Errorf("with %q at the peer address %s, so the others would not find it at %s", cfg.Self.Name, peers[own].Addr, cfg.Self.Addr)
	case b.trust.fixedMembers && (len(peers) != len(cfg.Peers) || slices.ContainsFunc(peers, unlisted)):
		return errors.New("with other voters than this member was started with")
	}
	if err := s.CheckDating(cfg.Machine, cfg.WallClock); err != nil {
		return err
	}
	cfg.Peers, cfg.Token, cfg.Join = peers, cmp.Or(s.Token, cfg.Token), false
	b.seed = s
	b.Out.Log(slog.LevelInfo, "bootstrapping a new cluster from a restored state", "state", s.Fingerprint, "founders", len(peers))
	return nil
}
