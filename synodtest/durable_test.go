package synodtest

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/synod/synod"
)

// A lapse is one mistake that a register can be made with.
type lapse int

const (
	careful lapse = iota
	storesInApply
	commitsOnClose
	forgetsCount
	forgetsBookmark
	readsCommitted
	keepsOnReset
	dropsBookmark
)

type tally struct{ sum, count uint64 }

// A drawer is what a register keeps in its directory.
type drawer struct {
	tally
	bookmark synod.Bookmark
}

// A register is a durable machine that adds up its commands.
type register struct {
	tally
	stored *drawer
	lapse  lapse
	open   *atomic.Int64
}

func registers(l lapse, open *atomic.Int64) Config[*register] {
	var drawers sync.Map // by directory; one that synodtest has emptied has no marker
	return Config[*register]{
		Open: func(dir string) (*register, error) {
			if os.Mkdir(filepath.Join(dir, "marker"), 0o700) == nil {
				drawers.Store(dir, new(drawer))
			}
			d, _ := drawers.Load(dir)
			r := &register{tally: d.(*drawer).tally, stored: d.(*drawer), lapse: l, open: open}
			if open.Add(1); l == forgetsCount {
				r.count = 0
			}
			return r, nil
		},
		Command: func(r *rand.Rand) []byte { return []byte{byte(r.Uint32())} },
		Nodes:   3, Runs: 1,
	}
}

func (r *register) Apply(cmd synod.Command) []byte {
	if r.lapse == readsCommitted {
		r.sum = r.stored.sum
	}
	if r.sum, r.count = r.sum+uint64(cmd.Data[0]), r.count+1; r.lapse == storesInApply {
		r.stored.tally = r.tally
	}
	return fmt.Append(nil, r.sum)
}

func (r *register) Commit(b synod.Bookmark) error {
	if r.stored.tally = r.tally; r.lapse != forgetsBookmark {
		r.stored.bookmark = b
	}
	return nil
}

func (r *register) Bookmark() (synod.Bookmark, error) { return r.stored.bookmark, nil }

func (r *register) Reset() error {
	if r.sum = 0; r.lapse != keepsOnReset {
		r.count = 0
	}
	return nil
}

func (r *register) Freeze() io.WriterTo { return bytes.NewReader(fmt.Appendln(nil, r.sum, r.count)) }

func (r *register) Restore(in io.Reader) error {
	if r.lapse == dropsBookmark {
		r.stored.bookmark = nil
	}
	_, err := fmt.Fscanln(in, &r.sum, &r.count)
	return err
}

func (r *register) Close() error {
	if r.open.Add(-1); r.lapse == commitsOnClose {
		r.stored.tally = r.tally
	}
	return nil
}

func TestTheLapsesOfADurableMachineAreFound(t *testing.T) {
	for l, want := range map[lapse]string{
		storesInApply:   "Apply stores something before Commit does",
		commitsOnClose:  "or Close does",
		forgetsCount:    "only in memory",
		forgetsBookmark: "its bookmark is , and it was last given",
		readsCommitted:  "must see the changes of earlier commands",
		keepsOnReset:    "Reset must empty",
		dropsBookmark:   "nor Restore may change the bookmark",
	} {
		var open atomic.Int64
		cfg := registers(l, &open)
		cfg.Faults = "none"
		if expect(t, check(t, cfg), want); open.Load() != 0 {
			t.Errorf("%d machines are left open after a failure", open.Load())
		}
	}
}

func TestASoundDurableMachinePassesAndIsClosed(t *testing.T) {
	var open atomic.Int64
	if Run(t, registers(careful, &open)); open.Load() != 0 {
		t.Errorf("%d machines are left open", open.Load())
	}
}

func TestOpenAndNewAreEachForTheirKindOfMachine(t *testing.T) {
	cfg := registers(careful, new(atomic.Int64))
	cfg.Open, cfg.New = nil, func() *register { return &register{open: new(atomic.Int64)} }
	expect(t, check(t, cfg), "give Config.Open")

	plain := shelves(sound)
	plain.New, plain.Open = nil, func(string) (*shelf, error) { return new(shelf), nil }
	expect(t, check(t, plain), "must return a synod.DurableMachine")
	plain.Open = func(string) (*shelf, error) { return nil, io.ErrClosedPipe }
	expect(t, check(t, plain), "Config.Open failed: io: read/write on closed pipe")
}
