package script

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/sim/cluster"
)

// A line has the words that its command has yet to read.
type line struct {
	words []string
	stage *stage // whose members they name
}

func (w *line) next() string {
	if len(w.words) == 0 {
		failf("a word is missing")
	}
	word := w.words[0]
	w.words = w.words[1:]
	return word
}

// skip takes the next word if it is the given one, and reports whether it was.
func (w *line) skip(word string) bool {
	found := len(w.words) > 0 && w.words[0] == word
	if found {
		w.next()
	}
	return found
}

func (w *line) rest() []string {
	rest := w.words
	w.words = nil
	return rest
}

func (w *line) number() int { return parseNumber(w.next()) }

func parseNumber(word string) int {
	n, err := strconv.ParseUint(word, 10, 24)
	if err != nil {
		failf("%q is not a small whole number", word)
	}
	return int(n)
}

func (w *line) duration() time.Duration {
	word := w.next()
	d, err := time.ParseDuration(word)
	if err != nil || d <= 0 {
		failf("%q is not a length of time", word)
	}
	return d
}

// count reads a number, or a bound such as <=3, as a test.
func (w *line) count() func(int) bool {
	word := w.next()
	switch n := parseNumber(strings.TrimPrefix(strings.TrimPrefix(word, "<="), ">=")); word[0] {
	case '<':
		return func(got int) bool { return got <= n }
	case '>':
		return func(got int) bool { return got >= n }
	default:
		return func(got int) bool { return got == n }
	}
}

func lookUp[T any](known map[string]T, word string) T {
	value, ok := known[word]
	if !ok {
		failf("%q means nothing here", word)
	}
	return value
}

func (w *line) member() *cluster.Member { return w.stage.named(w.next()) }

// who reads some members, which are never none.
func (w *line) who() (members []*cluster.Member) {
	if !w.skip("all") {
		return lists.Map(strings.Split(w.next(), ","), w.stage.named)
	}
	members = slices.DeleteFunc(slices.Clone(w.stage.Members), func(m *cluster.Member) bool { return !m.Running() })
	if len(members) == 0 {
		failf("no member is running")
	}
	return members
}

// A group tells whether a member belongs to it.
type group func(*cluster.Member) bool

func everyone(*cluster.Member) bool { return true }

// group is like who, except that "all" takes in members that start later.
func (w *line) group() group {
	if w.skip("all") {
		return everyone
	}
	members := w.who()
	return func(m *cluster.Member) bool { return slices.Contains(members, m) }
}
