package certscmd

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host"
)

type certsFlags struct {
	dir, copyTo string
	clients     []string
	browser     bool
}

// New returns the command certs.
func New() *cobra.Command {
	f := &certsFlags{}
	cmd := &cobra.Command{
		Use:   "certs [NAME=HOST[,HOST]...]...",
		Short: "Make a CA, and certificates for members and clients",
		Long: `Make a certificate and key for each member and client, under the directory's CA,
which is made if it is missing. A member's hosts are the IP addresses and DNS names
at which members and clients dial it. No file is ever overwritten, so run it again
to add more. Give each machine ca.crt and its own two files, and nobody ca.key.`,
		Example: `  synod certs --dir certs n1=10.0.0.1 n2=10.0.0.2 n3=db3.internal,10.0.0.3 --client app
  synod certs --dir certs n4=10.0.0.4`,
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.dir, "dir", "certs", "`directory` for the certificates and keys")
	cmd.Flags().StringSliceVar(&f.clients, "client", nil, "make a client's certificate, with this `name`; may be repeated")
	cmd.Flags().StringVar(&f.copyTo, "copy-to", "", "also copy ca.crt and the two files of the one member or client into this `directory`")
	cmd.Flags().BoolVar(&f.browser, "browser", false, "give members P-256 keys, which a browser needs for the dashboard, and pbft cannot sign with")
	return cmd
}

func (f *certsFlags) run(cmd *cobra.Command, args []string) error {
	holders, err := f.holders(args)
	if err != nil {
		return err
	}
	makeAll := pki.Make
	if f.browser {
		makeAll = pki.MakeForBrowsers
	}
	results, err := makeAll(f.dir, holders, time.Now())
	if err == nil && f.copyTo != "" {
		err = copyHolder(holders[0].Name, f.dir, f.copyTo)
	}
	if err != nil {
		return err
	}
	var list certList
	for i, r := range results {
		entry := certEntry{Name: r.Name, Kind: "member", Hosts: r.Hosts, File: r.File, Expires: r.Expires, Made: r.Made}
		if i == 0 {
			entry.Kind = "ca"
		} else if len(r.Hosts) == 0 {
			entry.Kind = "client"
		}
		list = append(list, entry)
	}
	return command.Show(cmd, list)
}

func (f *certsFlags) holders(args []string) (holders []pki.Holder, err error) {
	for _, arg := range args {
		name, hosts, found := strings.Cut(arg, "=")
		if !found {
			return nil, command.Usagef("%q is not of the form NAME=HOST; for a client, use --client", arg)
		}
		if strings.Contains(hosts, "=") {
			return nil, command.Usagef("%q names several members; put spaces between them", arg)
		}
		holders = append(holders, pki.Holder{Name: name, Hosts: strings.Split(hosts, ",")})
	}
	for _, name := range f.clients {
		holders = append(holders, pki.Holder{Name: name})
	}
	switch err := pki.CheckAll(holders); {
	case err != nil:
		return nil, command.Usagef("%v", err)
	case len(holders) == 0:
		return nil, command.Usagef("certs needs a member, as NAME=HOST, or --client")
	case f.copyTo != "" && len(holders) > 1:
		return nil, command.Usagef("--copy-to takes one member or client at a time, so that each holds only its own key")
	case f.dir == "":
		return nil, command.Usagef("--dir is empty")
	}
	return holders, nil
}

type certEntry struct {
	Name    string    `json:"name"`
	Kind    string    `json:"kind"`
	Hosts   []string  `json:"hosts,omitempty"`
	File    string    `json:"file"`
	Expires time.Time `json:"expires"`
	Made    bool      `json:"made"`
}

type certList []certEntry

func (list certList) Text() string {
	rows := [][]string{{"FILE", "KIND", "HOSTS", "EXPIRES", "STATE"}}
	for _, e := range list {
		state := "kept"
		if e.Made {
			state = "made"
		}
		rows = append(rows, []string{command.Printable(e.File), e.Kind, cmp.Or(strings.Join(e.Hosts, ","), "-"), e.Expires.Format(time.DateOnly), state})
	}
	return command.Aligned(rows)
}

// copyHolder gives a directory one holder's files and no other key. It replaces
// certificates, which can be made again, and never a key.
func copyHolder(name, from, to string) error {
	source, target := pki.FilesIn(from, name), pki.FilesIn(to, name)
	key, err := os.ReadFile(source.Key)
	if err != nil {
		return err
	}
	if _, err := os.Stat(pki.KeyFile(to, "ca")); err == nil {
		return fmt.Errorf("%q holds the key of a CA; copy to a directory that is for %s alone", to, name)
	}
	if held, err := os.ReadFile(target.Key); err == nil && !bytes.Equal(held, key) {
		return fmt.Errorf("%q is another key; remove it, or copy to another directory", target.Key)
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, file := range [][2]string{{source.Key, target.Key}, {source.CA, target.CA}, {source.Cert, target.Cert}} {
		content, err := os.ReadFile(file[0])
		if err == nil {
			err = host.WriteWhole(file[1], func(w io.Writer) error { _, err := w.Write(content); return err }, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
