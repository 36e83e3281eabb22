package kvclient

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/term"

	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/cli/command"
)

// A RefusalError is what [Flags.Explain] makes of an error about who calls. It says nothing of the member's health.
type RefusalError string

func (e RefusalError) Error() string { return string(e) }

// ErrNoUser is the refusal of an anonymous call.
const ErrNoUser RefusalError = "authentication is on, and no user is given; add --user NAME"

// userFlags say who calls, with etcdctl's names. No message repeats what follows a colon in the name, which may be a password.
type userFlags struct {
	name, password, passwordFile string
	cmd                          *cobra.Command
}

func (f *userFlags) register(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringVar(&f.name, "user", "", "user to log in as, as `NAME[:PASSWORD]`; a missing password is asked for on the terminal")
	flags.StringVar(&f.password, "password", "", "the user's `password`, which others on this machine can see; --user is then all name")
	flags.StringVar(&f.passwordFile, "password-file", "", "`file` with the user's password")
	cmd.MarkFlagsMutuallyExclusive("password", "password-file")
}

// resolve leaves a name and a password, or neither.
func (f *userFlags) resolve() (err error) {
	joined := f.password+f.passwordFile == "" && strings.Contains(f.name, ":")
	if joined {
		f.name, f.password, _ = strings.Cut(f.name, ":")
	}
	switch {
	case f.name == "" && (joined || f.password+f.passwordFile != ""):
		return command.Usagef("a password needs a user; give --user NAME")
	case f.name == "":
		return nil
	case f.passwordFile != "":
		f.password, err = textfile.LoadPassword(f.passwordFile)
	case f.password == "" && !joined:
		f.password, err = askPassword(f.cmd.Context())
	}
	if err == nil && f.password == "" { // with which etcd's client would call as nobody
		return command.Usagef("the password is empty")
	}
	return err
}

// askPassword reads on another goroutine, since Ctrl-C does not end a read.
func askPassword(ctx context.Context) (string, error) {
	terminal := os.Stdin
	if !term.IsTerminal(int(terminal.Fd())) && term.IsTerminal(int(os.Stderr.Fd())) { // as when put is given its value
		if own, err := os.Open("/dev/tty"); err == nil {
			defer func() { _ = own.Close() }() // it was only read
			terminal = own
		}
	}
	fd := int(terminal.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return "", command.Usagef("--user has no password, and there is no terminal to ask on; give --password-file")
	}
	fmt.Fprint(os.Stderr, "Password: ")
	defer fmt.Fprintln(os.Stderr)
	var typed []byte
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case <-ctx.Done():
		_ = term.Restore(fd, before) // it fails if the terminal has gone
		return "", command.ErrInterrupted
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("cannot read the password: %w", err)
		}
		return string(typed), nil
	}
}

// LogIn takes over a client from Dial, and returns one that calls as the user, if there is one.
// That logs in again whenever its token has expired.
func (f *Flags) LogIn(ctx context.Context, anonymous *clientv3.Client) (*clientv3.Client, error) {
	if f.user.name == "" {
		return anonymous, nil
	}
	defer HangUp(anonymous)
	config := f.config(anonymous.Endpoints())
	config.Username, config.Password = f.user.name, f.user.password
	config.Context, config.DialTimeout = ctx, f.CommandTimeout // which is what bounds the login
	client, err := clientv3.New(config)
	switch {
	case err == nil:
		return client, nil
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, rpctypes.ErrTimeout):
		return nil, fmt.Errorf("cannot log in: %w; a login needs a quorum, so start the members that are down", f.Explain(err))
	}
	return nil, fmt.Errorf("cannot log in: %w", f.Explain(err))
}

// explainRefusal returns nil unless err is about who calls. It goes by the text, which is all that a cancelled watch has.
func (f *Flags) explainRefusal(err error) error {
	const pbft = "under pbft, only the nodes named by --writers may write"
	is := func(known error) bool { return strings.HasSuffix(err.Error(), known.Error()) }
	switch {
	case is(rpctypes.ErrUserEmpty):
		return ErrNoUser
	case is(rpctypes.ErrAuthFailed):
		return RefusalError("the user name or the password is wrong; check both, or have root set the password with etcdctl user passwd")
	case is(rpctypes.ErrInvalidAuthToken):
		return RefusalError("the login has ended, as it does when the user's password changes; run this again with the present one")
	case is(rpctypes.ErrUserNotFound):
		return RefusalError("the name in --cert is that of no user; add --user NAME")
	case !is(rpctypes.ErrPermissionDenied):
		return nil
	case f.user.name == "" && f.files.certFile == "":
		return RefusalError("permission denied; " + pbft)
	}
	return RefusalError("permission denied to " + f.caller() + "; have root grant the keys to one of its roles with etcdctl role grant-permission, " +
		"or for backups and changes of members give a --user with the role root; " + pbft)
}

// caller names the user of the calls. There must be a --user or a --cert.
func (f *Flags) caller() string {
	if name, _, cut := strings.Cut(f.user.name, ":"); cut {
		return fmt.Sprintf("user %q", name+":...")
	} else if name != "" {
		return fmt.Sprintf("user %q", name)
	}
	pair, err := f.TLS.GetClientCertificate(nil)
	if err != nil || pair.Leaf == nil {
		return "the user that --cert names"
	}
	return fmt.Sprintf("user %q, whom --cert names", pair.Leaf.Subject.CommonName)
}
