package clockcmd

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/clock/logical"
	"github.com/synod/synod/internal/web"
)

const traceHelp = `A trace is a file from "synod sim ... --trace" or from a gear node, or a directory that has
the .jsonl files of one run. An event is named NODE:NUMBER, counted from 1 at each node.`

// NewTrace returns the command trace.
func NewTrace() *cobra.Command {
	return command.Group(&cobra.Command{
		Use:   "trace",
		Short: "Ask what could have caused what in a recorded run",
		Long:  "Ask what could have caused what in a recorded run.\n\n" + traceHelp,
		Example: `  synod sim store --seed 7 --trace run.jsonl
  synod trace list run.jsonl --limit 20
  synod trace order run.jsonl n1:2 n2:9`,
	}, "a command: view, list, order, cut or export",
		newTraceView(), newTraceList(), newTraceOrder(), newTraceCut(), newTraceExport())
}

// onTrace completes a command whose first argument is a trace.
func onTrace(cmd *cobra.Command, run func(t *causal.Trace, rest []string) error) *cobra.Command {
	cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + "\n\n" + traceHelp
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		t, err := causal.Load(args[0])
		if err != nil {
			return err
		}
		if t.Extent == causal.CutShort {
			fmt.Fprintln(os.Stderr, "note: the trace is cut short, and holds only the start of its run")
		}
		return run(t, args[1:])
	}
	return cmd
}

// A tracedEvent is an event as the results show it.
type tracedEvent struct {
	Name string          `json:"name,omitempty"`
	Line json.RawMessage `json:"event"`

	record *causal.Record
}

func traced(r *causal.Record) tracedEvent { return tracedEvent{r.Name(), json.RawMessage(r.JSON), r} }

func (e tracedEvent) String() string {
	return fmt.Sprintf("%s (%s)", command.Printable(e.Name), command.Escape(e.record.Describe()))
}

// traceFilter is the flags that choose events.
type traceFilter struct {
	nodes, types []string
	match        regexp.Regexp
	limit        uint
}

func newTraceList() *cobra.Command {
	var f traceFilter
	cmd := &cobra.Command{
		Use:     "list TRACE",
		Short:   "List events with their names, each after its causes",
		Example: "  synod trace list run.jsonl --node n1 --type state --match 'leader$'",
		Args:    command.Takes(1, 1, "one trace"),
	}
	cmd.Flags().StringArrayVar(&f.nodes, "node", nil, "only the events of the node with this `name`; may be repeated")
	cmd.Flags().StringSliceVar(&f.types, "type", nil, "only events of these `types`, such as send,receive")
	cmd.Flags().TextVar(&f.match, "match", regexp.MustCompile(""), "only events whose description matches this `regexp`")
	cmd.Flags().UintVar(&f.limit, "limit", 0, "stop after this many events (default all)")
	return onTrace(cmd, func(t *causal.Trace, _ []string) error {
		events, err := f.choose(t)
		if err != nil {
			return err
		}
		out := bufio.NewWriter(cmd.OutOrStdout()) // which keeps its first error for Flush
		if command.WantsJSON(cmd) {
			for _, r := range events {
				_ = command.WriteJSON(out, traced(r))
			}
		} else {
			_, _ = out.WriteString(eventTable(events, t.Events[0].Time))
		}
		return out.Flush()
	})
}

func (f traceFilter) choose(t *causal.Trace) (events []*causal.Record, err error) {
	for _, node := range f.nodes {
		if _, err := t.Of(node); err != nil {
			return nil, err
		}
	}
	admits := func(list []string, s string) bool { return len(list) == 0 || slices.Contains(list, s) }
	for _, r := range t.Events {
		if admits(f.nodes, r.Node) && admits(f.types, r.Type) && f.match.MatchString(r.Describe()) {
			if events = append(events, r); uint(len(events)) == f.limit {
				break
			}
		}
	}
	return events, nil
}

func eventTable(events []*causal.Record, began int64) string {
	rows := [][]string{{"EVENT", "SECONDS", "WHAT"}}
	for _, r := range events {
		seconds := fmt.Sprintf("%.6f", time.Duration(r.Time-began).Seconds())
		rows = append(rows, []string{command.Printable(cmp.Or(r.Name(), "-")), seconds, command.Escape(r.Describe())})
	}
	return command.Aligned(rows)
}

type tracedMessage struct {
	Send    tracedEvent `json:"send"`
	Receive tracedEvent `json:"receive"`
}

func tracedMessages(messages []causal.Message) []tracedMessage {
	return lists.Map(messages, func(m causal.Message) tracedMessage { return tracedMessage{traced(m.Send), traced(m.Receive)} })
}

func messageTable(messages []tracedMessage) string {
	rows := [][]string{{"SENT", "RECEIVED", "MESSAGE"}}
	for _, m := range messages {
		rows = append(rows, []string{command.Printable(m.Send.Name), command.Printable(m.Receive.Name), command.Escape(m.Send.record.Describe())})
	}
	return command.ShortTable(rows, command.MostListed)
}

type orderReport struct {
	Order  string          `json:"order"`
	First  tracedEvent     `json:"first"`
	Second tracedEvent     `json:"second"`
	Chain  []tracedMessage `json:"chain"`

	order logical.Order
}

func newTraceOrder() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "order TRACE EVENT EVENT",
		Short:   "Say whether two events are ordered or concurrent, and which messages order them",
		Example: "  synod trace order run.jsonl n1:2 n2:9",
		Args:    command.Takes(3, 3, "a trace and two events"),
	}
	return onTrace(cmd, func(t *causal.Trace, names []string) error {
		a, errA := t.Find(names[0])
		b, errB := t.Find(names[1])
		if err := cmp.Or(errA, errB); err != nil {
			return command.Usagef("%v", err)
		}
		order := a.Clock.Compare(b.Clock)
		chain := slices.Concat(t.Chain(a, b), t.Chain(b, a)) // of which one at least is empty
		return command.Show(cmd, orderReport{order.String(), traced(a), traced(b), tracedMessages(chain), order})
	})
}

func (r orderReport) Text() string {
	switch r.order {
	case logical.Equal:
		return fmt.Sprintf("%v is one and the same event.\n", r.First)
	case logical.Concurrent:
		return fmt.Sprintf("%v and %v are concurrent: neither could have affected the other.\n", r.First, r.Second)
	}
	text := fmt.Sprintf("%v happened %s %v", r.First, r.Order, r.Second)
	if len(r.Chain) == 0 {
		return text + ", at the same node.\n"
	}
	return text + ", by way of:\n" + messageTable(r.Chain)
}

type cutReport struct {
	Consistent bool            `json:"consistent"`
	Cut        logical.Vector  `json:"cut"`
	Breaking   []tracedMessage `json:"breaking"`
	InFlight   []tracedMessage `json:"in_flight"`
	Closure    logical.Vector  `json:"least_consistent"`

	absent []string
}

func newTraceCut() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cut TRACE EVENT...",
		Short: "Check whether a cut is consistent, and name the message that breaks it",
		Long: `Check the cut that ends at the events given, one for each node. It has nothing of a node
that is left out. It is consistent unless it holds the receipt of a message and not the
sending, and then the exit status is 1.`,
		Example: "  synod trace cut run.jsonl n1:40 n2:35 n3:38",
		Args:    command.Takes(2, math.MaxInt, "a trace and the last event of each node"),
	}
	return onTrace(cmd, func(t *causal.Trace, names []string) error {
		cut, err := t.Cut(names...)
		if err != nil {
			return command.Usagef("%v", err)
		}
		r := cutReport{
			len(cut.Breaking) == 0, cut.Last, tracedMessages(cut.Breaking), tracedMessages(cut.InFlight), cut.Closure,
			slices.DeleteFunc(t.Nodes(), func(node string) bool { return cut.Last.Get(node) > 0 }),
		}
		if err := command.Show(cmd, r); err != nil || r.Consistent {
			return err
		}
		return fmt.Errorf("the cut is not consistent: it holds %v, but not the sending, %v", r.Breaking[0].Receive, r.Breaking[0].Send)
	})
}

func (r cutReport) Text() (text string) {
	if len(r.absent) > 0 {
		text = fmt.Sprintf("Nodes with no event in the cut: %s\n", command.Counted(r.absent))
	}
	if r.Consistent {
		text += fmt.Sprintf("The cut is consistent, with %s in flight.\n", command.CountOf(len(r.InFlight), "message"))
		if len(r.InFlight) > 0 {
			text += messageTable(r.InFlight)
		}
		return text
	}
	text += "The cut is not consistent. These messages are received in it, but sent after it:\n" + messageTable(r.Breaking)
	text += "The least consistent cut that holds it:"
	for node, number := range r.Closure.All() {
		text += " " + command.Printable(fmt.Sprint(node, ":", number))
	}
	return text + "\n"
}

func newTraceExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export TRACE",
		Aliases: []string{"shiviz"},
		Short:   "Print a trace as a file for the ShiViz viewer",
		Example: "  synod trace export run.jsonl --limit 500 > run.shiviz",
		Args:    command.Takes(1, 1, "one trace"),
	}
	limit := cmd.Flags().Uint("limit", 0, "stop after this many events (default all)")
	return onTrace(cmd, func(t *causal.Trace, _ []string) error {
		if command.WantsJSON(cmd) {
			return command.Usagef("ShiViz's format is not JSON; for that, use trace list --json")
		}
		return t.WriteShiViz(cmd.OutOrStdout(), int(min(cmp.Or(*limit, causal.MaxEvents), causal.MaxEvents)))
	})
}

func newTraceView() *cobra.Command {
	var html string
	var port uint16
	cmd := &cobra.Command{
		Use:   "view TRACE",
		Short: "Replay a run in the browser",
		Long: `Serve a page that replays a run: its messages moving, each node's log, and a space-time
diagram. With --html the page is written to one file instead, which needs no server.`,
		Example: `  synod trace view run.jsonl
  synod trace view run.jsonl --html run.html`,
		Args: command.Takes(1, 1, "one trace"),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			// The name also keeps a slip from putting the page in place of its trace.
			if ext := strings.ToLower(filepath.Ext(html)); cmd.Flags().Changed("html") && ext != ".html" && ext != ".htm" {
				return command.Usagef("--html is %q, and needs a name that ends in .html", html)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&html, "html", "", "write the page to this `file`, and serve nothing")
	cmd.Flags().Uint16Var(&port, "ui-port", 0, "the `port` to serve it on (default any free one)")
	cmd.MarkFlagsMutuallyExclusive("html", "ui-port")
	return onTrace(cmd, func(t *causal.Trace, _ []string) error {
		page, err := web.NewReplay(t)
		if err != nil {
			return err
		}
		if html == "" {
			return netflags.ServePage(cmd, port, page)
		}
		if err := os.WriteFile(html, []byte(page.HTML), 0o666); err != nil {
			return fmt.Errorf("cannot write the page: %w", err)
		}
		return command.Show(cmd, writtenPage{html, len(t.Events), len(page.HTML)})
	})
}

type writtenPage struct {
	File   string `json:"file"`
	Events int    `json:"events"`
	Bytes  int    `json:"bytes"`
}

func (p writtenPage) Text() string {
	return fmt.Sprintf("Wrote %s: %s, %s.\n", command.Printable(p.File), command.CountOf(p.Events, "event"), humanize.IBytes(uint64(p.Bytes)))
}
