package datadir

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// A Peer is a member as an operator names it.
type Peer struct {
	Name string
	Addr process.Address
}

// AppendPeers appends the encoding of a list.
func AppendPeers(b []byte, peers []Peer) []byte {
	return wire.AppendList(b, peers, func(b []byte, p Peer) []byte { return wire.AppendBytes(wire.AppendBytes(b, p.Name), p.Addr) })
}

// ReadPeers undoes AppendPeers. With wire.ReadList, inlining it would move every frame's reader to the heap.
func ReadPeers(in *wire.Reader) (peers []Peer) {
	for range in.CountUpTo(engine.MaxMembers) {
		peers = append(peers, Peer{Name: in.Text(), Addr: process.Address(in.Text())})
	}
	return peers
}

// identityVersion is the format from cluster version 2 on. Until then format 1 is
// written, which has no sections, so that the first release can come back.
const identityVersion = 2

// The sections of an identity. The version is first, and decides which others there may be.
const (
	tagVersion wire.Tag = iota + 1
	tagCluster
)

// Identity says whose data directory this is. It is the meta of a snapshot file
// with no body, replaced whole whenever it changes:
//
//	format name engine id mustJoin bootstrap known sections
type Identity struct {
	Name   string
	Engine string
	ID     engine.NodeID
	// MustJoin marks a directory that once held data, so must not bootstrap anew.
	MustJoin  bool
	Bootstrap Bootstrap // has no founders while the member is blank
	// Known is a recent decided membership: whom to ask if the rest is lost.
	Known engine.Membership
	// Cluster is the hash of the bootstrap record as its founders encoded it; zero while blank.
	Cluster uint64
	// Version is the greatest cluster version that the directory may hold data of.
	Version version.Number
}

// Alone reports whether the member knows of no other.
func (i Identity) Alone() bool {
	known := slices.Collect(i.Known.All())
	return len(known) == 1 && known[0].ID == i.ID
}

// Hash returns a hash that is never zero.
func Hash(b []byte) uint64 {
	sum := sha256.Sum256(b)
	return binary.LittleEndian.Uint64(sum[:]) | 1
}

// Save replaces the directory's identity, durably.
func (i Identity) Save(disk process.Disk) error { return i.saveAs(disk, IdentityName) }

func (i Identity) saveAs(disk process.Disk, name string) error {
	b := wire.AppendBytes(wire.AppendBytes([]byte{identityVersion}, i.Name), i.Engine)
	b = i.Known.AppendTo(i.Bootstrap.AppendTo(wire.AppendBool(wire.AppendWord(b, i.ID), i.MustJoin)))
	if i.Version <= version.V1 {
		b[0] = 1
	} else {
		b = wire.AppendSection(b, tagVersion, wire.AppendUint(nil, i.Version))
		b = wire.AppendSection(b, tagCluster, wire.AppendWord(nil, i.Cluster))
	}
	return saveRecord(disk, name, b)
}

// saveRecord replaces a file with one that holds a small record, under a checksum.
func saveRecord(disk process.Disk, name string, record []byte) error {
	if _, err := snapshot.Write(disk, identityScratchName, record, func(io.Writer) error { return nil }); err != nil {
		return err
	}
	return CommitFile(disk, identityScratchName, name)
}

// LoadIdentity returns an error that matches fs.ErrNotExist if the directory has none.
func LoadIdentity(disk process.Disk) (i Identity, err error) {
	_, err = snapshot.Read(disk, IdentityName, func(meta []byte, _ io.Reader) error {
		in := wire.NewReader(meta)
		format := in.Byte()
		if format > identityVersion {
			return fmt.Errorf("%w: the identity has format %d, and this release reads up to %d", version.ErrTooNew, format, identityVersion)
		}
		i = Identity{
			Name: in.Text(), Engine: in.Text(), ID: engine.NodeID(in.Word()), MustJoin: in.Bool(),
			Bootstrap: ReadBootstrap(in), Known: engine.ReadMembership(in), Version: version.V1,
		}
		if format == 1 {
			i.Cluster = i.Bootstrap.ClusterID()
		} else {
			i.readSections(in)
		}
		if i.Version > version.Latest {
			return version.TooNew("it", i.Version, version.Latest)
		}
		return in.Finish()
	})
	return i, err
}

func (i *Identity) readSections(in *wire.Reader) {
	var last wire.Tag
	in.Sections(func(tag wire.Tag, in *wire.Reader) {
		switch last = tag; tag {
		case tagVersion:
			i.Version = version.Number(in.Uint())
		case tagCluster:
			i.Cluster = in.Word()
		default:
			in.Fail()
		}
	})
	if i.Version < version.V2 || last != tagCluster {
		in.Fail()
	}
}

// MemberID returns a number for a member that, unlike its incarnation, lasts as
// long as its name does.
func MemberID(cluster uint64, name string) uint64 {
	return Hash(append(wire.AppendWord(nil, cluster), name...))
}

// formerName is that of a file which holds the address that the directory last ran at.
// It exists from when the member knows of a move until it has run at the new address.
func formerName(owner engine.NodeID) string { return fmt.Sprintf("moved-%016x", uint64(owner)) }

// MovingFrom returns a Save that first records the address that the member is leaving.
func (i Identity) MovingFrom(addr process.Address) func(process.Disk) error {
	return func(disk process.Disk) error {
		if err := saveRecord(disk, formerName(i.ID), []byte(addr)); err != nil {
			return err
		}
		return i.Save(disk)
	}
}

// LoadFormerAddr returns no address if there is no such file, or if it is damaged.
func LoadFormerAddr(disk process.Disk, owner engine.NodeID) (addr process.Address, err error) {
	_, err = snapshot.Read(disk, formerName(owner), func(meta []byte, _ io.Reader) error {
		addr = process.Address(meta)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) || IsDamage(err) {
		return "", nil
	}
	return addr, err
}

// RemoveFormerAddr forgets it, once nobody has answered there.
func RemoveFormerAddr(disk process.Disk, owner engine.NodeID) error {
	return RemoveFile(disk, formerName(owner))
}
