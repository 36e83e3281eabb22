package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/synod/synod/gear"
)

const chunkBytes = 16 << 10

// A Tally says how often each word occurs.
type Tally map[string]int

var (
	arrivals = gear.NewKey[string]("arrival")
	chunks   = gear.NewKey[string]("chunk")
	tallies  = gear.NewKey[Tally]("tally")
)

// count is every node's share of the work.
func count(n *gear.Node) error {
	var chunk string
	return n.Serve("count", func(r *gear.Run) error {
		tally := Tally{}
		for word := range strings.FieldsFuncSeq(chunk, func(c rune) bool { return !unicode.In(c, unicode.Letter, unicode.Mark) }) {
			tally[strings.ToLower(word)]++
		}
		return tallies.Put(r, tally)
	}, chunks.Take(&chunk))
}

// help is the program of every node but the root.
func help(n *gear.Node) error {
	var chunk string
	fetch := func(r *gear.Run) error { return chunks.Put(r, chunk) }
	return errors.Join(
		n.Serve("fetch", fetch, chunks.TakeFrom(gear.Parent, &chunk)),
		count(n), passUp(n, tallies), passUp(n, arrivals),
		arrivals.Put(n, n.Name()),
	)
}

func passUp[T any](n *gear.Node, key gear.Key[T]) error {
	var value T
	return n.Serve("pass up", func(r *gear.Run) error { return key.PutTo(r, gear.Parent, value) }, key.Take(&value))
}

// A root reads the files and sums the tallies.
type root struct {
	words           Tally
	chunks, tallies int
}

func (root *root) lead(ctx context.Context, n *gear.Node, o options) error {
	if len(o.files) == 0 {
		return errors.New("the root needs some files to count the words of")
	}
	var tally Tally
	add := func(*gear.Run) error {
		for word, count := range tally {
			root.words[word] += count
		}
		root.tallies++
		return nil
	}
	err := errors.Join(count(n), n.Serve("add", add, tallies.Take(&tally)), awaitHelpers(ctx, n, o.nodes-1))
	for i := 0; err == nil && i < len(o.files); i++ {
		err = root.read(n, o.files[i])
	}
	return err
}

func awaitHelpers(ctx context.Context, n *gear.Node, helpers int) error {
	all, alone := make(chan struct{}), helpers < 1
	err := n.Serve("count arrivals", func(*gear.Run) error {
		if helpers--; helpers == 0 {
			close(all)
		}
		return nil
	}, arrivals.Take(nil))
	if err != nil || alone {
		return err
	}
	select {
	case <-all:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// read puts a file in chunks that end between words. It waits while the queue is
// full, so a file may be larger than memory.
func (root *root) read(n *gear.Node, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	fields, chunk := bufio.NewScanner(file), []byte(nil)
	fields.Split(bufio.ScanWords)
	for more := true; more; {
		if more = fields.Scan(); more {
			chunk = append(append(chunk, fields.Bytes()...), ' ')
		}
		if len(chunk) < chunkBytes && more {
			continue
		}
		if !utf8.Valid(chunk) {
			return fmt.Errorf("%s is not UTF-8 text", name)
		}
		if err := chunks.Put(n, string(chunk)); err != nil {
			return err
		}
		root.chunks, chunk = root.chunks+1, chunk[:0]
	}
	if err := fields.Err(); err != nil {
		return fmt.Errorf("cannot read the words of %s: %w", name, err)
	}
	return nil
}
