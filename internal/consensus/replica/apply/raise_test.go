package apply

import (
	"errors"
	"testing"

	"github.com/synod/synod/internal/base/version"
)

func TestAStateStopsBeforeAVersionThatItDoesNotSpeak(t *testing.T) {
	s := opened()
	s.next(0, Raise{To: version.Latest}.Encode())
	s.next(0, Raise{To: version.V1}.Encode())
	s.next(0, []byte{99}) // what is merely unknown halts nobody
	s.next(0, bundle(1, 1, "", "x"))
	if err := s.Flush(); err != nil || s.Report().Version != version.Latest || s.ran() != 1 {
		t.Fatalf("at version %d, after %d commands: %v", s.Report().Version, s.ran(), err)
	}
	slot := s.Report().Slot
	s.next(0, append(Raise{To: version.Latest + 1}.Encode(), "fields of its own"...))
	s.next(0, bundle(2, 2, "", "y"))
	if err := s.Flush(); !errors.Is(err, version.ErrTooNew) || s.Report().Slot != slot || s.ran() != 1 {
		t.Errorf("it went on to slot %d, and ran %d commands: %v", s.Report().Slot, s.ran(), err)
	}
}

func TestASnapshotOfALaterVersionIsRefusedAsSuch(t *testing.T) {
	frozen := opened().Freeze()
	frozen.Meta.Version = version.Latest + 1
	for _, meta := range [][]byte{append(frozen.EncodeMeta(), 99, 1, 0), {snapshotVersion + 1}} {
		if _, err := ReadMeta(meta); !errors.Is(err, version.ErrTooNew) {
			t.Errorf("%x gave %v", meta, err)
		}
	}
}
