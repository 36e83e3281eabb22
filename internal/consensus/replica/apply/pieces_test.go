package apply

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
)

func raised() *State {
	s := opened()
	s.next(0, Raise{To: version.V2}.Encode())
	return s
}

// piece is one of two, or with index 2, the last.
func piece(seq, number uint64, index byte, data string) []byte {
	return bundle(seq, 1, Piece{Number: number, Index: index, Count: 2}.ID(), data)
}

func wantLast(t *testing.T, what string, results []Result, want Result) {
	t.Helper()
	if got := results[len(results)-1]; got.Code != want.Code || !bytes.Equal(got.Data, want.Data) {
		t.Errorf("%s: got code %d and %.20q, want %d and %q", what, got.Code, got.Data, want.Code, want.Data)
	}
}

func TestPiecesMakeACommandOnlyIfAllAreThere(t *testing.T) {
	whole, lost := Result{Data: []byte("ab")}, Result{Code: PiecesLost}
	for what, c := range map[string]struct {
		pieces [][]byte
		want   Result
	}{
		"out of order":       {[][]byte{piece(2, 1, 1, "b"), piece(1, 1, 0, "a"), piece(3, 1, 2, "")}, whole},
		"one missing":        {[][]byte{piece(1, 1, 0, "a"), piece(3, 1, 2, "")}, lost},
		"none":               {[][]byte{piece(3, 1, 2, "")}, lost},
		"of two commands":    {[][]byte{piece(1, 1, 0, "x"), piece(2, 2, 1, "b"), piece(3, 2, 2, "")}, lost},
		"an older one, late": {[][]byte{piece(2, 2, 0, "a"), piece(3, 2, 1, "b"), piece(1, 1, 0, "x"), piece(4, 2, 2, "")}, whole},
		"ended twice":        {[][]byte{piece(1, 1, 0, "a"), piece(2, 1, 1, "b"), piece(3, 1, 2, ""), piece(4, 1, 2, "")}, lost},
		"beyond its count":   {[][]byte{piece(1, 1, 0, "a"), piece(2, 1, 1, "b"), piece(3, 1, 3, "")}, lost},
	} {
		wantLast(t, what, raised().next(0, slices.Concat(c.pieces...)), c.want)
	}
	wantLast(t, "at version 1", opened().next(0, piece(1, 1, 0, "a")), Result{Data: []byte("a")})
}

func TestACommandInPiecesRunsOnceUnderItsID(t *testing.T) {
	s := raised()
	s.next(0, slices.Concat(piece(1, 1, 0, "a"), piece(2, 1, 1, "b"), piece(3, 1, 2, "id")))
	wantLast(t, "the same, whole", s.next(0, bundle(4, 1, "id", "ab")), Result{Data: []byte("ab")})
	if s.ran() != 1 {
		t.Errorf("it ran %d times", s.ran())
	}
}

func TestPiecesOutlastASnapshotButNotTheirSessionOrTime(t *testing.T) {
	begun := func() *State {
		s := raised()
		s.next(0, piece(1, 1, 0, "a"))
		return s
	}
	rest := slices.Concat(piece(2, 1, 1, "b"), piece(3, 1, 2, ""))
	meta, body := snapshotOf(t, begun())
	restored := New(1, new(echo), pair)
	if err := restored.Restore(meta, bytes.NewReader(body)); err != nil {
		t.Fatal(err)
	}
	wantLast(t, "after a snapshot", restored.next(pieceLifetime, rest), Result{Data: []byte("ab")})
	wantLast(t, "too late", begun().next(pieceLifetime+time.Second, rest), Result{Code: PiecesLost})

	s := begun()
	if s.next(0, OpenSession{Origin: 1, Replaces: 1}.Encode()); len(s.assemblies) > 0 {
		t.Error("an ended session's pieces are kept")
	}
	for batch, want := range map[string]string{string(rest): "1 1 0", string(piece(3, 1, 2, "")): "0 0 1"} {
		s = begun()
		recovery := s.Recover(Tail{})
		recovery.Apply(engine.Position{Slot: 9}, []byte(batch))
		if got := fmt.Sprint(s.ran(), recovery.Commands, recovery.Omitted); got != want {
			t.Errorf("a recovery ran, counted and omitted %s, want %s", got, want)
		}
	}
}

func TestASessionsPiecesAreBounded(t *testing.T) {
	var table assemblies
	table.take(Bundle{}, Command{ID: Piece{Count: 2}.ID()}, 0)
	table[0].pieces[0] = make([]byte, MaxAssembledSize)
	_, result := table.take(Bundle{}, Command{ID: Piece{Index: 1, Count: 2}.ID(), Data: []byte("x")}, 0)
	wantLast(t, "one byte too many", []Result{result}, Result{Code: PiecesLost})
}
