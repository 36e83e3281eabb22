package synodtest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/synod/synod"
)

// machines opens the machines of one run or replay, and closes them all in the end. A failure
// to do either is a panic, which the run or the replay reports.
type machines struct {
	subject subject
	dir     string // holds those of durable machines
	open    []opened
	made    int
}

type opened struct {
	name    string
	machine synod.StateMachine
}

func (s subject) newMachines() *machines { return &machines{subject: s} }

// checkMachine opens one, to see that it can be, and that it is of the kind that the Config says.
func (s subject) checkMachine() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	all := s.newMachines()
	defer all.close()
	m := all.fresh()
	_, archives := m.(synod.ArchivingMachine)
	switch _, durable := m.(synod.DurableMachine); {
	case durable && archives:
		return errors.New("a state machine cannot be both durable and archiving")
	case durable && !s.durable:
		return errors.New("the machine is a synod.DurableMachine; give Config.Open in place of Config.New, so that it can be restarted")
	case s.durable && !durable:
		return errors.New("Config.Open must return a synod.DurableMachine, with the methods Bookmark, Commit and Reset")
	}
	return nil
}

// fresh returns an empty machine.
func (all *machines) fresh() synod.StateMachine {
	all.made++
	return all.reopen(strconv.Itoa(all.made))
}

// reopen closes the machine of that name, if there is one, and opens another on what it has left.
func (all *machines) reopen(name string) synod.StateMachine {
	all.closeIf(func(o opened) bool { return o.name == name })
	var dir string
	if all.subject.durable {
		dir = all.makeDir(name)
	}
	m, err := all.subject.open(dir)
	must("Config.Open", err)
	all.open = append(all.open, opened{name, m})
	return m
}

func (all *machines) makeDir(name string) string {
	if all.dir == "" {
		dir, err := os.MkdirTemp(all.subject.root, "")
		must("making a directory", err)
		all.dir = dir
	}
	dir := filepath.Join(all.dir, name)
	must("making a directory", os.MkdirAll(dir, 0o700))
	return dir
}

// discard closes a machine that is of no more use.
func (all *machines) discard(name string) {
	if all.closeIf(func(o opened) bool { return o.name == name }); all.dir != "" {
		must("removing a directory", os.RemoveAll(filepath.Join(all.dir, name)))
	}
}

func (all *machines) close() {
	if all.closeIf(func(opened) bool { return true }); all.dir != "" {
		must("removing a directory", os.RemoveAll(all.dir))
	}
}

func (all *machines) closeIf(chosen func(opened) bool) {
	var err error
	all.open = slices.DeleteFunc(all.open, func(o opened) bool {
		if closer, ok := o.machine.(io.Closer); ok && chosen(o) {
			err = errors.Join(err, closer.Close())
		}
		return chosen(o)
	})
	must("the machine's Close", err)
}

func must(what string, err error) {
	if err != nil {
		panic(fmt.Sprintf("%s failed: %v", what, err))
	}
}
