package apply

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/lineage"
)

// A snapshot's meta and body are:
//
//	meta      format slot time engineState membership sections
//	body      size(8) sessions requests assembly... machine
//	session   origin nonce opened clientAddrs floor count (seq count result...)...
//	request   id hash ranAt result
//	result    code data
//	assembly  origin session number at count piece...
//
// where size is that of all before the machine. The sessions and requests are each a count and its items.
// Format 1 is written while the cluster version is 1. It has no assemblies, and in place of sections it has the archive's
// prefix alone, if there is one.
const snapshotVersion = 2

// The sections of the meta. The version is first, and decides which others there may be.
const (
	tagVersion wire.Tag = iota + 1
	tagArchive
	tagLineage
)

// Frozen is a state at one slot, ready to be written on any lane.
type Frozen struct {
	Meta       engine.SnapshotMeta
	sessions   []session
	requests   []*request
	assemblies assemblies
	machine    io.WriterTo
}

// Freeze returns the present state. It copies no results.
func (s *State) Freeze() *Frozen {
	f := &Frozen{
		Meta:       engine.SnapshotMeta{Position: s.position, Membership: s.membership, Archive: s.archive.Prefix(), Version: s.version},
		requests:   s.requests.queue,
		assemblies: s.assemblies.clone(),
		machine:    s.machine.Freeze(),
	}
	f.Meta.Lineage = s.lineage.Encode()
	for _, each := range s.sessions {
		frozen := *each
		frozen.outcomes = slices.Clone(each.outcomes)
		f.sessions = append(f.sessions, frozen)
	}
	return f
}

// Close closes the machine's frozen state.
func (f *Frozen) Close() error { return machine.CloseFrozen(f.machine) }

// EncodeMeta returns the meta as the file holds it.
func (f *Frozen) EncodeMeta() []byte {
	c := f.Meta
	b := wire.AppendInt(wire.AppendUint([]byte{snapshotVersion}, c.Slot), c.Time)
	if b = c.Membership.AppendTo(append(b, c.EngineState[:]...)); c.Version <= version.V1 {
		if b[0] = 1; c.Archive.Size > 0 {
			b = c.Archive.AppendTo(b)
		}
		return b
	}
	b = wire.AppendSection(b, tagVersion, wire.AppendUint(nil, c.Version))
	if c.Archive.Size > 0 {
		b = wire.AppendSection(b, tagArchive, c.Archive.AppendTo(nil))
	}
	if c.Lineage != "" {
		b = wire.AppendSection(b, tagLineage, []byte(c.Lineage))
	}
	return b
}

// ReadMeta decodes what EncodeMeta wrote.
func ReadMeta(meta []byte) (engine.SnapshotMeta, error) {
	in := wire.NewReader(meta)
	format := in.Byte()
	if format > snapshotVersion {
		return engine.SnapshotMeta{}, fmt.Errorf("%w: the snapshot has format %d, and this release reads up to %d", version.ErrTooNew, format, snapshotVersion)
	}
	c := engine.SnapshotMeta{Version: version.V1, Position: engine.Position{Slot: engine.Slot(in.Uint()), Time: time.Duration(in.Int())}}
	copy(c.EngineState[:], in.Take(len(c.EngineState)))
	if c.Membership = engine.ReadMembership(in); c.Membership.Since > c.Slot || format == 0 {
		in.Fail()
	}
	if format > 1 {
		readSections(in, &c)
	} else if in.Len() > 0 {
		c.Archive = archive.ReadPrefix(in)
	}
	if c.Version > version.Latest {
		return engine.SnapshotMeta{}, version.TooNew("the snapshot", c.Version, version.Latest)
	}
	return c, in.Finish()
}

func readSections(in *wire.Reader, c *engine.SnapshotMeta) {
	in.Sections(func(tag wire.Tag, in *wire.Reader) {
		switch tag {
		case tagVersion:
			c.Version = version.Number(in.Uint())
		case tagArchive:
			c.Archive = archive.ReadPrefix(in)
		case tagLineage:
			c.Lineage = string(in.Take(in.Len()))
			if _, err := lineage.Decode(c.Lineage); err != nil {
				in.Fail()
			}
		default:
			in.Fail()
		}
	})
	if c.Version < version.V2 {
		in.Fail()
	}
}

// WriteBody writes the snapshot's body.
func (f *Frozen) WriteBody(w io.Writer) error {
	b := wire.AppendList(make([]byte, 8), f.sessions, appendSession)
	b = wire.AppendList(b, f.requests, appendRequest)
	for _, a := range f.assemblies {
		b = appendAssembly(b, a)
	}
	binary.LittleEndian.PutUint64(b, uint64(len(b)-8))
	if _, err := w.Write(b); err != nil {
		return err
	}
	_, err := f.machine.WriteTo(w)
	return err
}

// Restore replaces the state with a snapshot's. After an error the state is
// unfit for use.
func (s *State) Restore(meta []byte, body io.Reader) error {
	c, err := ReadMeta(meta)
	if err != nil {
		return err
	}
	var size uint64
	if err := binary.Read(body, binary.LittleEndian, &size); err != nil {
		return err
	}
	tables, err := io.ReadAll(io.LimitReader(body, int64(size)))
	if err != nil {
		return err
	}
	if err := s.readTables(wire.NewReader(tables)); err != nil {
		return err
	}
	if s.lineage, err = lineage.Decode(c.Lineage); err != nil {
		return err
	}
	s.position, s.membership = c.Position, c.Membership
	s.report = Report{}
	s.reportSessions()
	if own := s.session(s.self); own != nil {
		s.report.Outcomes = slices.Clone(own.outcomes)
	}
	if err := s.archive.Resume(c.Archive); err != nil {
		return err
	}
	if err := s.machine.Restore(body); err != nil {
		return err
	}
	s.useVersion(c.Version)
	return nil
}

func (s *State) readTables(in *wire.Reader) error {
	s.sessions = nil
	for range in.Count(20) {
		s.sessions = append(s.sessions, readSession(in))
	}
	s.requests = readRequests(in)
	s.assemblies = readAssemblies(in)
	return in.Finish()
}

func appendRequest(b []byte, r *request) []byte {
	b = append(wire.AppendBytes(b, r.id), r.hash[:]...)
	return appendResult(wire.AppendInt(b, r.ranAt), r.result)
}

func readRequests(in *wire.Reader) (t requests) {
	for range in.Count(36) {
		r := &request{id: in.Text()}
		copy(r.hash[:], in.Take(len(r.hash)))
		r.ranAt, r.result = time.Duration(in.Int()), readResult(in)
		t.add(r)
	}
	return t
}

func appendSession(b []byte, s session) []byte {
	b = wire.AppendUint(wire.AppendWord(wire.AppendWord(b, s.Origin), s.Nonce), s.Opened)
	b = wire.AppendList(b, s.ClientAddrs, wire.AppendBytes)
	return wire.AppendList(wire.AppendUint(b, s.floor), s.outcomes, appendOutcome)
}

func appendOutcome(b []byte, o Outcome) []byte {
	return wire.AppendList(wire.AppendUint(b, o.Seq), o.Results, appendResult)
}

func readOutcome(in *wire.Reader) Outcome {
	return Outcome{Seq: in.Uint(), Results: wire.ReadList(in, MaxBundleCommands, func() Result { return readResult(in) })}
}

func readSession(in *wire.Reader) *session {
	s := &session{Session: Session{Origin: engine.NodeID(in.Word()), Nonce: in.Word(), Opened: engine.Slot(in.Uint()), ClientAddrs: readAddrs(in)}}
	s.floor = in.Uint()
	for range in.Count(2) {
		o := readOutcome(in)
		s.outcomes = append(s.outcomes, o)
		s.bytes += sizeOf(o.Results)
	}
	return s
}

func appendResult(b []byte, r Result) []byte {
	return wire.AppendBytes(append(b, byte(r.Code)), r.Data)
}

func readResult(in *wire.Reader) Result {
	r := Result{Code: Code(in.Byte()), Data: slices.Clone(in.Bytes())}
	if r.Code > PiecesLost {
		in.Fail()
	}
	return r
}
