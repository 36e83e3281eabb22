package ledgercmd

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/ledger"
)

// maxDocument bounds one receipt or extension, however it is spaced.
const maxDocument = 1 << 20

type verifyFlags struct {
	head             headFlag // that of the trust, if there is one
	trustFile        string
	trust            *ledger.Trust
	untrusted, print bool
}

func newVerify() *cobra.Command {
	f := &verifyFlags{}
	cmd := &cobra.Command{
		Use:   "verify FILE (--trust FILE | --head HEAD | --untrusted)",
		Short: "Check an export, receipts or an extension, offline",
		Long: `Check an export, a file of receipts, or the proof that one head extends another; - is
standard input. No node is asked. For an export the first bad block is named.

Anyone can make up a ledger that is sound in itself. So give --trust, with what synod
ledger trust printed, or a --head from a source that you trust.`,
		Example: "  synod ledger verify audit.ledger --trust trust.json",
		Args:    command.Takes(1, 1, "a file"),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&f.trustFile, "trust", "", "a `file` that synod ledger trust printed")
	cmd.Flags().BoolVar(&f.untrusted, "untrusted", false, "check only that the file is sound in itself, as a forgery may be")
	cmd.Flags().Var(&f.head, "head", "a head that you trust, which the file must lead to or through")
	cmd.Flags().BoolVar(&f.print, "print", false, "print an export's blocks as they are checked")
	cmd.MarkFlagsMutuallyExclusive("trust", "head", "untrusted")
	return cmd
}

// anchor finds out what is trusted.
func (f *verifyFlags) anchor(cmd *cobra.Command) (err error) {
	switch {
	case f.trustFile != "":
		if f.trust, err = readTrust(cmd, f.trustFile); err == nil {
			f.head.Head = f.trust.Head()
		}
	case !f.head.given() && !f.untrusted:
		err = command.Usagef("anyone can make up a ledger that is sound in itself, so verify needs --trust, with what synod ledger trust printed, " +
			"or --head; --untrusted checks the file alone")
	}
	return err
}

func (f *verifyFlags) run(cmd *cobra.Command, path string) error {
	if err := f.anchor(cmd); err != nil {
		return err
	}
	file, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	input := bufio.NewReader(file)
	if start, _ := input.Peek(len(chain.ExportMagic)); string(start) == chain.ExportMagic {
		err = f.verifyExport(cmd, input)
	} else if isMangledExport(input) {
		err = errors.New("it is an export that has been converted as text; copy it in binary mode, or give export a file's name in place of -")
	} else {
		err = eachDocument(input, func(document []byte) error { return f.verifyProof(cmd, document) })
	}
	if err != nil {
		return fmt.Errorf("%q: %w", path, err)
	}
	return nil
}

// isMangledExport knows the words of the magic in another encoding or among other line
// endings, as PowerShell's > and a transfer in text mode leave them.
func isMangledExport(input *bufio.Reader) bool {
	start, _ := input.Peek(3 * len(chain.ExportMagic))
	return bytes.Contains(bytes.ReplaceAll(start, []byte{0}, nil), []byte(strings.Trim(chain.ExportMagic[1:], "\r\n\x1a")))
}

// eachDocument visits a series of JSON values, of which there must be one at least.
func eachDocument(input io.Reader, visit func(document []byte) error) error {
	bounded := &io.LimitedReader{R: textfile.NewReader(input)}
	decoder := json.NewDecoder(bounded)
	for number := 1; ; number++ {
		var document json.RawMessage
		bounded.N = maxDocument
		switch err := decoder.Decode(&document); {
		case err != nil && bounded.N == 0:
			return fmt.Errorf("proof %d is larger than the limit of %d MiB", number, maxDocument>>20)
		case errors.Is(err, io.EOF) && number > 1:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it is empty")
		case err != nil && number == 1:
			return fmt.Errorf("it is neither an export nor the JSON of a proof: %w", err)
		case err != nil:
			return fmt.Errorf("proof %d is not JSON: %w", number, err)
		case document[0] == '[':
			return errors.New("it is a JSON list; give the proofs one after another, as jq '.[]' prints them")
		}
		if err := visit(document); err != nil {
			return fmt.Errorf("proof %d: %w", number, err)
		}
	}
}

type verifiedExport struct {
	ledger.Summary
	// Trusted is the height up to which the trusted head vouches for it.
	Trusted *uint64 `json:"trusted_height"`
}

func (f *verifyFlags) verifyExport(cmd *cobra.Command, input io.Reader) error {
	visit := func(b ledger.Block) error {
		if cmd.Context().Err() != nil {
			return command.ErrInterrupted
		} else if !f.print {
			return nil
		}
		return command.Show(cmd, shownBlock{Hash: b.Hash(), Block: b})
	}
	var verified verifiedExport
	var err error
	if f.untrusted {
		verified.Summary, err = ledger.InspectExport(input, visit)
	} else {
		verified.Summary, err = ledger.VerifyExport(input, visit, f.head.Head)
		verified.Trusted = &f.head.Height
	}
	if err != nil {
		return err
	}
	return command.Show(cmd, verified)
}

func (v verifiedExport) Text() string {
	rows := [][]string{
		{"sound", fmt.Sprintf("blocks 0 to %d, with %s", v.Head.Height, command.CountOf(int(v.Transactions), "transaction"))},
		{"head", v.Head.String()},
	}
	if v.Trusted != nil {
		rows = append(rows, []string{"trusted", fmt.Sprintf("blocks 0 to %d, which the head given covers", *v.Trusted)})
		if *v.Trusted < v.Head.Height {
			rows = append(rows, []string{"untrusted", fmt.Sprintf("blocks %d to %d, which only a later head can vouch for", *v.Trusted+1, v.Head.Height)})
		}
	}
	return verdictOf(v.Trusted != nil, append(rows, charterRows(v.Ledger, v.Charter)...))
}

// verdictOf lays out what has been verified.
func verdictOf(trusted bool, rows [][]string) string {
	if !trusted {
		rows = append(rows, []string{"untrusted", "all of this, which anyone could have made up"})
	}
	return command.Aligned(rows)
}

func (f *verifyFlags) verifyProof(cmd *cobra.Command, document []byte) error {
	var kind struct{ From json.RawMessage }
	if json.Unmarshal(document, &kind) == nil && kind.From != nil {
		return f.verifyExtension(cmd, document)
	}
	r, err := ledger.ParseReceipt(document)
	if err == nil {
		err = f.verifyReceipt(r)
	}
	if err != nil {
		return err
	}
	return command.Show(cmd, verifiedReceipt{r.Ledger, f.head.or(r.Head), f.head.given(), r.Finality, r.Depth, r.Block, r.Transaction})
}

func (f *verifyFlags) verifyReceipt(r ledger.Receipt) error {
	if f.trust != nil {
		err := f.trust.Verify(r)
		if errors.Is(err, ledger.ErrUntrusted) {
			return fmt.Errorf("%w; run synod ledger trust again, into a new file, and keep this one: only it can show that earlier history was rewritten", err)
		}
		return err
	}
	if err := r.Verify(r.Head); err != nil || f.head.or(r.Head) == r.Head {
		return err
	}
	return fmt.Errorf("the receipt leads to head %v, and not to the one given; synod ledger prove --head asks a node for one that does", r.Head)
}

type verifiedReceipt struct {
	Ledger      ledger.Hash        `json:"ledger"`
	Head        ledger.Head        `json:"head"`
	Trusted     bool               `json:"trusted"`
	Finality    string             `json:"finality"`
	Depth       uint64             `json:"depth,omitempty"`
	Block       ledger.Header      `json:"block"`
	Transaction ledger.Transaction `json:"transaction"`
}

func (v verifiedReceipt) Text() string {
	return verdictOf(v.Trusted, [][]string{
		{"sound", fmt.Sprintf("transaction %d of author %v", v.Transaction.Sequence, v.Transaction.Author)},
		{"payload", command.Printable(string(v.Transaction.Payload))},
		{"block", fmt.Sprintf("%d, at %s", v.Block.Height, describeTime(v.Block))},
		{"finality", describeFinality(v.Depth)},
		{"head", v.Head.String()},
	})
}

// verifyExtension takes either of its heads as the one that is trusted.
func (f *verifyFlags) verifyExtension(cmd *cobra.Command, document []byte) error {
	e, err := ledger.ParseExtension(document)
	if err != nil {
		return err
	}
	from := f.head.or(e.From)
	if from == e.To {
		from = e.From
	}
	if err := e.Verify(from); err != nil {
		return err
	}
	return command.Show(cmd, verifiedExtension{e.Ledger, e.From, e.To, f.head.given()})
}

type verifiedExtension struct {
	Ledger  ledger.Hash `json:"ledger"`
	From    ledger.Head `json:"from"`
	To      ledger.Head `json:"to"`
	Trusted bool        `json:"trusted"`
}

func (v verifiedExtension) Text() string {
	return verdictOf(v.Trusted, [][]string{{"sound", "the later head extends the earlier"}, {"earlier", v.From.String()}, {"later", v.To.String()}})
}
