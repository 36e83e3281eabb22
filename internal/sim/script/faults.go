package script

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/simdisk"
)

// A target is a member that a fault is done to.
type target struct {
	*cluster.Member
	*notes
	stage *stage
}

// A fault reads its arguments from the line.
type fault func(target, *line)

var errDoubted = errors.New("the script has cast doubt on it")

var faults = map[string]fault{
	"start":          func(m target, _ *line) { m.Start() },
	"kill":           func(m target, _ *line) { m.Kill() },
	"crash":          func(m target, _ *line) { m.PowerCut() },
	"seem-gone":      func(m target, _ *line) { m.SeemGone() },
	"list-peers":     func(m target, _ *line) { m.Join = true },
	"relocate":       func(m target, _ *line) { m.Relocate() },
	"wipe":           func(m target, _ *line) { m.Wipe() },
	"spoil":          func(m target, _ *line) { m.Spoil() },
	"downgrade":      func(m target, _ *line) { m.Speaks, m.Holds = version.V1, false },
	"upgrade":        func(m target, _ *line) { m.Speaks, m.Holds = version.Latest, false },
	"hold-version":   func(m target, _ *line) { m.Speaks, m.Holds = version.Latest, true },
	"forget-writers": func(m target, _ *line) { m.WritersUnsaid = true },
	"doubt":          func(m target, _ *line) { m.Doubt = errDoubted },
	"stop-doubting":  func(m target, _ *line) { m.Doubt = nil },
	"disk-full":      func(m target, _ *line) { m.Disk.SetFull(true) },
	"disk-free":      func(m target, _ *line) { m.Disk.SetFull(false) },
	"fail-sync":      func(m target, _ *line) { m.Disk.FailSyncAfter(0) },
	"pause":          func(m target, _ *line) { m.resume = m.Pause() },
	"stall":          func(m target, _ *line) { m.resume = m.StallDisk() },
	"skew":           func(m target, w *line) { m.Skew = w.duration() },
	"run-copy":       func(m target, _ *line) { m.double = m.Copy() },
	"stranger":       func(m target, _ *line) { m.stage.StartStranger(replica.Peer{Name: m.Name}) },
	"supervise":      func(m target, _ *line) { m.supervised = true },

	"resume": resume, "stop": stop, "crash-within": crashWithin, "slow-disk": slowDisk, "back-up": backUp, "put-back": putBack,
	"rot": rot, "lose": lose, "zero": zero, "tear": tear, "other-checks": otherChecks,
	"lie": lie, "twin": twin, "stop-lying": stopLying,
}

// inflict does a fault to each member that the line names.
func (f fault) inflict(w *line) {
	members := w.who()
	arguments := w.words
	for _, m := range members {
		w.words = arguments
		f(target{m, w.stage.notesOf(m.Name), w.stage}, w)
	}
}

func resume(m target, _ *line) {
	if m.resume == nil {
		failf("%s is neither paused nor stalled", m.Name)
	}
	m.resume()
	m.resume = nil
}

func slowDisk(m target, w *line) {
	takes := w.duration()
	m.JobTime[process.LaneJournal] = sim.Span{Least: takes, Most: takes}
}

func stop(m target, _ *line) {
	m.Stop()
	m.stage.await(m.Name+" to stop", func() bool { return !m.Running() })
}

func crashWithin(m target, w *line) {
	m.Disk.DieAfter(m.stage.Rand.IntN(max(w.number(), 1)))
	m.doomed = true
}

// A backup is a copy of a member's directory.
type backup struct {
	disk        *simdisk.Disk
	incarnation engine.NodeID
	known       engine.Slot // to be decided
	putBack     bool
}

func backUp(m target, _ *line) {
	if m.Running() {
		failf("%s is running", m.Name)
	}
	m.backup = &backup{disk: m.Disk.Clone(m.stage.Rand), incarnation: m.Incarnation, known: m.Known()}
}

func putBack(m target, _ *line) {
	b := m.backup
	if m.Running() || b == nil {
		failf("%s is running, or has no backup", m.Name)
	}
	m.Disk, m.Damaged, b.putBack = b.disk.Clone(m.stage.Rand), true, true
}

func lie(m target, w *line) {
	kind, victims := cluster.Lie(w.next()), m.stage.Members
	if !m.stage.Kind.Byzantine || !slices.Contains(cluster.Lies, kind) {
		failf("there is no lie %q on this engine", kind)
	}
	if w.skip("to") {
		victims = w.who()
	}
	m.lies = append(m.lies, m.Lie(kind, victims))
}

// twin gives the copy some members to talk to, and leaves the original the rest.
func twin(m target, w *line) {
	twin, side := m.Twin(), w.group()
	m.lies = append(m.lies, twin.Kill)
	for _, other := range m.stage.Members {
		absent := twin
		if side(other) {
			absent = m.Member
		}
		absent.Cut(other.Node)
		other.Cut(absent.Node)
		m.lies = append(m.lies, func() {
			absent.Mend(other.Node)
			other.Mend(absent.Node)
		})
	}
}

func stopLying(m target, _ *line) {
	for _, stop := range m.lies {
		stop()
	}
	m.lies = nil
}

func zero(m target, w *line) {
	must(m.Disk.Zero(locate(m.Member, w.next())))
	m.Damaged = true
}

// otherChecks leaves the header of each segment sound, and changes the salt in it, so
// that no seal or record passes its check.
func otherChecks(m target, _ *line) {
	const saltOffset, sumOffset = 48, process.SectorSize - 4
	for _, name := range m.JournalFiles() {
		header := m.Disk.Contents(name)[:sumOffset]
		header[saltOffset]++
		header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, crc32.MakeTable(crc32.Castagnoli)))
		must(m.Disk.Overwrite(name, header, 0))
	}
	m.Damaged = true
}

func tear(m target, _ *line) {
	if !m.Tear() {
		failf("the last segment of %s has no record", m.Name)
	}
}

// locate returns a file of the member's, and an offset in it that matters.
func locate(m *cluster.Member, what string) (file string, offset int64) {
	for _, name := range slices.Backward(m.Disk.Names()) {
		contents := m.Disk.Contents(name)
		if what == "identity" && name == "member" || what == "snapshot" && strings.HasPrefix(name, "snapshot-") {
			return name, int64(len(contents) / 2)
		}
		if at := bytes.Index(contents, dataOf(what)); at >= 0 && slices.Contains(m.JournalFiles(), name) {
			return name, int64(at)
		}
	}
	failf("the disk of %s does not hold %s", m.Name, what)
	return "", 0
}

func rot(m target, w *line) {
	must(m.Disk.Rot(locate(m.Member, w.next())))
	m.Damaged = true
}

func lose(m target, w *line) {
	file, _ := locate(m.Member, w.next())
	must(m.Disk.Remove(file))
	m.Damaged = true
}
