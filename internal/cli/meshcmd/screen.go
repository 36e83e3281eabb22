package meshcmd

import (
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/synod/synod/internal/cli/command"
)

const (
	eraseLine = "\r\x1b[K"
	// A line that wrapped could not be erased, so the terminal is told to cut it.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// A meshScreen shows results, and is the log's writer. On a terminal it keeps the
// newest result on one line, below the log.
type meshScreen struct {
	out, log     io.Writer
	live, swatch bool

	mu     sync.Mutex
	line   string // what the terminal's last line shows
	closed bool
}

func newMeshScreen(cmd *cobra.Command) *meshScreen {
	return &meshScreen{
		out: cmd.OutOrStdout(), log: cmd.ErrOrStderr(), swatch: os.Getenv("NO_COLOR") == "",
		live: !command.WantsJSON(cmd) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb",
	}
}

func (s *meshScreen) show(r meshResult) error {
	if !s.live {
		return command.WriteJSON(s.out, r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.line = r.line(s.swatch)
	return s.draw()
}

func (s *meshScreen) draw() error {
	_, err := io.WriteString(s.out, eraseLine+wrapOff+s.line+wrapOn)
	return err
}

func (s *meshScreen) Write(entry []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.line != "" {
		_, _ = io.WriteString(s.out, eraseLine)
		defer func() { _ = s.draw() }()
	}
	return s.log.Write(entry)
}

// close leaves the last result on the terminal.
func (s *meshScreen) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.line != "" {
		_, _ = io.WriteString(s.out, "\n")
	}
	s.line, s.closed = "", true
}
