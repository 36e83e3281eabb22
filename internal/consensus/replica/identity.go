package replica

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// identityVersion is the format from cluster version 2 on. Until then format 1 is
// written, which has no sections, so that the first release can come back.
const identityVersion = 2

// The sections of an identity. The version is first, and decides which others there may be.
const (
	tagVersion wire.Tag = iota + 1
	tagCluster
)

// identity says whose data directory this is. It is the meta of a snapshot file
// with no body, replaced whole whenever it changes:
//
//	format name engine id mustJoin charter known sections
type identity struct {
	name   string
	engine string
	id     engine.NodeID
	// mustJoin marks a directory that once held data, so must not found anew.
	mustJoin bool
	charter  charter // has no founders while the member is blank
	// known is a recent decided membership: whom to ask if the rest is lost.
	known engine.Membership
	// cluster is the hash of the charter as its founders encoded it; zero while blank.
	cluster uint64
	// version is the greatest cluster version that the directory may hold data of.
	version version.Number
}

// alone reports whether the member knows of no other.
func (i identity) alone() bool {
	known := slices.Collect(i.known.All())
	return len(known) == 1 && known[0].ID == i.id
}

// hashOf returns a hash that is never zero.
func hashOf(b []byte) uint64 {
	sum := sha256.Sum256(b)
	return binary.LittleEndian.Uint64(sum[:]) | 1
}

// establishing returns the work that saves a new identity. Its journal is made first,
// so that a member of a cluster which has no journal is known to have lost it.
func (r *Replica) establishing(i identity) func(process.Disk) error {
	options, salt := r.journalOptions(i.id), r.cfg.Rand.Uint64()
	return func(disk process.Disk) error {
		if len(i.charter.founders) > 0 {
			if err := journal.Create(disk, options, salt); err != nil {
				return err
			}
		}
		return i.save(disk)
	}
}

func (i identity) save(disk process.Disk) error { return i.saveAs(disk, identityName) }

func (i identity) saveAs(disk process.Disk, name string) error {
	b := wire.AppendBytes(wire.AppendBytes([]byte{identityVersion}, i.name), i.engine)
	b = i.known.AppendTo(i.charter.appendTo(wire.AppendBool(wire.AppendWord(b, i.id), i.mustJoin)))
	if i.version <= version.V1 {
		b[0] = 1
	} else {
		b = wire.AppendSection(b, tagVersion, wire.AppendUint(nil, i.version))
		b = wire.AppendSection(b, tagCluster, wire.AppendWord(nil, i.cluster))
	}
	if _, err := snapshot.Write(disk, identityScratchName, b, func(io.Writer) error { return nil }); err != nil {
		return err
	}
	return commitFile(disk, identityScratchName, name)
}

func loadIdentity(disk process.Disk) (i identity, err error) {
	_, err = snapshot.Read(disk, identityName, func(meta []byte, _ io.Reader) error {
		in := wire.NewReader(meta)
		format := in.Byte()
		if format > identityVersion {
			return fmt.Errorf("%w: the identity has format %d, and this release reads up to %d", version.ErrTooNew, format, identityVersion)
		}
		i = identity{
			name: in.Text(), engine: in.Text(), id: engine.NodeID(in.Word()), mustJoin: in.Bool(),
			charter: readCharter(in), known: engine.ReadMembership(in), version: version.V1,
		}
		if format == 1 {
			i.cluster = i.charter.clusterID()
		} else {
			i.readSections(in)
		}
		if i.version > version.Latest {
			return version.TooNew("it", i.version, version.Latest)
		}
		return in.Finish()
	})
	return i, err
}

func (i *identity) readSections(in *wire.Reader) {
	in.Sections(func(tag wire.Tag, in *wire.Reader) {
		switch tag {
		case tagVersion:
			i.version = version.Number(in.Uint())
		case tagCluster:
			i.cluster = in.Word()
		default:
			in.Fail()
		}
	})
	if i.version < version.V2 {
		in.Fail()
	}
}
