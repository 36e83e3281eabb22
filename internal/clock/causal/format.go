package causal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/synod/synod/internal/clock/logical"
	"github.com/synod/synod/internal/gear/dataflow"
)

// Version is that of the traces that are written. From version 2 on, a writer that has
// written all of a run says so in a last line, of type finish.
const Version = 2

// The types that mean something to this package.
const (
	TypeRun     = "run"
	TypeFinish  = "finish"
	TypeSend    = "send"
	TypeReceive = "receive"
)

// A Header is the first line of a file.
type Header struct {
	Time int64  `json:"time"`
	Type string `json:"type"`
	// Text says how the run was started.
	Text     string `json:"text,omitempty"`
	Version  int    `json:"version"`
	Workload string `json:"workload"`
}

// NewHeader returns the header of a run of some workload, such as "store" or "gear".
func NewHeader(workload, text string) Header {
	return Header{Type: TypeRun, Text: text, Version: Version, Workload: workload}
}

// An Event is any other line.
type Event struct {
	// Time is in nanoseconds: since a simulated run began, or else since 1970. It is for
	// display, and need not agree between nodes.
	Time int64  `json:"time"`
	Type string `json:"type"`
	// Node is empty for what happens to the run as a whole. Such an event has no clock.
	Node string `json:"node,omitempty"`
	// Peer is the other end of a send or a receive.
	Peer string `json:"peer,omitempty"`
	// Sent, in a receive, is the number of the peer's event that sent the message. Without
	// it the sender is worked out from the clock, which an overtaken message does not change.
	Sent  uint64         `json:"sent,omitempty"`
	Kind  string         `json:"kind,omitempty"`
	Text  string         `json:"text,omitempty"`
	Clock logical.Vector `json:"clock,omitzero"`
}

// A Writer writes a trace, with one Write for each line: unless it is given a buffer, a
// process that is killed loses nothing. It keeps its first error, as a run cannot stop for
// one. Its methods may be called from any goroutine.
type Writer struct {
	mu  sync.Mutex
	to  io.Writer
	err error
}

// NewWriter writes a header: a [Header], or a struct that embeds one.
func NewWriter(to io.Writer, header any) *Writer {
	w := &Writer{to: to}
	w.Write(header)
	return w
}

// Write writes an [Event], or a struct that has its fields in JSON. It keeps no part of it.
func (w *Writer) Write(event any) {
	line, err := json.Marshal(event)
	// Unescaped, this character is taken for a sign that the file is in another encoding.
	line = append(bytes.ReplaceAll(line, []byte("\uFFFD"), []byte(`\ufffd`)), '\n')
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return
	}
	if err == nil {
		_, err = w.to.Write(line)
	}
	if err != nil {
		w.err = fmt.Errorf("the trace is incomplete: %w", err)
	}
}

// Finish says that the trace holds all of the run. Without it, a reader takes the trace for cut short.
func (w *Writer) Finish() {
	w.Write(struct {
		Type string `json:"type"`
	}{TypeFinish})
}

// Err returns the first error. Nothing was written after it.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// OfGear returns the line for an event of a gear node.
func OfGear(time int64, node string, e dataflow.Traced) Event {
	return Event{Time: time, Node: node, Type: e.Type, Peer: e.Peer, Sent: e.Sent, Kind: e.Kind, Text: e.Text, Clock: e.Clock}
}
