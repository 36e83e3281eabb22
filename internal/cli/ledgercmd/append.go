package ledgercmd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/ledger"
)

// payloadsAhead bounds the payloads that are read while a block is being decided.
const payloadsAhead = 2048

var errPayloadTooLarge = fmt.Errorf("is too large, as a payload takes %d bytes; append its hash instead", ledger.MaxPayload)

type appendFlags struct {
	clientFlags
	keyFile, file string
	lines         bool
}

func newAppend() *cobra.Command {
	f := &appendFlags{}
	cmd := &cobra.Command{
		Use:   "append [PAYLOAD...]",
		Short: "Sign and append payloads, and print their receipts",
		Long: `Sign each argument as one transaction, append them in order, and print each one's receipt
as a line of JSON once it is final. With no arguments, or only -, the payload is --file,
or else standard input, byte for byte. A failure of one of --endpoints appends nothing twice.`,
		Example: `  synod ledger append --author-key alice.key deployed-v2 > receipt.json
  synod ledger append --author-key alice.key --lines --file audit.log > receipts.jsonl`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.keyFile, "author-key", "", "`file` with the author's key, from keygen")
	flags.StringVar(&f.file, "file", "", "take the payload from this `file`")
	flags.BoolVar(&f.lines, "lines", false, "make a transaction of each line of text that is not empty, as it comes")
	f.register(cmd)
	return cmd
}

func (f *appendFlags) run(cmd *cobra.Command, args []string) error {
	if slices.Equal(args, []string{"-"}) && f.file == "" {
		args = nil
	}
	switch fromFile := cmd.Flags().Changed("file"); {
	case f.keyFile == "":
		return command.Usagef("append needs --author-key, which synod ledger keygen makes")
	case len(args) > 0 && (fromFile || f.lines):
		return command.Usagef("--file and --lines cannot go with payloads as arguments")
	case fromFile && f.file == "":
		return command.Usagef("--file needs the name of a file")
	}
	if err := checkPayloadArgs(cmd, args); err != nil {
		return err
	}
	key, err := pki.LoadSigningKey(f.keyFile)
	if err != nil {
		return err
	}
	input, err := openInput(cmd, f.file)
	if err != nil {
		return err
	}
	defer func() { _ = input.Close() }() // it was only read
	return f.with(cmd, func(c *ledgerapi.Client, info ledgerapi.Info) error {
		if depth := info.Charter.Depth; depth > 0 {
			cmd.PrintErrf("Waiting for a depth of %s. Under proof of work a receipt is only probable.\n", command.CountOf(int(depth), "block"))
		}
		return appendAll(cmd, ledgerapi.NewWriter(c, info, key), func(emit func([]byte)) error { return f.read(args, input, emit) })
	})
}

// checkPayloadArgs looks for slips, as nothing can be taken out of a ledger.
func checkPayloadArgs(cmd *cobra.Command, args []string) error {
	if i := slices.Index(args, ""); i >= 0 {
		return command.Usagef("payload %d is empty, so nothing was appended", i+1)
	}
	if slices.Contains(args, "-") {
		return command.Usagef("- means standard input, which cannot go with payloads as arguments")
	}
	for _, arg := range args {
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() {
			cmd.PrintErrf("The payload is the name %q, and not what that file holds; for that, give --file.\n", arg)
		}
	}
	return nil
}

// openInput opens a file, or standard input for "" and "-".
func openInput(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "" || path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(path)
}

func (f *appendFlags) read(args []string, input io.Reader, emit func([]byte)) error {
	if f.lines {
		return readLines(input, emit)
	}
	if len(args) == 0 {
		whole, err := io.ReadAll(io.LimitReader(input, ledger.MaxPayload+1))
		if err != nil {
			return err
		}
		if args = []string{string(whole)}; len(whole) == 0 {
			return errors.New("the input is empty, so nothing was appended")
		}
	}
	for i, arg := range args {
		if len(arg) > ledger.MaxPayload {
			return fmt.Errorf("payload %d %w", i+1, errPayloadTooLarge)
		}
	}
	for _, arg := range args {
		emit([]byte(arg))
	}
	return nil
}

func readLines(input io.Reader, emit func([]byte)) error {
	lines, number := bufio.NewScanner(textfile.NewReader(input)), 1
	lines.Buffer(nil, ledger.MaxPayload+len("\r\n"))
	lines.Split(splitLines())
	for ; lines.Scan() && len(lines.Bytes()) <= ledger.MaxPayload; number++ {
		if bytes.IndexByte(lines.Bytes(), 0) >= 0 { // as in UTF-16 with no byte order mark
			return fmt.Errorf("the lines before it were appended, but line %d is not UTF-8 text; save the file as UTF-8", number)
		}
		if len(lines.Bytes()) > 0 {
			emit(bytes.Clone(lines.Bytes()))
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) || len(lines.Bytes()) > ledger.MaxPayload {
		return fmt.Errorf("the lines before it were appended, but line %d %w", number, errPayloadTooLarge)
	}
	return lines.Err()
}

// splitLines ends a line at LF or CRLF. A CR alone ends none, or text that is quoted in
// a log could pass for a record. So an input that has only those is refused.
func splitLines() bufio.SplitFunc {
	first := true
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		advance, line, err = bufio.ScanLines(data, atEOF)
		if first && bytes.IndexByte(line, '\r') >= 0 && data[advance-1] != '\n' {
			return 0, nil, errors.New("the lines end in CR alone, so nothing was appended; save the file with LF or CRLF")
		}
		first = first && advance == 0
		return advance, line, err
	}
}

// appendAll reads on another goroutine, and appends together whatever has come meanwhile.
func appendAll(cmd *cobra.Command, writer *ledgerapi.Writer, read func(emit func([]byte)) error) error {
	payloads := make(chan []byte, payloadsAhead)
	var readErr error
	go func() {
		defer close(payloads)
		readErr = read(func(payload []byte) { payloads <- payload })
	}()
	out := bufio.NewWriter(cmd.OutOrStdout())
	for first := true; ; first = false {
		batch, err := gatherPayloads(cmd.Context(), payloads)
		if err != nil {
			return err
		} else if len(batch) == 0 {
			if first && readErr == nil { // no failure, as a filter may well pass no line
				cmd.PrintErrln("The input has no lines, so nothing was appended.")
			}
			return readErr
		}
		receipts, err := writer.Write(cmd.Context(), batch)
		for _, receipt := range receipts {
			if receipt != nil {
				_ = command.WriteJSON(out, receipt) // out keeps its first error
			}
		}
		if err := errors.Join(err, out.Flush()); err != nil {
			return err
		}
	}
}

// gatherPayloads waits for one, and returns none at the end.
func gatherPayloads(ctx context.Context, payloads <-chan []byte) (batch [][]byte, err error) {
	largest := chain.Weight(ledger.Transaction{}) + ledger.MaxPayload
	for room := ledger.MaxBlock; room >= largest && (len(batch) == 0 || len(payloads) > 0); {
		select {
		case <-ctx.Done():
			return nil, command.ErrInterrupted
		case payload, more := <-payloads:
			if !more {
				return batch, nil
			}
			batch, room = append(batch, payload), room-chain.Weight(ledger.Transaction{Payload: payload})
		}
	}
	return batch, nil
}
