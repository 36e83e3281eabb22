package synodtest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/sim/cluster"
)

// A replay is an experiment under way.
type replay struct {
	experiment
	machines         *machines
	archive          *archive.Archive // each successor finds it as it was at the last Freeze
	machine, retired synod.StateMachine
	empty            []byte // the snapshot of a durable machine that has had no command
	seen             []observation
	lastResult       []byte
	views            []io.WriterTo // of the last lateView steps
}

// run returns an observation for each step before the first that fails.
func (e experiment) run(t *testing.T, s subject, h history) (seen []observation, err error) {
	synctest.Test(t, func(*testing.T) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
		}()
		r := replay{experiment: e, machines: s.newMachines(), archive: archive.New(nil)}
		defer r.close()
		r.machine, r.retired = r.open("0"), r.open("1")
		if s.durable {
			r.empty, err = cluster.Written(r.machine.Freeze())
		}
		for i := 0; i < len(h) && err == nil; i++ {
			err = r.take(h[i])
			seen = r.seen
		}
	})
	return seen, err
}

func (r *replay) open(name string) synod.StateMachine {
	m := r.machines.reopen(name)
	switch m := m.(type) {
	case synod.ArchivingMachine:
		m.UseArchive(r.archive)
	case synod.DurableMachine:
		_, err := m.Bookmark()
		must("Bookmark", err)
	}
	return m
}

// newcomer puts an empty machine in the place of the retired one. The two names take turns.
func (r *replay) newcomer() synod.StateMachine {
	name := strconv.Itoa((len(r.seen) + 1) % 2)
	r.machines.discard(name)
	return r.open(name)
}

func (r *replay) close() {
	for _, view := range r.views {
		cluster.Discard(view)
	}
	r.machines.close()
}

func (r *replay) take(s step) error {
	time.Sleep(r.tick)
	if r.prelude != nil && len(r.seen) > 0 {
		if err := r.prelude(r, s); err != nil {
			return err
		}
	}
	result := r.apply(s)
	if r.lateReply && len(r.seen) > 0 {
		r.seen[len(r.seen)-1].result = string(r.lastResult)
	}
	r.lastResult = result
	now := observation{result: string(result), midBatch: r.batch > 0 && (len(r.seen)+1)%r.batch != 0}
	if !now.midBatch {
		snapshot, err := r.endBatch()
		if err != nil {
			return err
		}
		now.state = crc32.ChecksumIEEE(snapshot)
	}
	r.seen = append(r.seen, now)
	return nil
}

func (r *replay) apply(s step) []byte {
	if s.advance {
		r.machine.(synod.TimedMachine).Advance(s.Time)
		return nil
	}
	s.Data = bytes.Clone(s.Data)
	result := r.machine.Apply(s.Command)
	if r.scribble {
		result = bytes.Clone(result)
		clear(s.Data)
	}
	return result
}

// endBatch returns the machine's snapshot, which a successor has then restored.
func (r *replay) endBatch() ([]byte, error) {
	steps := len(r.seen) + 1
	if err := r.commit(steps); err != nil {
		return nil, err
	}
	snapshot, err := cluster.Written(r.machine.Freeze())
	if err == nil && r.successor != nil {
		r.machine, r.retired = r.successor(r), r.machine
		err = cmp.Or(r.machine.Restore(bytes.NewReader(snapshot)), r.commit(steps))
	}
	if err == nil && r.lateView > 0 {
		err = r.writeLate()
	}
	return snapshot, err
}

// writeLate takes a view of the present step, and writes that of an earlier one
// over what was observed of it.
func (r *replay) writeLate() error {
	if r.views = append(r.views, r.machine.Freeze()); len(r.views) <= r.lateView {
		return nil
	}
	oldest := r.views[0]
	r.views = r.views[1:]
	snapshot, err := cluster.Written(oldest)
	if err == nil {
		r.seen[len(r.seen)-r.lateView].state = crc32.ChecksumIEEE(snapshot)
	}
	return err
}

// bookmarkOf stands in for a member's, with a count of steps for its slot.
func bookmarkOf(steps int) synod.Bookmark {
	return binary.LittleEndian.AppendUint64(nil, uint64(steps))
}

func (r *replay) commit(steps int) error {
	if kept, ok := r.machine.(synod.DurableMachine); ok {
		return kept.Commit(bookmarkOf(steps))
	}
	return nil
}

// reopen closes and opens the machine, and requires the bookmark of the last step.
func (r *replay) reopen(step) error {
	r.machine = r.machines.reopen("0")
	b, err := r.machine.(synod.DurableMachine).Bookmark()
	if want := bookmarkOf(len(r.seen)); err == nil && !bytes.Equal(b, want) {
		return fmt.Errorf("its bookmark is %x, and it was last given %x", b, want)
	}
	return err
}

// crash is reopen with a step that is never committed.
func (r *replay) crash(next step) error {
	r.apply(next)
	return r.reopen(next)
}

// reset empties the machine and restores it, and looks at the bookmark as a crash would leave it after each.
func (r *replay) reset(next step) error {
	kept, steps := r.machine.(synod.DurableMachine), len(r.seen)
	saved, err := cluster.Written(kept.Freeze())
	if err := cmp.Or(err, kept.Reset(), r.commit(steps)); err != nil {
		return err
	}
	if left, err := cluster.Written(kept.Freeze()); err != nil || !bytes.Equal(left, r.empty) {
		return cmp.Or(err, errors.New("it is not empty"))
	}
	if err := cmp.Or(kept.Reset(), r.reopen(next)); err != nil {
		return err
	}
	if err := cmp.Or(r.machine.Restore(bytes.NewReader(saved)), r.reopen(next)); err != nil {
		return err
	}
	return cmp.Or(r.machine.Restore(bytes.NewReader(saved)), r.commit(steps))
}
