package upgrade

import (
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Release is what a node runs.
type Release struct {
	// Build is empty for the first release, which does not tell.
	Build string
	// Speaks is the greatest version that it understands.
	Speaks version.Number
	// Holds says that it was told to keep the cluster version as it is.
	Holds bool
}

func (r Release) allows(next version.Number) bool { return r.Speaks >= next && !r.Holds }

// An Announcement is what a node says of itself. Each field is a section, and a
// reader passes over those of later releases.
type Announcement struct {
	Release
	// Consent is the version that it is ready to go to now, or zero.
	Consent version.Number
	// Signature covers Consent, where voters may lie.
	Signature engine.Signature
}

const (
	tagBuild wire.Tag = iota + 1
	tagSpeaks
	tagHolds
	tagConsent
)

// AppendTo appends a's encoding, which has to end its frame.
func (a Announcement) AppendTo(b []byte) []byte {
	b = wire.AppendSection(b, tagBuild, []byte(a.Build[:min(len(a.Build), engine.MaxNameLength)]))
	b = wire.AppendSection(b, tagSpeaks, wire.AppendUint(nil, a.Speaks))
	b = wire.AppendSection(b, tagHolds, wire.AppendBool(nil, a.Holds))
	if a.Consent != 0 {
		b = wire.AppendSection(b, tagConsent, append(wire.AppendUint(nil, a.Consent), a.Signature[:]...))
	}
	return b
}

// ReadAnnouncement decodes what AppendTo wrote.
func ReadAnnouncement(in *wire.Reader) (a Announcement) {
	in.Sections(func(tag wire.Tag, in *wire.Reader) {
		switch tag {
		case tagBuild:
			a.Build = string(in.Take(min(in.Len(), engine.MaxNameLength)))
		case tagSpeaks:
			a.Speaks = version.Number(in.Uint())
		case tagHolds:
			a.Holds = in.Bool()
		case tagConsent:
			a.Consent = version.Number(in.Uint())
			if copy(a.Signature[:], in.Take(len(a.Signature))); a.Consent == 0 {
				in.Fail()
			}
		default:
			in.Skip()
		}
	})
	if a.Speaks < version.V1 {
		in.Fail()
	}
	return a
}
