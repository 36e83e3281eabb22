package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/internal/topology/wiring"
)

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func file(t *testing.T, content string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "words.txt")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestAgreesWithAPlainCountOfTheManual(t *testing.T) {
	files, _ := filepath.Glob("../../docs/*.md")
	words := Tally{}
	for _, name := range files {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, word := range regexp.MustCompile(`[\pL\pM]+`).FindAllString(string(content), -1) {
			words[strings.ToLower(word)]++
		}
	}
	var got, want strings.Builder
	err := errors.Join(show(&want, words, len(words)), run(deadline(t), options{nodes: 7, top: len(words) + 1, files: files}, &got))
	if err != nil || got.String() != want.String() || len(words) < 1000 {
		t.Errorf("%v; got\n%.200s\nwant\n%.200s", err, &got, &want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	var out strings.Builder
	files := []string{file(t, "\ufeffCafé au lait,\r\ncafé"), file(t, "")}
	if err := run(deadline(t), options{nodes: 1, top: 2, files: files}, &out); err != nil || out.String() != "      2 café\n      1 au\n" {
		t.Errorf("got %q, %v", &out, err)
	}
	err := run(deadline(t), options{nodes: 2, files: []string{file(t, "\xff\xfeh\x00i\x00")}}, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "words.txt is not UTF-8") {
		t.Errorf("UTF-16 gave %v", err)
	}
}

// joined is a log that signals each node that joins.
type joined chan struct{}

func (j joined) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "has joined") {
		j <- struct{}{}
	}
	return len(line), nil
}

func TestNodesJoinThroughAManager(t *testing.T) {
	listener := testkit.Listen(t)
	ctx, joins := deadline(t), make(joined, 16)
	logger := slog.New(slog.NewTextHandler(joins, nil))
	server, err := manager.Serve(ctx, manager.ServerConfig{Plan: wiring.Plan{Arity: 2}, Listener: listener, Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()

	const nodes = 4
	var out strings.Builder
	o, ends := options{server.Addr(), nodes, 5, []string{file(t, strings.Repeat("to be or not to be ", 20_000))}}, make(chan error)
	go func() { ends <- run(ctx, o, &out) }()
	<-joins
	for range nodes - 1 {
		go func() { ends <- run(ctx, options{manager: server.Addr()}, io.Discard) }()
	}
	for range nodes {
		err = errors.Join(err, <-ends)
	}
	if want := "  40000 be\n  40000 to\n  20000 not\n  20000 or\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v", &out, err)
	}
}
