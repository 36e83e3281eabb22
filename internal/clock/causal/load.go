package causal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/synod/synod/internal/clock/logical"
)

// Limits of a trace, in all its files.
const (
	MaxBytes  = 512 << 20
	MaxEvents = 2_000_000
	MaxNodes  = 4096
)

// Load reads and checks the trace in a file, or in all the .jsonl files of a directory.
func Load(path string) (*Trace, error) {
	files, err := filesOf(path)
	if err != nil {
		return nil, err
	}
	t := &Trace{Extent: Complete, byNode: map[string][]*Record{}}
	for _, file := range files {
		if err := t.read(file); err != nil {
			return nil, err
		}
	}
	return t.finish(path)
}

func filesOf(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".jsonl" && !strings.HasPrefix(name, ".") {
			files = append(files, filepath.Join(path, name))
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the directory %s has no .jsonl file", path)
	}
	return files, err
}

func (t *Trace) read(file string) error {
	text, err := readText(file, MaxBytes)
	if err != nil {
		return err
	}
	if t.bytes += len(text); t.bytes > MaxBytes {
		return fmt.Errorf("%s: the trace is larger than the limit of %d MiB", file, MaxBytes>>20)
	}
	var ends ending
	number := 0
	for line := range strings.Lines(text) {
		number++
		r := &Record{JSON: strings.TrimSpace(line), file: file, line: number}
		if r.JSON == "" {
			continue
		}
		if !strings.HasSuffix(line, "\n") && isTorn(r.JSON) {
			ends.torn = true
		} else if err := t.add(r, &ends); err != nil {
			return r.fault("%w", err)
		}
	}
	t.Extent = min(t.Extent, ends.extent())
	return nil
}

func (r *Record) fault(format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %w", r.file, r.line, fmt.Errorf(format, args...))
}

func (r *Record) decode(into any) error {
	err := json.Unmarshal([]byte(r.JSON), into)
	if _, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax || r.JSON[0] != '{' {
		return fmt.Errorf("%.40q is not one whole JSON object; the line is damaged or cut short, or this is no trace", r.JSON)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the field %q cannot hold a JSON %.40s", wrong.Field, wrong.Value)
	}
	return err
}

func (t *Trace) add(r *Record, ends *ending) error {
	if err := r.decode(&r.Event); err != nil {
		return err
	}
	r.Number = r.Clock.Get(r.Node)
	earlier := t.byNode[r.Node]
	switch {
	case r.Type == TypeRun:
		return t.addHeader(r, ends)
	case r.Type == TypeFinish && r.Node == "" && ends.finished < ends.promised:
		ends.finished++
		return nil
	case r.Type == "":
		return errors.New("the event has no type")
	case len(t.Events) == MaxEvents:
		return fmt.Errorf("more events than the limit of %d", MaxEvents)
	case r.Node == "" && r.Clock.Len() > 0:
		return errors.New("the event has a clock, but no node")
	case r.Node == "":
		t.Events = append(t.Events, r)
		return nil
	case r.Clock.Len() == 0:
		return errors.New("the event has no vector clock; if the trace is from an older release, record it again")
	case r.Number != uint64(len(earlier))+1:
		return fmt.Errorf("this should be event %d of %q, but its clock says %d; lines are missing, repeated or from another run",
			len(earlier)+1, r.Node, r.Number)
	case len(earlier) == 0 && len(t.byNode) == MaxNodes:
		return fmt.Errorf("more nodes than the limit of %d", MaxNodes)
	}
	t.Events, t.byNode[r.Node] = append(t.Events, r), append(earlier, r)
	return nil
}

func (t *Trace) addHeader(r *Record, ends *ending) error {
	var h Header
	if err := r.decode(&h); err != nil {
		return err
	}
	if h.Version < 1 || h.Version > Version {
		return fmt.Errorf("the trace has format %d, and this release reads formats 1 to %d", h.Version, Version)
	}
	ends.begin(h)
	if t.Header == "" {
		t.Header = r.JSON
	}
	return nil
}

// finish links and checks the events, and puts them in order.
func (t *Trace) finish(name string) (*Trace, error) {
	if len(t.byNode) == 0 {
		return nil, fmt.Errorf("%s has no event of any node", name)
	}
	for _, r := range t.Events {
		for _, count := range r.Clock.All() {
			r.past += min(count, MaxEvents)
		}
	}
	var scratch logical.Vector
	for _, r := range t.Events {
		if r.Node != "" {
			if err := t.link(r, &scratch); err != nil {
				return nil, err
			}
		}
	}
	t.arrange()
	return t, nil
}

// previous returns the event before r at its node, or nil.
func (t *Trace) previous(r *Record) *Record {
	if r.Number < 2 {
		return nil
	}
	return t.byNode[r.Node][r.Number-2]
}

// link finds what r has received, and checks that its clock follows. Each clock is
// then above those of its causes, so the events can form no cycle.
func (t *Trace) link(r *Record, clock *logical.Vector) error {
	var known logical.Vector
	if previous := t.previous(r); previous != nil {
		known = previous.Clock
	}
	clock.Set(known)
	sources, err := t.sources(r, known)
	if err != nil {
		return err
	}
	for _, s := range sources {
		if r.Sent != 0 || s.Number > clock.Get(s.Node) {
			clock.Merge(s.Clock)
			r.Senders = append(r.Senders, s)
		}
	}
	if clock.Tick(r.Node); !clock.Equal(r.Clock) {
		return r.fault("the clock of %q is %.200s, but the events that lead to it give %.200s", r.Name(), r.Clock, clock)
	}
	return nil
}

// sources returns the event that r names as its sender. Failing that it returns those
// that are news to r's node, with each before any that it passes on.
func (t *Trace) sources(r *Record, known logical.Vector) (sources []*Record, err error) {
	news := r.Clock
	if r.Sent != 0 {
		news, known = logical.Vector{}, logical.Vector{}
		news.Raise(r.Peer, r.Sent)
	}
	for node, number := range news.All() {
		switch events := t.byNode[node]; {
		case number <= known.Get(node), node == r.Node && r.Sent == 0:
		case number > uint64(len(events)):
			return nil, r.fault("%q follows event %d of %q, of which the trace has %d; a file is missing or cut short",
				r.Name(), number, node, len(events))
		default:
			sources = append(sources, events[number-1])
		}
	}
	slices.SortStableFunc(sources, func(a, b *Record) int { return cmp.Compare(b.past, a.past) })
	return sources, nil
}

// arrange sorts the events by time, but brings causes forward where the nodes' clocks disagree.
func (t *Trace) arrange() {
	byTime := t.Events
	slices.SortStableFunc(byTime, func(a, b *Record) int { return cmp.Compare(a.Time, b.Time) })
	t.Events = make([]*Record, 0, len(byTime))
	var pending []*Record
	for _, r := range byTime {
		for pending = append(pending, r); len(pending) > 0; {
			top := pending[len(pending)-1]
			if cause := t.unplacedCause(top); cause != nil {
				pending = append(pending, cause)
				continue
			}
			if pending = pending[:len(pending)-1]; !top.placed {
				t.Events, top.placed = append(t.Events, top), true
			}
		}
	}
}

func (t *Trace) unplacedCause(r *Record) *Record {
	if previous := t.previous(r); previous != nil && !previous.placed {
		return previous
	}
	if i := slices.IndexFunc(r.Senders, func(s *Record) bool { return !s.placed }); i >= 0 {
		return r.Senders[i]
	}
	return nil
}
