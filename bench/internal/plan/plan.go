// Package plan settles what a run of a benchmark does, and in which order: it reads
// the flags, and has the systems take turns.
package plan

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/synod/synod/bench/internal/report"
)

// Flags are those of one benchmark.
type Flags struct {
	*flag.FlagSet
	lists []func() error // each reads the value of one
}

// NewFlags returns a set that has only -charts.
func NewFlags(name string, charts *report.Charts) *Flags {
	f := &Flags{FlagSet: flag.NewFlagSet(name, flag.ExitOnError)}
	f.StringVar((*string)(charts), "charts", "", "write SVG charts into this `directory`")
	return f
}

// Choice defines a flag that lists some of the known names, and by default all.
func (f *Flags) Choice(into *[]string, name, usage string, known ...string) {
	list(f, into, name, strings.Join(known, ","), usage, "some of "+strings.Join(known, ", "), func(item string) (string, bool) {
		return item, slices.Contains(known, item)
	})
}

// Numbers defines a flag that lists positive numbers, which may have units such as MB.
func (f *Flags) Numbers(into *[]int64, name, preset, usage string) {
	list(f, into, name, preset, usage, "positive numbers", func(item string) (int64, bool) {
		n, err := humanize.ParseBytes(item)
		return int64(n), err == nil && int64(n) > 0
	})
}

func list[T comparable](f *Flags, into *[]T, name, preset, usage, takes string, read func(string) (T, bool)) {
	text := f.String(name, preset, usage)
	f.lists = append(f.lists, func() error {
		for item := range strings.SplitSeq(*text, ",") {
			value, ok := read(item)
			if !ok || slices.Contains(*into, value) {
				return fmt.Errorf("-%s takes %s, each once, and not %q", name, takes, *text)
			}
			*into = append(*into, value)
		}
		return nil
	})
}

// Parse reads the arguments. Every count and time must be positive, except those that may be zero.
func (f *Flags) Parse(args []string, mayBeZero ...string) error {
	err := f.FlagSet.Parse(args)
	if f.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; the usage is: bench [subcommand] [flags]", f.Arg(0))
	}
	f.VisitAll(func(each *flag.Flag) {
		n := reflect.ValueOf(each.Value.(flag.Getter).Get())
		if n.CanInt() && (n.Int() < 0 || n.IsZero() && !slices.Contains(mayBeZero, each.Name)) {
			err = errors.Join(err, fmt.Errorf("-%s must be positive, and not %s", each.Name, each.Value))
		}
	})
	for _, read := range f.lists {
		err = errors.Join(err, read())
	}
	return err
}

// Rounds has the players take Turns in so many rounds, counted from 1.
func Rounds[T any](rounds int, players []T, play func(round int, player T) error) (err error) {
	for round := 1; round <= rounds && err == nil; round++ {
		err = Turns(round, players, func(player T) error { return play(round, player) })
	}
	return err
}

// Turns gives each player its turn in a round, until one fails. The machine's speed
// drifts, so each round starts with the next player.
func Turns[T any](round int, players []T, play func(T) error) error {
	for i := range players {
		if err := play(players[(round-1+i)%len(players)]); err != nil {
			return err
		}
	}
	return nil
}
