package ledgercmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/ledger"
)

const maxAuthorsFile = 1 << 20

func newKeygen() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen NAME",
		Short: "Make an author's key",
		Long: `Write a new Ed25519 key to NAME.key, and the author that it stands for to NAME.pub.
A key that exists is kept, and only gets its NAME.pub if that is missing.`,
		Example: "  synod ledger keygen alice",
		Args:    command.Takes(1, 1, "a name"),
		RunE:    func(cmd *cobra.Command, args []string) error { return makeAuthor(cmd, args[0]) },
	}
}

type authorKey struct {
	Author     ledger.Author `json:"author"`
	KeyFile    string        `json:"key_file"`
	AuthorFile string        `json:"author_file"`
	Made       bool          `json:"made"`
}

func (k authorKey) Text() string {
	return command.Aligned([][]string{
		{"author", k.Author.String()},
		{"private", command.Printable(k.KeyFile) + map[bool]string{true: " (made)", false: " (kept)"}[k.Made]},
		{"public", command.Printable(k.AuthorFile)},
	})
}

func makeAuthor(cmd *cobra.Command, name string) error {
	if name = strings.TrimSuffix(name, ".key"); name == "" {
		return command.Usagef("the name is empty")
	}
	k := authorKey{KeyFile: name + ".key", AuthorFile: name + ".pub"}
	listed, err := readAuthors(k.AuthorFile)
	hasPublic := !errors.Is(err, fs.ErrNotExist)
	key, err := pki.LoadSigningKey(k.KeyFile)
	if k.Made = errors.Is(err, fs.ErrNotExist); k.Made && hasPublic {
		return fmt.Errorf("%q exists without %q; remove it, or choose another name", k.AuthorFile, k.KeyFile)
	} else if k.Made {
		key, err = pki.MakeSigningKey(k.KeyFile)
	}
	if err != nil {
		return err
	}
	switch k.Author = ledger.AuthorOf(key); {
	case !hasPublic:
		err = errors.Join(os.WriteFile(k.AuthorFile, []byte(k.Author.String()+"\n"), 0o644), host.SyncParent(k.KeyFile))
	case !slices.Equal(listed, []ledger.Author{k.Author}):
		err = fmt.Errorf("%q is not the author of %q; remove it to have it written again", k.AuthorFile, k.KeyFile)
	}
	if err != nil {
		return err
	}
	return command.Show(cmd, k)
}

// readAuthors reads a file with an author at the start of each line. The rest of a line,
// and one that starts with #, is comment.
func readAuthors(path string) (authors []ledger.Author, err error) {
	text, err := textfile.Load(path, maxAuthorsFile)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		var author ledger.Author
		if author.UnmarshalText([]byte(words[0])) != nil { // which may be a secret
			return nil, fmt.Errorf("line %d of %q does not start with an author, which is 64 hexadecimal digits as in the NAME.pub of keygen", i+1, path)
		}
		authors = append(authors, author)
	}
	if len(authors) == 0 {
		return nil, fmt.Errorf("%q names no author", path)
	}
	return authors, nil
}

// authorList is a flag that takes authors and files of them, with commas between.
type authorList struct {
	words   []string
	authors []ledger.Author
}

func (l *authorList) Set(list string) error {
	l.words = append(l.words, strings.Split(list, ",")...)
	return nil
}

func (l *authorList) Type() string { return "list" }

func (l *authorList) String() string { return strings.Join(l.words, ",") }

// resolve reads the files, and leaves the words as the authors that they stand for, sorted.
func (l *authorList) resolve() error {
	l.authors = nil
	for _, word := range l.words {
		var author ledger.Author
		if word = strings.TrimSpace(word); author.UnmarshalText([]byte(word)) == nil {
			l.authors = append(l.authors, author)
			continue
		}
		authors, err := readAuthors(word)
		if errors.Is(err, fs.ErrNotExist) {
			return command.Usagef("--authors has %q, which is neither an author, of 64 hexadecimal digits, nor a file", word)
		} else if err != nil {
			return command.Usagef("--authors: %v", err)
		}
		l.authors = append(l.authors, authors...)
	}
	l.words = lists.Map(l.authors, ledger.Author.String)
	if l.words = slices.Compact(slices.Sorted(slices.Values(l.words))); len(l.words) > chain.MaxNamedAuthors {
		return command.Usagef("--authors names %d, and the limit is %d", len(l.words), chain.MaxNamedAuthors)
	}
	return nil
}
