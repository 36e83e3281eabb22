package gearcmd

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/gear/gearhost"
)

// New returns the command gear.
func New() *cobra.Command {
	return command.Group(&cobra.Command{
		Use:     "gear",
		Short:   "Look into a running gear program",
		Example: "  synod gear inspect 127.0.0.1:7401",
	}, "a command, such as inspect", newInspect())
}

type inspectFlags struct {
	timeout            time.Duration
	certsDir, certName string
	insecure           bool
}

func newInspect() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect HOST:PORT",
		Short: "Say which gear waits for which key where",
		Long: `Have the node at an address take a consistent snapshot of its whole network, and say
whether that is running, idle, terminated or deadlocked, which gear waits for which key
where, and which values are left. If some node does not answer, show what the others know.

The exit status is 1 if the network is deadlocked, or the snapshot is not whole.`,
		Example: `  synod gear inspect 127.0.0.1:7401
  synod gear inspect 10.0.0.2:7401 --certs-dir certs --cert-name n1 --json`,
		Args: command.Takes(1, 1, "the address of one node"),
		RunE: func(cmd *cobra.Command, args []string) error { return f.inspect(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.DurationVar(&f.timeout, "timeout", 3*time.Second, "how long each node waits for its neighbours")
	flags.StringVar(&f.certsDir, "certs-dir", "", "use TLS, with ca.crt, NAME.crt and NAME.key from this `directory`")
	flags.StringVar(&f.certName, "cert-name", "", "the `NAME` of a member's certificate there")
	flags.BoolVar(&f.insecure, "insecure", false, "allow an address beyond loopback without TLS")
	return cmd
}

func (f inspectFlags) identity(address string) (*pki.Identity, error) {
	switch _, _, err := net.SplitHostPort(address); {
	case err != nil:
		return nil, command.Usagef("the address %q is not of the form HOST:PORT", address)
	case f.timeout <= 0 || f.timeout > dataflow.MaxTimeout:
		return nil, command.Usagef("--timeout must be above zero, and at most %v", dataflow.MaxTimeout)
	case (f.certsDir == "") != (f.certName == ""):
		return nil, command.Usagef("--certs-dir and --cert-name go together")
	case f.certsDir != "":
		return pki.Load(f.certsDir, f.certName)
	case !f.insecure && !endpoint.OnLoopback(address):
		return nil, command.Usagef("%s is beyond loopback; give --certs-dir and --cert-name, or --insecure", address)
	}
	return nil, nil
}

func (f inspectFlags) inspect(cmd *cobra.Command, address string) error {
	identity, err := f.identity(address)
	if err != nil {
		return err
	}
	snapshot, err := gearhost.Inspect(cmd.Context(), address, identity, f.timeout)
	if errors.Is(err, gearhost.ErrWantsTLS) {
		err = fmt.Errorf("%w; give --certs-dir and --cert-name", err)
	}
	if err != nil {
		return fmt.Errorf("cannot inspect %s: %w", address, err)
	}
	if err := command.Show(cmd, inspection{snapshot, append([]string{}, snapshot.Explain()...)}); err != nil {
		return err
	}
	switch snapshot.Verdict {
	case dataflow.Deadlocked:
		return errors.New("the network is deadlocked")
	case dataflow.Unknown:
		return fmt.Errorf("the snapshot was aborted: %s", snapshot.Aborted)
	}
	return nil
}

type inspection struct {
	*dataflow.Snapshot
	Explanation []string `json:"explanation"`
}

func (r inspection) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", command.CountOf(len(r.Parts), "node"), command.Escape(r.Summary()))
	for _, line := range r.Explanation {
		b.WriteString(command.Escape(line) + "\n")
	}
	return b.String()
}
